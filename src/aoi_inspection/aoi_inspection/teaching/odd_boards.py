"""Finds what only one taught board has, so that its defect is not learned as good."""

from collections.abc import Sequence

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_core.images import strongest
from aoi_inspection.surface.limits import CELL_PX, LEAST, general_limits
from aoi_recipe.recipe import Recipe

ODD_MARGIN = 1.6
"""Over the limits that the other boards would set, where good boards are dirty or restless."""
NEAR, MOST_NEAR = 0.7, 2
Odd = tuple[int, Box]
"""A board's number, and a place on it."""


def odd_places(peaks: Array, recipe: Recipe) -> list[Odd]:
    """From the peaks by board, check and cell. Of two boards, the first is believed."""
    assert recipe.play_px is not None
    ratios, odd = dict[int, Array](), list[Odd]()
    for index in range(len(peaks) == 2, len(peaks)):
        others = np.delete(peaks, index, axis=0) * (len(peaks) > 2)
        ratios[index] = (peaks[index] / general_limits(others, np.inf, recipe.play_px)).max(axis=0)
    # Against the least limits, since the taught ones rise with the dirt.
    near = (peaks >= NEAR * LEAST[:, None, None]).any(axis=1)
    is_calm = np.median([_places(own)[1].max() for own in near]) <= MOST_NEAR
    for index, own in ratios.items():
        stats, labels = _places(own >= 1)
        chosen = np.unique(labels[own >= (1 if is_calm else ODD_MARGIN)])
        odd += [(index, Box(x, y, x + w, y + h)) for x, y, w, h in stats[chosen].tolist()]
    return [(n, box) for n, box in odd if _others_agree(recipe, n, box.intersection(recipe.board))]


def _others_agree(recipe: Recipe, index: int, box: Box) -> bool:
    """Where each board is unlike the others, that is how they vary."""
    others = np.array([board[box.slices] for board in recipe.boards], np.float32)
    own, others = others[index], np.delete(others, index, axis=0)
    change = np.abs(own - np.median(others, axis=0)).max(axis=2)
    changed = change >= change.max() / 3
    return bool(others.std(axis=0).max(axis=2)[changed].mean() < 0.28 * change[changed].mean())


def _places(cells: Array) -> tuple[Array, Array]:
    """Each one's corner and size in pixels, and each cell's number."""
    near = cv2.dilate(cells.view(np.uint8), np.ones((3, 3), np.uint8))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(near)
    return CELL_PX * stats[:, :4], labels


def unlearn(boards: Array, odd: Sequence[Odd], parts: Sequence[Box]) -> None:
    """Cover each odd place, and any part that it touches, with that of a board that is not odd."""
    for index, place in odd:
        touched = [box.corners for box in (place, *parts) if box.overlaps(place)]
        box = Box.around(np.vstack(touched)).intersection(Box.of(boards[0]))
        unsound = {n for n, other in odd if other.overlaps(box)}
        sound = min(set(range(len(boards))) - unsound, default=index)
        boards[index, *box.slices] = boards[sound, *box.slices]


def doubts_of(odd: Sequence[Odd], boards: Array, names: Sequence[str]) -> list[str]:
    doubts = []
    for index in sorted({n for n, _ in odd}):
        places = [box for n, box in odd if n == index]
        box = places[0].intersection(Box.of(boards[0]))
        change = strongest(cv2.absdiff(boards[index][box.slices], boards[index - 1][box.slices]))
        y, x = np.argwhere(change >= change.max() / 2).mean(axis=0) + box[1::-1]
        more = f" and {len(places) - 1} more place(s)" * (len(places) > 1)
        doubts.append(
            f"{names[index]} is unlike the other boards round ({x:.0f}, {y:.0f}){more}. What is "
            "odd about it was not learned; check that it is a good board."
        )
    if odd and len(names) == 2:
        doubts.append(f"Of two boards the first, {names[0]}, is believed; check that one too.")
    return doubts
