"""Turns crops into vectors: three frozen stages' features, and then the adapted stage's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aoi_core.geometry import Array
from aoi_inference import resnet
from aoi_inference.incremental.crops import Crop
from aoi_inference.runtime import open_session

ADAPTED, FUSION = "adapted", "fusion"
"""The stage that learns, and the convolution that adds to its input how golden differs."""
_BATCH = 8


def centre_weights(side: int) -> Array:
    """A defect lies in the middle of its crop."""
    bell = np.exp(-np.square(np.linspace(-1, 1, 2 * side + 1)[1::2] / 0.55))
    return np.outer(bell, bell).astype(np.float32)


def pooled(features: Any, weights: Any) -> Any:
    """Of unit length. Takes arrays or tensors."""
    sums = (features * weights).sum((2, 3)) + 1e-6
    return (sums / sums.sum(1)[:, None]) ** 0.5


def adapted_width(weights: resnet.Weights) -> int:
    return len(weights[f"{ADAPTED}.1.conv2.bias"])


def turned(pictures: Array, number: int) -> Array:
    """One of the eight ways to lay a stack of squares."""
    return np.rot90(pictures[:, ::-1] if number > 3 else pictures, number % 4, axes=(1, 2))


class Embedder:
    def __init__(self, weights: resnet.Weights, *, threads: int = 0) -> None:
        trunk, top = resnet.OnnxLayers(weights), resnet.OnnxLayers(weights)
        frozen = trunk.file(["image"], resnet.levels(trunk, "image", 3)[1:])
        fused = top.add("found", top.convolve("change", FUSION))
        adapted = top.file(["found", "change"], [resnet.stage(top, fused, ADAPTED)])
        self._frozen, self._adapted = (open_session(f, threads=threads) for f in (frozen, adapted))

    def __call__(self, crops: Sequence[Crop], *, paired: bool) -> Array:
        """By crop, then by four ways to lay it. If `paired`, each needs its golden crop."""
        batches = [crops[start : start + _BATCH] for start in range(0, len(crops), _BATCH)]
        return np.concatenate([self._embed(batch, paired) for batch in batches])

    def _embed(self, crops: Sequence[Crop], paired: bool) -> Array:
        levels = self._levels([crop.found for crop in crops])
        change = levels[1] - (self._levels([c.golden for c in crops]) if paired else levels)[1]
        inputs = {"found": levels[1], "change": np.concatenate([change, np.abs(change)], axis=1)}
        levels += self._adapted.run(None, inputs)
        vectors = np.hstack([pooled(level, centre_weights(level.shape[2])) for level in levels])
        return vectors.reshape(4, len(crops), -1).swapaxes(0, 1)

    def _levels(self, pictures: Sequence[Any]) -> list[Array]:
        ways = np.concatenate([turned(np.array(pictures), number) for number in (0, 2, 5, 7)])
        return self._frozen.run(None, {"image": resnet.as_input(ways)})
