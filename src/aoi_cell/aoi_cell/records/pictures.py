"""A stored board's pictures, lying as the golden image does."""

from pathlib import Path

import numpy as np

from aoi_cell.records.store import Provenance
from aoi_core.errors import BadInput
from aoi_core.geometry import Array, Box, Transform, apply, resizing, translation
from aoi_core.images import encode_image, halved, resampled
from aoi_stitching.pyramid import Pyramid, read_level

OVERVIEW_PX, OVERVIEW_QUALITY = 1200, 80


def _page_for(board: Box) -> tuple[Box, float]:
    """An overview's extent, and how many golden pixels each of its own spans."""
    shrink = max(1.0, max(board.size) / OVERVIEW_PX)
    return Box(0, 0, round(board.width / shrink), round(board.height / shrink)), shrink


class Overview:
    """A board's, from its windows and without the stitcher."""

    def __init__(self, board: Box) -> None:
        page, self._shrink = _page_for(board)
        self._page = np.zeros((page.height, page.width, 3), np.uint8)

    def add(self, image: Array, image_from_board: Transform, core: Box) -> None:
        small, shrink = image, 1
        while 2 * shrink <= self._shrink:
            small, shrink = halved(small), 2 * shrink
        box = Box(*(round(edge / self._shrink) for edge in core))
        if (box := box.intersection(Box.of(self._page))).area:
            to_small = resizing(1 / shrink, 1 / shrink) @ image_from_board
            self._page[box.slices] = resampled(
                small, to_small @ resizing(self._shrink, self._shrink), box
            )

    def file(self) -> bytes:
        return encode_image(self._page, ".jpg", quality=OVERVIEW_QUALITY)


def has_picture(provenance: Provenance) -> bool:
    return bool(provenance.picture and Path(provenance.picture).is_file())


def board_of(provenance: Provenance) -> Box | None:
    """The golden image's extent. A record of format 3 has only the picture to tell it by."""
    if provenance.board_px:
        return Box(0, 0, *provenance.board_px)
    if not has_picture(provenance):
        return None
    with Pyramid(picture_file(provenance)) as picture:
        corners = apply(
            np.linalg.inv(np.array(provenance.picture_from_board)), picture.levels[0].corners
        )
    return Box(0, 0, *Box.around(corners)[2:])


def overview_of(provenance: Provenance) -> bytes | None:
    if provenance.overview or not has_picture(provenance) or not (board := board_of(provenance)):
        return provenance.overview
    level, level_from_picture = read_level(picture_file(provenance), at_least_px=OVERVIEW_PX)
    page, shrink = _page_for(board)
    level_from_board = level_from_picture @ np.array(provenance.picture_from_board)
    small = resampled(level, level_from_board @ resizing(shrink, shrink), page)
    return encode_image(small, ".jpg", quality=OVERVIEW_QUALITY)


def picture_file(provenance: Provenance) -> Path:
    if not has_picture(provenance):
        raise BadInput("this board's full picture is no longer kept; choose a newer board")
    return Path(provenance.picture or "")


def cut_out(provenance: Provenance, box: Box) -> Array:
    """The golden pixels in `box`, from the full picture."""
    picture_from_board = np.array(provenance.picture_from_board)
    with Pyramid(picture_file(provenance)) as picture:
        near = Box.around(apply(picture_from_board, box.corners)).grown(4)
        if not (near := near.intersection(picture.levels[0])).area:
            raise BadInput("that place is outside the board's picture")
        return resampled(
            picture.read(near), translation(-near.x0, -near.y0) @ picture_from_board, box
        )
