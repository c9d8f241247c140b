"""What good boards look like to a pretrained network, and how far another board is from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, Transform
from aoi_core.images import blurred
from aoi_inference.backbone import Backbone
from aoi_recipe.appearance.neighbours import nearest

CELL_PX = 8
SMOOTHING_CELLS = 1.0
STEEPNESS = 3
"""Good boards come close to the threshold; this power sets them as far below it as pixels do."""


@dataclass(frozen=True)
class Level:
    """One scale at which the board is looked at."""

    radius: int
    """How many cells away a good board's features may be found."""
    projection: Array
    """Shrinks the directions in which good boards vary, such as glare."""
    bank: Array
    """The good boards' projected features, by board, row and column."""
    limit: Array
    """Per cell, the distance from which it is a defect."""


@dataclass(frozen=True)
class Appearance:
    backbone_file: bytes
    small_from_board: Transform
    golden: Array
    """The board alone, at the size at which it is looked at."""
    levels: tuple[Level, ...]

    @cached_property
    def _backbone(self) -> Backbone:
        return Backbone(self.backbone_file)

    def evidence(self, small: Array) -> Array:
        """Per pixel of a picture like `golden`; 1 is the threshold."""
        ratios = []
        for level in self.levels:
            cells = describe(self._backbone, small, level.limit.shape) @ level.projection
            [distance] = steadied(nearest(cells[None], level.bank, radius=level.radius))
            ratios.append(distance / level.limit)
        return evidence_of(ratios, Box.of(small))


def evidence_of(ratios: Sequence[Array], frame: Box) -> Array:
    """From each level's distances over its limits."""
    maps = [cv2.resize(ratio, frame.size, interpolation=cv2.INTER_CUBIC) for ratio in ratios]
    return np.maximum(np.max(maps, axis=0), 0) ** STEEPNESS


def describe(backbone: Backbone, picture: Array, grid: Sequence[int]) -> Array:
    """Per cell of a grid of rows and columns, three depths of features, each of unit length."""
    size = grid[1], grid[0]
    picture = cv2.resize(
        picture, (grid[1] * CELL_PX, grid[0] * CELL_PX), interpolation=cv2.INTER_AREA
    )
    depths = []
    for features in backbone.features(picture):
        how = cv2.INTER_AREA if len(features) > grid[0] else cv2.INTER_LINEAR
        slabs = np.split(features, features.shape[2] // 64, axis=2)
        cells = np.dstack(
            [cv2.resize(np.ascontiguousarray(s), size, interpolation=how) for s in slabs]
        )
        depths.append(cells / (np.linalg.norm(cells, axis=2, keepdims=True) + 1e-6))
    return np.dstack(depths)


def steadied(distances: Array) -> Array:
    return np.stack([blurred(distance, SMOOTHING_CELLS) for distance in distances])
