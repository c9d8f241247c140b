"""Crops varied in pose and light, and put through the frozen stages once."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from aoi_core.geometry import Array, rotation
from aoi_inference import resnet
from aoi_inference.incremental.crops import SIDE_PX, Crop
from aoi_inference.incremental.embedding import ADAPTED, FUSION, centre_weights, pooled, turned
from aoi_inference.torch_layers import TorchLayers, as_batch, as_tensor

BATCH = 48


def varied(crop: Crop, rng: np.random.Generator) -> Array:
    """The found and the golden picture, changed alike; the found twice if there is no golden."""
    pair = np.array([crop.found, crop.found if crop.golden is None else crop.golden])
    middle, zoom = (SIDE_PX - 1) / 2, np.exp(rng.uniform(-0.12, 0.12) + rng.uniform(-0.06, 0.06, 2))
    linear = rotation(rng.normal(0, 3))[:2, :2] * zoom
    warp = np.column_stack([linear, middle - linear @ (middle, middle) + rng.uniform(-3, 3, 2)])
    moved = [
        cv2.warpAffine(picture, warp, (SIDE_PX, SIDE_PX), borderMode=cv2.BORDER_REPLICATE)
        for picture in np.ascontiguousarray(turned(pair, int(rng.integers(8))))
    ]
    gain, offset = rng.uniform(0.88, 1.12), rng.uniform(-9, 9) + rng.uniform(-3, 3, 3)
    return ((np.array(moved, np.float32) - 115) * gain + (115 + offset)).astype(np.float32)


def as_vectors(features: Tensor) -> Tensor:
    return pooled(features, as_tensor(centre_weights(features.shape[2]), features.device))


def fused(layers: TorchLayers, found: Tensor, change: Tensor) -> Tensor:
    return found + layers.convolve(torch.cat([change, change.abs()], dim=1), FUSION)


@dataclass(frozen=True)
class Samples:
    found: Tensor
    """The second stage's output."""
    change: Tensor
    """That less the golden crop's; zero where there is none."""
    frozen: Array
    """The frozen part of each vector."""
    crops: Array
    """Which crop each shows."""

    @classmethod
    def of(
        cls, layers: TorchLayers, crops: Sequence[Crop], which: Array, rng: np.random.Generator
    ) -> "Samples":
        device, frozen = layers.weights["conv1.bias"].device, []
        shape = len(which), len(layers.weights["layer2.1.conv2.bias"]), SIDE_PX // 8, SIDE_PX // 8
        found, change = (torch.zeros(shape, dtype=torch.half, device=device) for _ in range(2))
        for start in range(0, len(which), BATCH):
            batch = [crops[n] for n in which[start : start + BATCH]]
            here = slice(start, start + BATCH)
            pairs = np.array([varied(crop, rng) for crop in batch])
            levels = resnet.levels(layers, as_batch(pairs[:, 0], device), 3)[1:]
            frozen.append(torch.cat([as_vectors(level) for level in levels], dim=1).cpu().numpy())
            found[here] = levels[1]
            if any(crop.golden is not None for crop in batch):
                change[here] = (
                    levels[1] - resnet.levels(layers, as_batch(pairs[:, 1], device), 2)[2]
                )
        return cls(found, change, np.concatenate(frozen), which)

    def inputs(self, chosen: Array, paired: Array | bool) -> tuple[Tensor, Tensor]:
        """`paired` says for each whether its golden crop is used."""
        kept = as_tensor(np.broadcast_to(paired, chosen.shape), self.found.device)
        found, change = (
            each[chosen].float().contiguous(memory_format=torch.channels_last)
            for each in (self.found, self.change)
        )
        return found, change * kept[:, None, None, None]

    def adapted(self, layers: TorchLayers, chosen: Array, paired: Array | bool) -> Tensor:
        return as_vectors(
            resnet.stage(layers, fused(layers, *self.inputs(chosen, paired)), ADAPTED)
        )

    @torch.no_grad()
    def vectors(self, layers: TorchLayers, chosen: Array, *, paired: bool) -> Array:
        batches = np.array_split(chosen, len(chosen) // BATCH + 1)
        adapted = torch.cat([self.adapted(layers, batch, paired) for batch in batches])
        return np.hstack([self.frozen[chosen], adapted.cpu().numpy()])
