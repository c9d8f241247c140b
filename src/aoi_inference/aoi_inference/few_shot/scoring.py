"""How well masks agree."""

from collections.abc import Iterable

import numpy as np

from aoi_core.geometry import Array


def overlaps(pairs: Iterable[tuple[Array, Array]]) -> tuple[float, float]:
    """The IoU of the defect and of the background, each summed over called and true masks."""
    shared, either, pixels = np.sum([((a & b).sum(), (a | b).sum(), a.size) for a, b in pairs], 0)
    return float(shared / max(either, 1)), float((pixels - either) / max(pixels - shared, 1))
