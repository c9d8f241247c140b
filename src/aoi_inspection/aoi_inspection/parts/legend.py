"""Legend is printed after the copper is etched, and lies a little off on every board."""

from collections.abc import Sequence

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_core.images import grey, places_of
from aoi_recipe.regions import Region

REACH_PX = 6
_LEAST_PX, _LEAST_GAIN = 2, 0.8
_CLEARANCE_PX, _STROKE_PX, _NEAR_LEVELS = 4, 20, 30
_SAMPLES, _FEWEST_POINTS, _MOST_POINTS = 40_000, 100, 800
_SHIFTS = np.argwhere(np.ones((2 * REACH_PX + 1,) * 2)) - REACH_PX


def lay_legend(
    golden: Array, spread: Array, found: Array, regions: Array, parts: Sequence[Box]
) -> None:
    """Move the legend in `golden` and `spread` to where all of it was found, but onto no pad.

    What lies beside it stays, so there each pixel takes whichever explains it better.
    """
    down, right = _shift_of(regions, golden, found)
    if max(abs(down), abs(right)) < _LEAST_PX:
        return
    ink, *masked = (_where(regions, each) for each in (Region.LEGEND, Region.MASK, Region.TRACE))
    if not any(each.any() for each in masked):
        return
    colour, *tones = (np.array(cv2.mean(golden, each)[:3]) for each in (ink, *masked) if each.any())
    darkest, lightest = np.min(tones, axis=0), np.max(tones, axis=0)
    bare, whole = _bare(golden, regions, darkest), Box.of(regions)
    box = whole.intersection(whole.moved(right, down))
    to, source = box.slices, box.moved(-right, -down).slices

    still, moved = (
        cv2.blur(grey(cv2.absdiff(golden[where], found[to])), (3, 3)) for where in (to, source)
    )
    near = cv2.subtract(_grown(ink[to] | ink[source], 2), cv2.max(bare[to], bare[source]))
    is_moved = cv2.bitwise_and(near, cv2.compare(moved, still, cv2.CMP_LT))
    for picture in (golden, spread):
        cv2.copyTo(picture[source].copy(), is_moved, picture[to])
    golden, found = golden[to], found[to]

    # No board has shown whether the mask under the ink lies on copper.
    at = places_of(_grown(ink[to], 1) > _grown(ink[source], 1))
    mask = np.clip(found[at], darkest, lightest)
    golden[at] = np.where(_is_near(found[at], mask), mask, golden[at])

    # Pads and holes cut the print off, so more of it comes out from under them.
    uncovered = _grown(bare, _CLEARANCE_PX)[source] & _grown(ink[to], _STROKE_PX)
    at = places_of(uncovered > _where_solder_matters(bare, parts)[to])
    golden[at] = np.where(_is_ink(found[at], colour, darkest), found[at], golden[at])


def _shift_of(regions: Array, golden: Array, found: Array) -> tuple[int, int]:
    if min(regions.shape) <= 2 * REACH_PX:
        return 0, 0
    # A grid of samples could miss the edges of straight lines.
    rng, count = np.random.default_rng(0), min(regions.size // 10, _SAMPLES)
    y, x = (rng.integers(REACH_PX, side - REACH_PX, count) for side in regions.shape)
    if len(on_ink := np.flatnonzero(regions[y, x] == Region.LEGEND.value)) < _FEWEST_POINTS:
        return 0, 0
    y, x = y[on_ink[:_MOST_POINTS]], x[on_ink[:_MOST_POINTS]]
    seen = found[y + _SHIFTS[:, :1], x + _SHIFTS[:, 1:], 0]
    misfits = np.abs(seen - golden[y, x, 0].astype(np.int16)).mean(axis=1)
    is_clear = misfits.min() < _LEAST_GAIN * misfits[len(misfits) // 2]
    down, right = (_SHIFTS[misfits.argmin()] * is_clear).tolist()
    return down, right


def _bare(golden: Array, regions: Array, darkest_mask: Array) -> Array:
    """Pads, parts and holes. Beside a dark mask, the regions may not tell a hole."""
    is_bare = cv2.inRange(golden, np.zeros(3), np.full(3, darkest_mask.max() / 2)) > 0
    is_bare |= (regions == Region.PAD.value) | (regions == Region.PART.value)
    return cv2.morphologyEx(is_bare.view(np.uint8), cv2.MORPH_OPEN, _square(2))


def _where_solder_matters(bare: Array, parts: Sequence[Box]) -> Array:
    """Under white light, solder looks like ink. No gap beyond these is narrow enough to be lost."""
    matters = cv2.morphologyEx(bare, cv2.MORPH_CLOSE, _square(REACH_PX + _CLEARANCE_PX + 2))
    for box in parts:
        matters[box.slices_in(Box.of(bare))] = 1
    return matters


def _is_ink(colours: Array, ink: Array, mask: Array) -> Array:
    """At its edge, it is mixed with the mask."""
    share = np.clip((colours - mask) @ (ink - mask) / (np.square(ink - mask).sum() + 1), 0, 1)
    return _is_near(colours, mask + np.outer(share, ink - mask)) & (share[:, None] > 0.3)


def _is_near(colours: Array, others: Array) -> Array:
    return np.abs(colours - others).max(axis=1, keepdims=True) < _NEAR_LEVELS


def _where(regions: Array, region: Region) -> Array:
    return (regions == region.value).view(np.uint8)


def _grown(mask: Array, px: int) -> Array:
    return cv2.dilate(mask, _square(px))


def _square(reach_px: int) -> Array:
    return np.ones((2 * reach_px + 1,) * 2, np.uint8)
