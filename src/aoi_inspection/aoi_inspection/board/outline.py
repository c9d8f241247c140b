"""Tells the board from the background around it."""

import cv2
import numpy as np

from aoi_core.correlation import detail
from aoi_core.geometry import Array, Box, apply
from aoi_core.images import blurred, shrunk

_COLOUR_STEP = 18
_EDGE_LEVELS, _GAP_PX = 5, 7
# Lightness counts for less, because backgrounds have shadows.
_LAB_WEIGHTS = (0.3, 1, 1)


def find_outline(golden: Array) -> Array:
    """A convex polygon. In any doubt it is the whole picture, which asks the most of a board."""
    whole = Box.of(golden).corners.astype(int)
    small, small_from_board = shrunk(golden, 640)
    rim = np.ones(small.shape[:2], bool)
    rim[2:-2, 2:-2] = False
    unlike = _unlike_the_rim(cv2.medianBlur(small, 3), rim)
    solid = cv2.morphologyEx(unlike.astype(np.uint8), cv2.MORPH_OPEN, _square(3))
    solid = cv2.morphologyEx(solid, cv2.MORPH_CLOSE, _square(5))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(solid)
    areas = stats[:, cv2.CC_STAT_AREA] * (np.arange(len(stats)) > 0)
    # Walls and the edges of a tray run off the picture; what lies free is the board, or a part.
    is_free = ~np.isin(np.arange(len(stats)), labels[rim])
    main = np.argmax(areas * np.where(is_free, 1, 0.3))
    if unlike[rim].mean() > 0.3 or areas[main] < 0.03 * solid.size:
        return whole
    board = (labels == main) | (is_free & (areas > 0.05 * areas[main]))[labels]
    if _is_the_same_mask(small[rim], small[_hull_mask(board, 0)]):
        return whole
    strength = np.abs(detail(blurred(small, 0.8)))
    beside = ~_hull_mask(board, 8)
    edges = strength > max(_EDGE_LEVELS, 7 * np.median(strength[beside]) if beside.any() else 0)
    # `detail` spreads an edge by a few pixels, which is no reason to widen the board.
    edges &= cv2.dilate(board.astype(np.uint8), _square(19)) == 0
    board = _with_attached(board, edges & ~_runs_off(edges, rim))
    beside = ~_hull_mask(board, 8)
    # Many marks beside it mean that the "background" is the board's own mask.
    marks = (edges | (solid > 0)) & ~_runs_off(edges | unlike, rim)
    is_vivid = np.ptp(np.median(small[rim], axis=0)) > 0.4 * np.median(small[rim].mean(axis=1)) + 8
    if is_vivid and (beside & (is_free & (areas >= 40))[labels.astype(int)]).any():
        return whole
    if beside.any() and (marks[beside].mean() > 0.02 or edges[beside].mean() > 0.06):
        return whole
    return apply(np.linalg.inv(small_from_board), _hull(board)).round().astype(int)


def _square(side: int) -> Array:
    return np.ones((side, side), np.uint8)


def _unlike_the_rim(small: Array, rim: Array) -> Array:
    """The background is a smooth surface of colour, grown inwards from the picture's rim."""
    lab = cv2.cvtColor(small, cv2.COLOR_RGB2Lab) * np.array(_LAB_WEIGHTS, np.float32)
    y, x = np.meshgrid(*(np.linspace(-1, 1, side, dtype="f4") for side in rim.shape), indexing="ij")
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)
    distance = np.linalg.norm(lab - np.median(lab[rim], axis=0), axis=2)
    for _ in range(2):
        alike = (distance < 0.6 * _COLOUR_STEP)[::4, ::4]
        if alike.sum() > 100:
            fit = np.linalg.lstsq(terms[::4, ::4][alike], lab[::4, ::4][alike], rcond=None)[0]
            distance = np.minimum(distance, np.linalg.norm(lab - terms @ fit, axis=2))
    return distance > _COLOUR_STEP


def _is_the_same_mask(rim: Array, board: Array) -> bool:
    """Solder mask is darker where no copper lies under it, as along a board's edge."""
    outside, inside = np.median(rim, axis=0) + 4, board[::7] + 4.0
    is_neutral = np.ptp(outside) < 0.25 * outside.mean()
    if is_neutral and outside.mean() > 45:
        return False
    hues = inside / inside.sum(axis=1, keepdims=True) - outside / outside.sum()
    lighter = inside.sum(axis=1) / outside.sum()
    alike = (np.abs(hues).sum(axis=1) < 0.2) & (lighter > 1) & (lighter < 3)
    # Black parts are like a black table, so there it takes more.
    return bool(alike.mean() > (0.4 if is_neutral else 0.12))


def _runs_off(mask: Array, rim: Array) -> Array:
    _, labels = cv2.connectedComponents(cv2.dilate(mask.astype(np.uint8), _square(5)))
    return np.isin(labels, labels[rim]) & (labels > 0)


def _hull(mask: Array) -> Array:
    return cv2.convexHull(cv2.findNonZero(mask.astype(np.uint8))).reshape(-1, 2)


def _hull_mask(mask: Array, margin_px: int) -> Array:
    filled = cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), _hull(mask), 1)
    return cv2.dilate(filled, _square(2 * margin_px + 1)) > 0


def _with_attached(board: Array, edges: Array) -> Array:
    """Pins and faint traces are too thin to count as board, but they lead to it."""
    near = cv2.dilate(board.astype(np.uint8), _square(19 - _GAP_PX + 2)) | edges
    _, labels = cv2.connectedComponents(cv2.dilate(near, _square(_GAP_PX)))
    return board | (edges & np.isin(labels, np.unique(labels[board])))
