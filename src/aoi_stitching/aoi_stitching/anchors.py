"""Anchors: patches of the golden image by which a scan finds the board on the stage."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from aoi_core.correlation import BLANK_LEVELS, detail, find_patch
from aoi_core.errors import NotInspectable
from aoi_core.geometry import Array, Box, Transform, affine, apply
from aoi_core.images import resampled, shrunk

SIDE_PX = 224
REACH_PX = 384
"""How far from its nominal place an anchor is looked for."""
MIN_SCORE, MIN_LEAD = 0.55, 0.1
MAX_STRETCH = 0.015


def choose_anchors(golden: Array, outline: Array) -> list[Box]:
    """Up to four unmistakable patches, one towards each corner; the first two lie far apart."""
    board = Box.around(outline).intersection(Box.of(golden))
    side = min(SIDE_PX, min(board.size) // 3)
    small, small_from_board = shrunk(golden, 1024)
    cornerness = cv2.cornerMinEigenVal(detail(small), 5)
    cells = [cell for cell in board.grown(-4).tiles(side) if min(cell.size) >= 16]
    strength = {
        cell: cornerness[Box.around(apply(small_from_board, cell.corners)).slices].mean()
        for cell in cells
    }
    on_board = [c for c in cells if cv2.pointPolygonTest(outline.astype("f4"), c.centre, False) > 0]
    textured = sorted(on_board, key=strength.__getitem__)[len(on_board) // 2 :]
    anchors: list[Box] = []
    for corner in board.corners[[0, 2, 1, 3]].tolist():
        nearest = sorted(
            set(textured) - set(anchors), key=lambda c: (math.dist(c.centre, corner), c)
        )
        anchors += next(([cell] for cell in nearest[:40] if _is_unique(golden, cell)), [])
    return anchors


def _is_unique(golden: Array, patch: Box) -> bool:
    around = patch.grown(REACH_PX).intersection(Box.of(golden))
    looks = _halved_detail(golden[patch.slices])
    match = find_patch(_halved_detail(golden[around.slices]), looks)
    return looks.std() > 2 * BLANK_LEVELS and match.lead > 2.5 * MIN_LEAD


def _halved_detail(image: Array) -> Array:
    return detail(cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))


def find_anchor(
    image: Array, image_from_board: Transform, golden: Array, anchor: Box
) -> Array | None:
    """The anchor's centre in the window's pixels, or None if it is not clearly there."""
    shown = Box.around(apply(np.linalg.inv(image_from_board), Box.of(image).corners))
    around = anchor.grown(REACH_PX).intersection(shown)
    if around.intersection(anchor) != anchor:
        return None
    picture = _halved_detail(resampled(image, image_from_board, around))
    match = find_patch(picture, _halved_detail(golden[anchor.slices]))
    if match.score < MIN_SCORE or match.lead < MIN_LEAD:
        return None
    slip = 2 * match.corner + around[:2] - anchor[:2]
    return apply(image_from_board, slip + anchor.centre)


def fit_pose(nominal: Transform, board_px: Sequence[Array], stage_mm: Sequence[Array]) -> Transform:
    """`stage_from_board` from two sighted anchors: the nominal pose, moved and turned."""
    taught = [complex(*point) for point in board_px]
    seen = [complex(*apply(np.linalg.inv(nominal), point)) for point in stage_mm]
    turn = (seen[1] - seen[0]) / (taught[1] - taught[0])
    if abs(abs(turn) - 1) > MAX_STRETCH + 4 / abs(taught[1] - taught[0]):
        raise NotInspectable(
            f"the board's anchors are {abs(turn):.1%} of their taught distance apart; "
            "check the product and the recipe's --um-per-px"
        )
    shift = seen[0] - turn * taught[0]
    return nominal @ affine(
        [[turn.real, -turn.imag], [turn.imag, turn.real]], (shift.real, shift.imag)
    )
