"""Tells the board from a plain background around it."""

import cv2
import numpy as np

from aoi_core.correlation import detail
from aoi_core.geometry import Array, Box, apply
from aoi_core.images import shrunk

_COLOUR_STEP = 18
_EDGE_LEVELS, _GAP_PX = 5, 21
# Lightness counts for less, because backgrounds have shadows.
_LAB_WEIGHTS = (0.3, 1, 1)


def find_outline(golden: Array) -> Array:
    """A convex polygon. In any doubt it is the whole picture, which asks the most of a board."""
    whole = Box.of(golden).corners.astype(int)
    small, small_from_board = shrunk(golden, 640)
    lab = cv2.cvtColor(small, cv2.COLOR_RGB2Lab) * np.array(_LAB_WEIGHTS, np.float32)
    rim = np.ones(small.shape[:2], bool)
    rim[1:-1, 1:-1] = False
    unlike = np.linalg.norm(lab - np.median(lab[rim], axis=0), axis=2) > _COLOUR_STEP
    solid = cv2.morphologyEx(unlike.astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(solid)
    large = np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] > 0.002 * solid.size) + 1
    board = np.isin(labels, large)
    if unlike[rim].mean() > 0.2 or board.mean() < 0.05:
        return whole
    hull = cv2.convexHull(np.argwhere(board)[:, ::-1].astype(np.int32))
    # A hull that is mostly "background" means that the rim was the board's own mask.
    if board.sum() < 0.7 * cv2.contourArea(hull):
        return whole
    hull = cv2.convexHull(np.argwhere(_with_attached(board, small))[:, ::-1].astype(np.int32))
    return apply(np.linalg.inv(small_from_board), hull[:, 0]).round().astype(int)


def _with_attached(board: Array, small: Array) -> Array:
    """Pins and faint traces are too thin to count as board, but they lead to it."""
    edges = np.abs(detail(small)) > _EDGE_LEVELS
    reach = cv2.dilate((board | edges).astype(np.uint8), np.ones((_GAP_PX, _GAP_PX), np.uint8))
    _, labels = cv2.connectedComponents(reach)
    # `detail` spreads an edge by a few pixels, which is no reason to widen the board.
    halo = cv2.dilate(board.astype(np.uint8), np.ones((17, 17), np.uint8)) > 0
    return board | (edges & ~halo & np.isin(labels, np.unique(labels[board])))


def outline_mask(outline: Array, region: Box) -> Array:
    mask = np.zeros(region.size[::-1], np.uint8)
    return cv2.fillConvexPoly(mask, (outline - region[:2]).astype(np.int32), 1) > 0
