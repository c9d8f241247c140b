"""Tells the board from the background around it, in one picture."""

import cv2
import numpy as np

from aoi_core.correlation import detail
from aoi_core.geometry import Array, Box
from aoi_core.images import blurred, shrunk
from aoi_inspection.board import silhouette as shapes
from aoi_inspection.board.clutter import MIN_CORNERS, board_in_clutter, corners_of

WORKING_PX = 640
_COLOUR_STEP = 18
_EDGE_LEVELS, _FAINT_EDGE_LEVELS, _GAP_PX = 5, 1, 7
# Lightness counts for less, because backgrounds have shadows.
_LAB_WEIGHTS = (0.3, 1, 1)


def find_outline(picture: Array) -> Array:
    """A polygon. In any doubt it is the whole picture, which asks the most of a board."""
    small, small_from_board = shrunk(picture, WORKING_PX)
    board = _on_plain_background(small)
    if board is None and (board := board_in_clutter(small)) is None:
        return Box.of(picture).corners.astype(int)
    return shapes.enlarged(shapes.outline_of(board), small_from_board, Box.of(picture))


def _on_plain_background(small: Array) -> Array | None:
    rim = shapes.rim_of(small)
    unlike = _unlike_the_rim(cv2.medianBlur(small, 3), rim)
    solid = cv2.morphologyEx(unlike.astype(np.uint8), cv2.MORPH_OPEN, _square(3))
    solid = cv2.morphologyEx(solid, cv2.MORPH_CLOSE, _square(5))
    labels, areas = shapes.pieces_of(solid)
    # Walls and the edges of a tray run off the picture; what lies free is the board, or a part.
    is_free = ~np.isin(np.arange(len(areas)), labels[rim])
    main = np.argmax(areas * np.where(is_free, 1, 0.3))
    if unlike[rim].mean() > 0.3 or areas[main] < 0.03 * solid.size:
        return None
    is_vivid = np.ptp(np.median(small[rim], axis=0)) > 0.4 * np.median(small[rim].mean(axis=1)) + 8
    board = labels == main
    # On solder mask, what runs off from one part is its traces.
    if not is_vivid or corners_of(small)[board].sum() >= MIN_CORNERS:
        board = shapes.without_cables(board)
    board |= (is_free & (areas > 0.05 * areas[main]))[labels]
    if _is_the_same_mask(small[rim], small[shapes.hull_of(board)]):
        return None
    strength, beside = np.abs(detail(blurred(small, 0.8))), _beside(board)
    edges = strength > max(_EDGE_LEVELS, 7 * np.median(strength[beside]) if beside.any() else 0)
    # `detail` spreads an edge by a few pixels, which is no reason to widen the board.
    edges &= cv2.dilate(board.astype(np.uint8), _square(19)) == 0
    board = _with_attached(board, edges & ~_runs_off(edges, rim)) | _overhangs(small, board)
    beside = _beside(board)
    # Many marks beside it mean that the "background" is the board's own mask.
    marks = (edges | (solid > 0)) & ~_runs_off(edges | unlike, rim)
    if is_vivid and (beside & (is_free & (areas >= 40))[labels]).any():
        return None
    edges &= ~shapes.dilated(labels == main, 12)
    if beside.any() and (marks[beside].mean() > 0.02 or edges[beside].mean() > 0.06):
        return None
    return board


def _beside(board: Array) -> Array:
    return ~shapes.dilated(shapes.hull_of(board), 9)


def _overhangs(small: Array, board: Array) -> Array:
    """What has nearly the background's colour, but a sharp edge all round. A shadow's is soft."""
    levels, beside = small.astype(np.float32), _beside(board)
    if not beside.any():
        return board
    steps = np.abs(blurred(levels, 1) - blurred(levels, 2.5)).mean(axis=2)
    edges = steps > max(_FAINT_EDGE_LEVELS, 5 * np.median(steps[beside]))
    walls = shapes.dilated(edges | board, 2)
    labels, areas = shapes.pieces_of(shapes.without_holes(walls) & ~walls)
    enclosed = (areas > 0.002 * board.sum())[labels] & ~board
    # The board's own edge is a thick wall, since it is so strong.
    attached = shapes.touching(enclosed, shapes.dilated(board, 14))
    return shapes.closed(shapes.dilated(attached, 6) | board, 6) if attached.any() else board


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


def _with_attached(board: Array, edges: Array) -> Array:
    """Pins and faint traces are too thin to count as board, but they lead to it."""
    near = cv2.dilate(board.astype(np.uint8), _square(19 - _GAP_PX + 2)) | edges
    _, labels = cv2.connectedComponents(cv2.dilate(near, _square(_GAP_PX)))
    return board | (edges & np.isin(labels, np.unique(labels[board])))
