"""Tells a circuit board, which must match in detail, from other objects."""

import numpy as np

from aoi_core.geometry import Array, Box, apply
from aoi_core.images import blurred, grey, shrunk
from aoi_inspection.board.framing import is_one_part
from aoi_inspection.board.silhouette import depth_of, mask_of, rectangularity

_WORKING_PX, _MIN_SQUARENESS = 256, 0.2
_RECTANGULAR, _IRREGULAR = 0.85, 0.75


def is_circuit_board(picture: Array, outline: Array) -> bool:
    """Its edges run at right angles and at 45°, and it has many corners or is a rectangle."""
    crop, inside = _cropped(picture, outline)
    is_rectangle = Box.around(outline) != Box.of(picture) and rectangularity(inside) > _RECTANGULAR
    if is_one_part(crop) and not is_rectangle:
        return False
    down, across = np.gradient(blurred(grey(crop).astype(np.float32), 1))
    slopes = (across + 1j * down)[depth_of(np.pad(inside, 1))[1:-1, 1:-1] > max(crop.shape) / 20]
    weights = np.abs(slopes) ** 2
    along = sum(abs((weights * np.exp(1j * n * np.angle(slopes))).sum()) for n in (4, 8))
    return bool(along > _MIN_SQUARENESS * weights.sum())


def is_figure(picture: Array, outline: Array) -> bool:
    """A smooth thing of an irregular shape, such as a moulded toy."""
    crop, inside = _cropped(picture, outline)
    return rectangularity(inside) < _IRREGULAR and is_one_part(crop)


def _cropped(picture: Array, outline: Array) -> tuple[Array, Array]:
    extent = Box.around(outline).intersection(Box.of(picture))
    crop, crop_from_extent = shrunk(picture[extent.slices], _WORKING_PX)
    return crop, mask_of(apply(crop_from_extent, outline - extent[:2]), crop)
