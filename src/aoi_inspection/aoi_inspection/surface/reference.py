"""Builds the good board that is nearest to the one under test, place by place.

Each taught board is bent onto the picture by optical flow, no further than things moved among the
taught boards, and each place is then taken from those that fit it best.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_core.images import blurred, grey, strongest
from aoi_inspection.board.photometry import extra_blur_px, softened

FLOW_SHRINK = 4
"""Flow, and the choice among the boards, are worked out on cells of this many pixels."""
LEAST_PLAY_PX = 3.0
"""Even one taught board may be bent by so much."""
MAX_PLAY_PX, PLAY_MARGIN = 100.0, 1.5
LOOSE_PLAY_PX = 30
"""Where things move so far, they are loose parts or wires."""
MAX_BLUR_PX = 2.0
_CHOICE_CELLS = 2.5
"""The Gaussian over which a board must fit. It is too wide to piece a defect together."""
_LEAST_FLOW_CELLS = 16
_REACHES_PX = (1.5, 4, 8, 14, 24, 40, 70)


class Comparison(NamedTuple):
    """What the network is shown."""

    golden: Array
    found: Array
    variation: Array
    """By channel: the good boards' spread as they lie, their spread once bent, and their number."""


def compare_with_nearest(
    found: Array,
    goods: Sequence[Array],
    play_px: Array | float = LEAST_PLAY_PX,
    *,
    spread: Array | None = None,
    accepted: Sequence[Array] = (),
) -> Comparison:
    """All cover one region; `play_px` may have any resolution.

    `accepted` pictures may explain a place too, but are not bent and tell nothing of variation.
    `spread` stands in for that of `goods`, where the taught boards were not kept.
    """
    size, small = Box.of(found).size, cells_of(found)
    cells = Box.of(small).size
    if isinstance(play_px, np.ndarray):
        play_px = cv2.resize(play_px.astype(np.float32), cells)
    small_goods = [cells_of(good) for good in goods]
    bent = [
        _bent(good, _limited(flow_between(small, own), play_px))
        for good, own in zip(goods, small_goods, strict=True)
    ]
    choices = [*bent, *accepted]
    golden = _best_of(choices, [misfit(found, each) for each in choices])
    if len(goods) > 1:
        spreads = [_spread(small_goods), _spread([cells_of(each) for each in bent])]
    else:
        known = np.zeros_like(small) if spread is None else cells_of(spread)
        spreads = [strongest(known)] * 2
    count = np.full_like(spreads[0], 16 * min(len(goods) - 1 if spread is None else 3, 4))
    variation = cv2.resize(cv2.merge([*spreads, count]), size)
    blur_px = float(np.clip(extra_blur_px(found, golden), -MAX_BLUR_PX, MAX_BLUR_PX))
    return Comparison(softened(golden, blur_px), softened(found, -blur_px), variation)


def learn_play(goods: Sequence[Array]) -> Array:
    """Per cell, how far a good board may be bent, from how far things moved among these."""
    moved: Array = np.zeros(cells_of(goods[0]).shape[:2], np.float32)
    for number in range(len(goods) if len(goods) > 2 else len(goods) - 1):
        moved = np.maximum(moved, _movement_px(goods[number], goods[number - 1]))
    # A few cells that found a false match are no moving part.
    moved = cv2.morphologyEx(moved, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    near = cv2.dilate(moved, np.ones((13, 13), np.uint8))
    far = cv2.dilate(moved * (moved > 16), np.ones((37, 37), np.uint8))
    return np.minimum(LEAST_PLAY_PX + PLAY_MARGIN * np.maximum(near, far), MAX_PLAY_PX)


def play_in(play_px: Array | None, region: Box, shrink: int = 1) -> Array:
    """A region's part of what `learn_play` gave, in pixels `shrink` times as large."""
    if play_px is None:
        play_px = np.full((1, 1), LEAST_PLAY_PX)
    x0, y0, x1, y1 = (edge // FLOW_SHRINK for edge in region)
    cells = play_px[min(y0, len(play_px) - 1) : y1 + 1, min(x0, play_px.shape[1] - 1) : x1 + 1]
    return cells.astype(np.float32) / shrink


def _movement_px(one: Array, other: Array) -> Array:
    """Per cell, the shortest move that explains how two good boards differ there.

    Flow slides freely along an edge and over a plain place, so its own length would overstate it.
    """
    one, other = cells_of(one), cells_of(other)
    flow, misfits = flow_between(one, other), []
    for reach_px in _REACHES_PX:
        bent = _bent(other, _limited(flow, reach_px) / FLOW_SHRINK)
        misfits.append(blurred(strongest(cv2.absdiff(one, bent)).astype(np.float32), 4))
    enough = np.array(misfits) <= 1.35 * np.min(misfits, axis=0) + 2.5
    needed_px = np.array([0, *_REACHES_PX[1:]], np.float32)[enough.argmax(axis=0)]
    return np.minimum(needed_px, cv2.magnitude(*cv2.split(flow)))


def flow_between(small: Array, other: Array) -> Array:
    """Per cell of `small`, the way in full pixels to the same thing on `other`."""
    if min(small.shape[:2]) < _LEAST_FLOW_CELLS:
        return np.zeros((*small.shape[:2], 2), np.float32)
    solver = cv2.DISOpticalFlow.create(cv2.DISOpticalFlow_PRESET_ULTRAFAST)
    solver.setFinestScale(0)
    # Roots give black parts on a dark mask their share of the say.
    levels = (cv2.LUT(grey(each), _ROOTS) for each in (small, other))
    return FLOW_SHRINK * solver.calc(*levels, None)  # type: ignore[call-overload]


def misfit(found: Array, good: Array) -> Array:
    """Per cell, the difference in levels round it."""
    difference = strongest(cells_of(cv2.absdiff(found, good)))
    return blurred(difference.astype(np.float32), _CHOICE_CELLS)


_ROOTS = (np.sqrt(np.arange(256) / 255) * 255).astype(np.uint8)


def cells_of(picture: Array) -> Array:
    columns, rows = (max(side // FLOW_SHRINK, 1) for side in Box.of(picture).size)
    for share in (2, 1):
        # Two linear halvings average the same pixels as one by area, and are far quicker.
        picture = cv2.resize(picture, (share * columns, share * rows))
    return picture


def _limited(flow: Array, play_px: Array | float) -> Array:
    """Each axis alone: flow that slides along an edge must not cut short the step across it."""
    reach_px = np.asarray(play_px, np.float32)[..., None]
    return blurred(np.clip(flow, -reach_px, reach_px), 1.0)


def _bent(picture: Array, flow: Array) -> Array:
    return cv2.remap(
        picture,
        cv2.resize(flow, Box.of(picture).size),
        None,
        cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )


def _best_of(pictures: Sequence[Array], misfits: Sequence[Array]) -> Array:
    """Boards that fit about equally are averaged, which takes out their own grain and dust."""
    least, size = np.min(misfits, axis=0), Box.of(pictures[0]).size
    weights = [np.exp(np.maximum((least - each) / (0.12 * least + 0.2), -20)) for each in misfits]
    best, total = pictures[0], weights[0]
    for picture, weight in zip(pictures[1:], weights[1:], strict=True):
        total = total + weight
        share = cv2.resize(weight / total, size)
        best = cv2.blendLinear(best, picture, 1 - share, share)
    return best


def _spread(cells: Sequence[Array]) -> Array:
    return cv2.convertScaleAbs(strongest(np.std(cells, axis=0, ddof=1, dtype=np.float32)))
