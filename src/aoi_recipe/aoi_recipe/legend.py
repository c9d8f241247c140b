"""Legend is printed after the copper is etched, and lies a little off on every board."""

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_core.images import grey, places_of
from aoi_recipe.regions import Region

REACH_PX = 6
_LEAST_PX, _LEAST_GAIN = 2, 0.8
_CLEARANCE_PX, _STROKE_PX, _INK_LEVELS = 4, 20, 30
_STEP_PX, _POINTS = 5, (100, 800)
_SHIFTS = np.argwhere(np.ones((2 * REACH_PX + 1,) * 2)) - REACH_PX


def lay_legend(golden: Array, spread: Array, found: Array, regions: Array) -> None:
    """Move the legend in `golden` and `spread` to where all of it was found.

    What lies beside it stays, so there each pixel takes whichever explains it better.
    """
    down, right = _shift_of(regions, golden, found)
    if max(abs(down), abs(right)) < _LEAST_PX:
        return
    whole, ink = Box.of(regions), (regions == Region.LEGEND.value).view(np.uint8)
    box, colour = whole.intersection(whole.moved(right, down)), cv2.mean(golden, ink)
    to, source = box.slices, box.moved(-right, -down).slices
    still, moved = (
        cv2.blur(grey(cv2.absdiff(golden[where], found[to])), (3, 3)) for where in (to, source)
    )
    is_moved = _grown(ink[to] | ink[source], 2) & (moved < still).view(np.uint8)
    for picture in (golden, spread):
        cv2.copyTo(picture[source].copy(), is_moved, picture[to])
    # Pads and holes cut the print off, so more of it comes out from under them.
    bare = (regions >= Region.PAD.value).view(np.uint8)
    bare = cv2.morphologyEx(bare, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    uncovered = _grown(bare, _CLEARANCE_PX)[source] & ~bare[to] & _grown(ink[to], _STROKE_PX)
    is_ink = (grey(cv2.absdiff(found[to], colour)) < _INK_LEVELS).view(np.uint8)
    cv2.copyTo(found[to], uncovered & _grown(is_ink, 1), golden[to])


def _grown(mask: Array, px: int) -> Array:
    return cv2.dilate(mask, np.ones((2 * px + 1,) * 2, np.uint8))


def _shift_of(regions: Array, golden: Array, found: Array) -> tuple[int, int]:
    every = slice(REACH_PX, -REACH_PX, _STEP_PX)
    inner = regions[every, every] == Region.LEGEND.value
    if np.count_nonzero(inner) < _POINTS[0]:
        return 0, 0
    y, x = (REACH_PX + _STEP_PX * axis[:: len(axis) // _POINTS[1] + 1] for axis in places_of(inner))
    seen = found[y + _SHIFTS[:, :1], x + _SHIFTS[:, 1:], 0]
    misfits = np.abs(seen - golden[y, x, 0].astype(np.int16)).mean(axis=1)
    is_clear = misfits.min() < _LEAST_GAIN * misfits[len(misfits) // 2]
    down, right = (_SHIFTS[misfits.argmin()] * is_clear).tolist()
    return down, right
