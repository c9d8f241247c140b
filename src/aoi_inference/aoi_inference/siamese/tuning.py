"""Fine-tunes the Siamese network for one recipe."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch

from aoi_core.geometry import Array, Box
from aoi_inference.fitting import as_onnx
from aoi_inference.siamese.network import SiameseNetwork
from aoi_inference.siamese.samples import CROP_PX, Sample, Source
from aoi_inference.siamese.training import BATCH, exporting, loss_on, take_weights
from aoi_inference.torch_layers import best_device

LEARNING_RATE, WARM_UP_STEPS = 5e-4, 60
REPLAYED, HARD_LOSS, REMEMBERED = 4, 0.3, 400
"""So many crops of a batch are drawn from the last ones that the network got wrong."""
_OFF_CENTRE_PX = 28


class _Place(NamedTuple):
    source: Source
    centre: Array


def fine_tune(
    model: Path, sources: Sequence[Source], *, steps: int, seed: int, on_step: Callable[[], object]
) -> bytes:
    """Returns the tuned network as an ONNX file."""
    torch.manual_seed(seed)
    rng, device, network = np.random.default_rng(seed), best_device(), SiameseNetwork()
    take_weights(network, model, with_classes=True)
    # The batch statistics stay those of pretraining, as they are when the network is run.
    network.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
    optimiser, hard = torch.optim.Adam(network.parameters()), list[_Place]()
    for step in range(steps):
        rate = min(1, (step + 1) / WARM_UP_STEPS) * (1 + math.cos(math.pi * step / steps)) / 2
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * rate
        places = [hard[n] for n in rng.permutation(len(hard))[: min(REPLAYED, len(hard) // 8)]]
        replayed = len(places)
        while len(places) < BATCH:
            places.append(_some_place(sources[int(rng.integers(len(sources)))], rng))
        loss, misses = loss_on(network, [_crop(place, rng) for place in places], device)
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        fresh = zip(places[replayed:], misses[replayed:].tolist(), strict=True)
        hard = [*hard, *(place for place, miss in fresh if miss > HARD_LOSS)][-REMEMBERED:]
        on_step()
    return as_onnx(**exporting(network.cpu()))


def _some_place(source: Source, rng: np.random.Generator) -> _Place:
    kinds = source.defect_points, source.busy_points
    points = kinds[int(rng.random() < 0.55)]
    points = points if len(points) else np.vstack(kinds)
    return _Place(source, points[rng.integers(len(points))])


def _crop(place: _Place, rng: np.random.Generator) -> Sample:
    """Mirrored and turned, so that the network learns kinds of change and not places."""
    source = place.source
    corner = place.centre + rng.integers(-_OFF_CENTRE_PX, _OFF_CENTRE_PX, 2) - CROP_PX // 2
    x, y = np.clip(corner, 0, np.subtract(Box.of(source.labels).size, CROP_PX)).astype(int)
    flips, is_transposed = rng.choice([-1, 1], 2), rng.random() < 0.5

    def cut(picture: Array) -> Array:
        crop = picture[y : y + CROP_PX, x : x + CROP_PX][:: flips[0], :: flips[1]]
        return cv2.transpose(crop) if is_transposed else crop

    return cut(source.golden), cut(source.found), cut(source.variation), cut(source.labels)
