"""The few crops that a model keeps of each class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy.spatial.distance import cdist

from aoi_core.geometry import Array
from aoi_inference.incremental.crops import Crop

EXEMPLARS, HELD_OUT, MAX_CONFIRMED = 20, 20, 500
"""The first two are per class."""
Role: TypeAlias = Literal["exemplar", "held_out", "confirmed"]
"""Only exemplars are trained on. Held-out crops set the threshold; all are named before release."""


@dataclass(frozen=True)
class Kept:
    crop: Crop
    label: int
    role: Role


def held_out_of(crops: Sequence[Crop], room: int = HELD_OUT) -> list[Crop]:
    """A fifth, and two of five; chosen by their content, so that it is always the same ones."""
    count = max(len(crops) // 5, min(2, (len(crops) - 1) // 2), len(crops) > 1)
    return sorted(crops, key=lambda crop: crop.digest)[: min(count, room)]


def herded(vectors: Array, count: int = EXEMPLARS) -> list[int]:
    """Those that together stand best for all, and for each of the ways in which they look."""
    squares = cdist(vectors, vectors, "sqeuclidean")
    kernel, chosen = np.exp(-squares / (squares.mean() + 1e-9)), list[int]()
    while len(chosen) < min(count, len(vectors)):
        gains = kernel.mean(axis=0) - kernel[chosen].sum(axis=0) / (len(chosen) + 1)
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
    return chosen
