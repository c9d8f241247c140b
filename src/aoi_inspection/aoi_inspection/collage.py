"""Gathers some of a board from its views, at any scale."""

import math

import numpy as np

from aoi_core.geometry import Array, Box, Transform, apply, scale_of, translation
from aoi_core.images import blurred, resampled


class Collage:
    def __init__(self, picture: Array, picture_from_board: Transform) -> None:
        """What no core covers stays as in `picture`."""
        self.picture, self._picture_from_board = picture.copy(), picture_from_board

    def add(self, pixels: Array, region: Box, core: Box) -> None:
        """`pixels` cover `region`, and those of `core` are taken."""
        edges = apply(self._picture_from_board, np.reshape(core, (2, 2)) - 0.5)
        box = Box(*np.ceil(edges - 1e-6).astype(int).ravel().tolist())
        if (box := box.intersection(Box.of(self.picture))).area:
            shrink = 1 / scale_of(self._picture_from_board)
            soft = blurred(pixels, 0.45 * math.sqrt(shrink**2 - 1)) if shrink > 1.1 else pixels
            to_pixels = translation(-region.x0, -region.y0) @ np.linalg.inv(
                self._picture_from_board
            )
            self.picture[box.slices] = resampled(soft, to_pixels, box)
