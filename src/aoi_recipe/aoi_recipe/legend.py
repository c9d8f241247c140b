"""Legend is printed after the copper is etched, and lies a little off on every board."""

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_core.images import grey, places_of
from aoi_recipe.regions import Region

REACH_PX = 6
_LEAST_PX, _LEAST_GAIN = 2, 0.8
_CLEARANCE_PX, _STROKE_PX, _NEAR_LEVELS = 4, 20, 30
_MASKED = Region.MASK, Region.TRACE
_STEP_PX, _POINTS = 5, (100, 800)
_SHIFTS = np.argwhere(np.ones((2 * REACH_PX + 1,) * 2)) - REACH_PX


def lay_legend(golden: Array, spread: Array, found: Array, regions: Array) -> None:
    """Move the legend in `golden` and `spread` to where all of it was found.

    What lies beside it stays, so there each pixel takes whichever explains it better.
    """
    down, right = _shift_of(regions, golden, found)
    if max(abs(down), abs(right)) < _LEAST_PX:
        return
    whole, ink = Box.of(regions), _where(regions, Region.LEGEND)
    box, colour = whole.intersection(whole.moved(right, down)), np.array(cv2.mean(golden, ink)[:3])
    to, source = box.slices, box.moved(-right, -down).slices
    tones = np.array([cv2.mean(golden, _where(regions, each))[:3] for each in _MASKED])
    # Beside a dark mask, the regions may not tell a hole.
    is_bare = cv2.inRange(golden, np.zeros(3), np.full(3, tones[0].max() / 2)) > 0
    is_bare |= (regions == Region.PAD.value) | (regions == Region.PART.value)
    still, moved = (
        cv2.blur(grey(cv2.absdiff(golden[where], found[to])), (3, 3)) for where in (to, source)
    )
    is_moved = _grown(ink[to] | ink[source], 2) & cv2.compare(moved, still, cv2.CMP_LT)
    for picture in (golden, spread):
        cv2.copyTo(picture[source].copy(), is_moved, picture[to])

    golden, found = golden[to], found[to]

    # No board has shown whether the mask under the ink lies on copper.
    at = places_of(_grown(ink[to], 1) > _grown(ink[source], 1))
    masked = np.clip(found[at], tones.min(axis=0), tones.max(axis=0))
    golden[at] = np.where(_is_near(found[at], masked), masked, golden[at])

    # Pads and holes cut the print off, so more of it comes out from under them.
    bare = cv2.morphologyEx(is_bare.view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    at = places_of(_grown(bare, _CLEARANCE_PX)[source] & _grown(ink[to], _STROKE_PX) > bare[to])
    # At its edge the ink is mixed with the mask.
    to_ink = colour - tones[0]
    share = np.clip((found[at] - tones[0]) @ to_ink / (to_ink @ to_ink + 1), 0, 1)[:, None]
    is_ink = _is_near(found[at], tones[0] + share * to_ink) & (share > 0.3)
    golden[at] = np.where(is_ink, found[at], golden[at])


def _where(regions: Array, region: Region) -> Array:
    return (regions == region.value).view(np.uint8)


def _is_near(colours: Array, others: Array) -> Array:
    return np.abs(colours - others).max(axis=1, keepdims=True) < _NEAR_LEVELS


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
