"""A listed part is judged in a small picture of its surroundings, whatever its own size."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, Transform, apply, resizing, translation
from aoi_inspection.parts.finding import Scene
from aoi_inspection.parts.polarity import SIZE_PX
from aoi_inspection.parts.rasters import filled
from aoi_recipe.part import Part
from aoi_recipe.parts.known import LEAN_SHARE

CELL_PX = 4
"""Colours are compared in cells of this side."""
REACH_CELLS = round(LEAN_SHARE * SIZE_PX / CELL_PX)
_MARGIN_CELLS = 3


@dataclass(frozen=True)
class Frame:
    frame_from_board: Transform
    size: tuple[int, int]
    box: Box
    """The part's, in the frame."""

    @classmethod
    def of(cls, part: Part) -> "Frame":
        scale = SIZE_PX / math.sqrt(part.box.area)
        cells = np.ceil(np.multiply(part.box.size, scale / CELL_PX / 2)).astype(int)
        width, height = (2 * CELL_PX * (cells + REACH_CELLS + _MARGIN_CELLS)).tolist()
        transform = translation((width - 1) / 2, (height - 1) / 2) @ np.diag([scale, scale, 1])
        transform = transform @ translation(*np.negative(part.box.centre))
        edges = apply(transform, np.reshape(part.box, (2, 2)) - 0.5) + 0.5
        return cls(transform, (width, height), Box(*edges.round().astype(int).ravel().tolist()))

    @property
    def board_from_frame(self) -> Transform:
        return np.linalg.inv(self.frame_from_board)

    @property
    def on_board(self) -> Box:
        return Box.around(apply(self.board_from_frame, Box(0, 0, *self.size).corners))

    def picture(self, scene: Scene) -> Array:
        """Beyond the scene, its edge is repeated."""
        box = self.on_board.intersection(scene.region)
        pixels, scale = scene.picture[box.within(scene.region).slices], self.frame_from_board[0, 0]
        place = translation(-box.x0, -box.y0) @ self.board_from_frame
        # Whole factors are several times as quick to shrink by.
        if (factor := min(math.floor(1 / scale + 0.3), *box.size)) > 1:
            width, height = (side // factor for side in box.size)
            whole = pixels[: height * factor, : width * factor]
            pixels = cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)
            place = resizing(1 / factor, 1 / factor) @ place
        how = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(pixels, place[:2], self.size, None, how, cv2.BORDER_REPLICATE)

    def mask(self, polygon: Array) -> Array:
        """Of a convex polygon in golden pixels."""
        return filled(Box(0, 0, *self.size), apply(self.frame_from_board, polygon))
