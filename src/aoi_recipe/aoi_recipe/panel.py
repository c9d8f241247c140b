"""A panel's sub-boards, and the bad marks by which their maker has crossed some out."""

from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.correlation import detail
from aoi_core.errors import BadInput
from aoi_core.geometry import Array, Box, Transform
from aoi_core.images import grey, resampled, shrunk

MAX_SUB_BOARDS = 400
MIN_LIKENESS = 0.6
BAD_MARK_SHARE = 0.6
"""Of a bad mark's place must have changed. A speck there is a defect, and no reason to skip."""


@dataclass(frozen=True)
class SubBoard:
    box: Box
    bad_mark: Box | None = None


def find_sub_boards(golden: Array, first: Box, bad_mark: Box | None) -> tuple[SubBoard, ...]:
    """Every repeat of `first`, also those turned round, in reading order."""
    board = Box.of(golden)
    if first.intersection(board) != first or min(first.size) < 32:
        raise BadInput(f"the sub-board {tuple(first)} must be in the picture, and 32 px or more")
    if bad_mark and (bad_mark.intersection(first) != bad_mark or min(bad_mark.size) < 4):
        raise BadInput(f"the bad mark {tuple(bad_mark)} must be within the sub-board that is named")
    small, small_from_board = shrunk(grey(golden), max(board.size) * 160 // min(first.size))
    scale = np.diag(small_from_board)[:2]
    picture = np.pad(detail(small), 2)
    patch = picture[Box(*(np.multiply(first, [*scale, *scale]) + 2).round().astype(int)).slices]
    both = [cv2.matchTemplate(picture, p, cv2.TM_CCOEFF_NORMED) for p in (patch, patch[::-1, ::-1])]
    scores, found = np.maximum(*both), list[SubBoard]()
    while scores.max() >= MIN_LIKENESS and len(found) <= MAX_SUB_BOARDS:
        y, x = map(int, np.unravel_index(scores.argmax(), scores.shape))
        dx, dy = ((np.array([x, y]) - 2) / scale - first[:2]).round().astype(int).tolist()
        box, mark = first.moved(dx, dy), bad_mark and bad_mark.moved(dx, dy)
        if mark and both[1][y, x] > both[0][y, x] + 0.02:
            mark = Box.around(2 * np.array(box.centre) - mark.corners)
        found.append(SubBoard(box.intersection(board), mark))
        rows, columns = (round(0.9 * side) for side in patch.shape)
        scores[max(y - rows, 0) : y + rows, max(x - columns, 0) : x + columns] = 0
    if not 2 <= len(found) <= MAX_SUB_BOARDS:
        raise BadInput(
            f"the sub-board {tuple(first)} was found {len(found)} time(s), and a panel has 2 to "
            f"{MAX_SUB_BOARDS}; draw the box closely round one of them"
        )
    row, top, rows_of = 0, -board.height, {}
    for sub_board in sorted(found, key=lambda each: each.box.y0):
        if sub_board.box.y0 > top + first.height / 2:
            row, top = row + 1, sub_board.box.y0
        rows_of[sub_board] = row
    return tuple(sorted(found, key=lambda each: (rows_of[each], each.box.x0)))


def is_marked_bad(mark: Box, golden: Array, image: Array, image_from_board: Transform) -> bool:
    around = mark.grown(max(mark.size)).intersection(Box.of(golden))
    seen = resampled(image, image_from_board, around).astype(np.float32)
    taught = golden[around.slices].astype(np.float32)
    gain = np.median((grey(seen) + 4) / (grey(taught) + 4))
    change = np.abs(seen / gain - taught).max(axis=2)[mark.within(around).slices]
    return bool((change > 50).mean() > BAD_MARK_SHARE)
