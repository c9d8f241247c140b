"""A panel's sub-boards, and the bad marks by which their maker has crossed some out."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.correlation import detail
from aoi_core.errors import BadInput
from aoi_core.geometry import Array, Box, Transform, apply, rotation, translation
from aoi_core.images import grey, resampled, shrunk
from aoi_stitching.alignment import refine

MAX_SUB_BOARDS = 400
MIN_LIKENESS = 0.6
BAD_MARK_SHARE = 0.6
"""Of a bad mark's place must have changed. A speck there is a defect, and no reason to skip."""


@dataclass(frozen=True)
class SubBoard:
    box: Box
    bad_mark: Box | None = None


def find_repeats(golden: Array, first: Box) -> list[Transform]:
    """From `first` to each of its repeats, also those turned round, in reading order."""
    board = Box.of(golden)
    if first.intersection(board) != first or min(first.size) < 32:
        raise BadInput(f"the sub-board {tuple(first)} must be in the picture, and 32 px or more")
    small, small_from_board = shrunk(grey(golden), max(board.size) * 160 // min(first.size))
    scale = np.diag(small_from_board)[:2]
    picture = np.pad(detail(small), 2)
    patch = picture[Box(*(np.multiply(first, [*scale, *scale]) + 2).round().astype(int)).slices]
    both = [cv2.matchTemplate(picture, p, cv2.TM_CCOEFF_NORMED) for p in (patch, patch[::-1, ::-1])]
    scores, repeats = np.maximum(*both), list[Transform]()
    middle = Box.around([first.centre]).grown(400).intersection(first)
    while scores.max() >= MIN_LIKENESS and len(repeats) <= MAX_SUB_BOARDS:
        y, x = map(int, np.unravel_index(scores.argmax(), scores.shape))
        turn = rotation(180 * (both[1][y, x] > both[0][y, x] + 0.02), about=first.centre)
        rough = translation(*(np.array([x, y]) - 2) / scale - first[:2]) @ turn
        exact = refine(golden, rough, golden, middle, search_px=round(6 + 3 / scale[0]))
        repeats.append(
            translation(*apply(exact.image_from_board, middle.centre) - apply(rough, middle.centre))
            @ rough
        )
        rows, columns = (round(0.9 * side) for side in patch.shape)
        scores[max(y - rows, 0) : y + rows, max(x - columns, 0) : x + columns] = 0
    if not 2 <= len(repeats) <= MAX_SUB_BOARDS:
        raise BadInput(
            f"the sub-board {tuple(first)} was found {len(repeats)} time(s), and a panel has 2 to "
            f"{MAX_SUB_BOARDS}; draw the box closely round one of them"
        )
    across, down = np.array([apply(repeat, first.centre) for repeat in repeats]).T
    tops = np.sort(down)[np.diff(np.sort(down), prepend=-np.inf) > first.height / 2]
    return [repeats[n] for n in np.lexsort((across, np.searchsorted(tops, down, side="right")))]


def sub_boards_of(
    golden: Array, first: Box, bad_mark: Box | None, repeats: Sequence[Transform]
) -> tuple[SubBoard, ...]:
    def moved(box: Box, repeat: Transform) -> Box:
        return Box.around(apply(repeat, box.corners).round()).intersection(Box.of(golden))

    if bad_mark and (bad_mark.intersection(first) != bad_mark or min(bad_mark.size) < 4):
        raise BadInput(f"the bad mark {tuple(bad_mark)} must be within the sub-board that is named")
    for number, repeat in enumerate(repeats, start=1):
        if bad_mark and is_marked_bad(bad_mark, golden, golden, repeat):
            raise BadInput(
                f"the bad mark of sub-board {number} is unlike that of the one named; "
                "teach from a panel that has none inked"
            )
    return tuple(SubBoard(moved(first, r), bad_mark and moved(bad_mark, r)) for r in repeats)


def is_marked_bad(mark: Box, golden: Array, image: Array, image_from_board: Transform) -> bool:
    """Ink stays near the mark. Whatever covers its surroundings too is a defect."""
    around = mark.grown(max(mark.size)).intersection(Box.of(golden))
    seen = resampled(image, image_from_board, around).astype(np.float32)
    taught = golden[around.slices].astype(np.float32)
    gain = np.clip(np.median((grey(seen) + 4) / (grey(taught) + 4)), 0.6, 1.6)
    changed = np.abs(seen / gain - taught).max(axis=2) > 50
    return bool(
        changed[mark.within(around).slices].mean() > BAD_MARK_SHARE and changed.mean() < 0.5
    )
