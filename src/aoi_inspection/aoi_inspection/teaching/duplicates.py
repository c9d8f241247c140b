"""A picture that is given twice would vouch for its own defects."""

from collections.abc import Sequence

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_core.images import blurred, grey
from aoi_recipe.inspection_mask import InspectionMask

_TILE_PX, _BLUR_PX, _SAME_LEVELS = 512, 2.5, 7
_COLOUR_SHARE = 0.35
"""JPEG keeps colour far less truly than brightness."""


def original_of(
    picture: Array, earlier: Sequence[Array] | Array, scope: InspectionMask
) -> int | None:
    """The first of the aligned pictures from which it differs nowhere, noise and JPEG apart."""
    tiles = Box.around(scope.outline).intersection(Box.of(picture).grown(-4)).tiles(_TILE_PX)
    for index, other in enumerate(earlier):
        if not any(_differ(picture, other, tile, scope) for tile in tiles):
            return index
    return None


def _differ(one: Array, other: Array, tile: Box, scope: InspectionMask) -> bool:
    change = blurred(cv2.subtract(one[tile.slices], other[tile.slices], dtype=cv2.CV_32F), _BLUR_PX)
    levels = np.maximum(abs(grey(change)), _COLOUR_SHARE * abs(change).max(axis=2))
    return bool((levels[scope.on_board(tile)] > _SAME_LEVELS).any())


def said_of_copy(copy: object, original: object) -> str:
    return f"{copy} shows nothing that {original} does not, so the two count as one picture."
