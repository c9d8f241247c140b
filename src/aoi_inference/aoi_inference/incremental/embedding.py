"""Turns crops into vectors: three frozen stages' features, and then the adapted stage's."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from aoi_core.geometry import Array
from aoi_inference import resnet
from aoi_inference.incremental.crops import Crop
from aoi_inference.runtime import open_session

ADAPTED, FUSION = "adapted", "fusion"
"""The stage that learns, and the convolution that adds to its input how golden differs."""
_KEPT_BYTES = 64_000_000
"""Of found crops' features, and as much of golden ones'. They go when their crop does."""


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
        self._frozen = _Frozen(frozen, threads)
        self._adapted = open_session(adapted, threads=threads)

    def __call__(self, crops: Sequence[Crop], *, paired: bool) -> Array:
        """By crop, then by four ways to lay it. If `paired`, each needs its golden crop."""
        return np.array([self._embed(crop, paired) for crop in crops])

    def _embed(self, crop: Crop, paired: bool) -> Array:
        found, frozen = self._frozen(crop, golden=False)
        change = found - (self._frozen(crop, golden=True)[0] if paired else found)
        inputs = {"found": found, "change": np.concatenate([change, np.abs(change)], axis=1)}
        return np.hstack([frozen, _vectors(self._adapted.run(None, inputs))])


@lru_cache(maxsize=1)
class _Frozen:
    """Revisions share these stages, and one lesson shows them the same crops several times."""

    def __init__(self, onnx_file: bytes, threads: int) -> None:
        self._session = open_session(onnx_file, threads=threads)
        self._seen = [WeakKeyDictionary[Crop, tuple[Array, Array]]() for _ in range(2)]

    def __call__(self, crop: Crop, *, golden: bool) -> tuple[Array, Array]:
        """By way of laying it: the second stage's output, and the frozen part of the vector."""
        seen = self._seen[golden]
        if crop in seen:
            return seen[crop]
        picture = np.array([crop.golden if golden else crop.found])
        ways = np.concatenate([turned(picture, number) for number in (0, 2, 5, 7)])
        levels = self._session.run(None, {"image": resnet.as_input(ways)})
        features = levels[1], _vectors(levels)
        if len(seen) * levels[1].nbytes < _KEPT_BYTES:
            seen[crop] = features
        return features


def _vectors(levels: Sequence[Array]) -> Array:
    return np.hstack([pooled(level, centre_weights(level.shape[2])) for level in levels])
