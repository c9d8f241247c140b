"""A listed part is judged in a small picture of its surroundings, whatever its own size."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, Transform, apply, resizing, translation
from aoi_inspection.parts.finding import Scene
from aoi_recipe.part import Part
from aoi_recipe.parts.known import LEAN_SHARE

BOX_PX = 88
"""In a frame, the part's box has the area of a square of this side."""
CELL_PX = 4
"""Colours are compared in cells of this side."""
REACH_CELLS = round(LEAN_SHARE * BOX_PX / CELL_PX)
_MARGIN_CELLS = 3
DARK_LEVELS = 10
"""Added before a logarithm is taken, or noise would rule the shadows."""
_LOGARITHM = np.log(np.arange(256, dtype=np.float32) + DARK_LEVELS)


@dataclass(frozen=True)
class Frame:
    frame_from_board: Transform
    size: tuple[int, int]
    box: Box
    """The part's, in the frame."""

    @classmethod
    def of(cls, part: Part) -> "Frame":
        scale = BOX_PX / math.sqrt(part.box.area)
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
        points = (16 * apply(self.frame_from_board, polygon)).round().astype(np.int32)
        return cv2.fillConvexPoly(np.zeros(self.size[::-1], np.uint8), points, 1, shift=4) > 0


def logarithm(picture: Array) -> Array:
    """In it, dim print on a black body is as clear as any, and a shadow changes no hue."""
    return cv2.LUT(picture, _LOGARITHM)


def pooled(picture: Array, factor: int) -> Array:
    size = picture.shape[1] // factor, picture.shape[0] // factor
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


def bounds(mask: Array) -> Box:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return Box(x, y, x + width, y + height)
