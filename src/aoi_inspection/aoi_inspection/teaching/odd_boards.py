"""Finds what only one taught board has, so that its defect is not learned as good."""

from collections.abc import Sequence

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_inspection.surface.limits import CELL_PX, general_limits
from aoi_recipe.recipe import Recipe

ODD_MARGIN = 1.6
"""Over the limits that the other boards would set."""
Odd = tuple[int, Box]
"""A board's number, and a place on it."""


def odd_places(peaks: Array, recipe: Recipe) -> list[Odd]:
    """From the peaks by board, check and cell. Of two boards, the first is believed."""
    assert recipe.play_px is not None
    odd = list[Odd]()
    for index in range(len(peaks) == 2, len(peaks)):
        others = np.delete(peaks, index, axis=0) * (len(peaks) > 2)
        ratios = (peaks[index] / general_limits(others, np.inf, recipe.play_px)).max(axis=0)
        _, labels, stats, _ = cv2.connectedComponentsWithStats(
            cv2.dilate(np.uint8(1) * (ratios >= 1), np.ones((3, 3), np.uint8))
        )
        for x, y, width, height in (
            CELL_PX * stats[np.unique(labels[ratios >= ODD_MARGIN]), :4]
        ).tolist():
            odd.append((index, Box(x, y, x + width, y + height)))
    return odd


def unlearn(boards: Array, odd: Sequence[Odd], parts: Sequence[Box]) -> None:
    """Cover each odd place, and any part that it touches, with that of a board that is not odd."""
    for index, place in odd:
        touched = [box.corners for box in (place, *parts) if box.overlaps(place)]
        box = Box.around(np.vstack(touched)).intersection(Box.of(boards[0]))
        unsound = {n for n, other in odd if other.overlaps(box)}
        sound = min(set(range(len(boards))) - unsound, default=index)
        boards[index, *box.slices] = boards[sound, *box.slices]


def doubts_of(odd: Sequence[Odd], names: Sequence[str]) -> list[str]:
    doubts = []
    for index in sorted({n for n, _ in odd}):
        places = ["({:.0f}, {:.0f})".format(*box.centre) for n, box in odd if n == index]
        more = f" and {len(places) - 1} more place(s)" * (len(places) > 1)
        doubts.append(
            f"{names[index]} is unlike the other boards round {places[0]}{more}. What is odd "
            "about it was not learned; check that it is a good board."
        )
    if odd and len(names) == 2:
        doubts.append(f"Of two boards the first, {names[0]}, is believed; check that one too.")
    return doubts
