"""Finds a CAD part reversed by its polarity mark or print, which may be too faint to fit by."""

from collections.abc import Sequence

import cv2
import numpy as np

from aoi_core.geometry import Array
from aoi_inspection.parts import polarity

_CONTEXT_PX = 4


def both_ways(body: Array) -> polarity.Look:
    return polarity.Look(*_framed(body))


def reversal(body: Array, looks: Sequence[polarity.Look]) -> float:
    picture, mask = _framed(body)
    return polarity.reversal(picture, mask, np.zeros_like(mask), looks)[0]


def _framed(body: Array) -> tuple[Array, Array]:
    """A small body is not enlarged, since its noise would look like print."""
    scale = min(1, polarity.SIZE_PX / (body.shape[0] * body.shape[1]) ** 0.5)
    size = [2 * max(round(scale * side / 2), _CONTEXT_PX + 1) for side in body.shape[1::-1]]
    mask = np.zeros(size[::-1], bool)
    mask[_CONTEXT_PX:-_CONTEXT_PX, _CONTEXT_PX:-_CONTEXT_PX] = True
    return cv2.resize(body, size, interpolation=cv2.INTER_AREA), mask
