"""The surface's measures, before any limit is applied to them."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from aoi_core.errors import NotInspectable
from aoi_core.geometry import Array
from aoi_core.images import blurred, places_of, strongest
from aoi_inference.siamese import calls
from aoi_inference.siamese.asking import compare_where
from aoi_inference.siamese.model import Answer, PairModel
from aoi_inspection.surface.reference import FLOW_SHRINK, Comparison, cells_of

CHECKS = (
    ("surface_peak", "log-odds"),
    ("surface_area", "log-odds"),
    ("surface_coarse", "log-odds"),
    ("stark_change", "levels"),
    ("bare_site", "%"),
    ("wide_change", "%"),
    ("lone_change", "levels"),
)
"""Each one's name and unit. The first three are the network's: at its surest; averaged, so that a
speck counts for little; and at a quarter of the size, where a whole part is seen. The last four
need no network, so that none can clear a gross defect."""
PEAK, AREA, COARSE, STARK, BARE, WIDE, LONE = range(len(CHECKS))
AREA_CELLS = 2.0
NOISE_LEVELS, EDGE_SHARE = 9, 0.2
"""The network is spared what differs by less: so many levels, and a share of the local contrast."""
STARK_CELLS, WIDE_CELLS = 5, 21
"""A stark change is at least so wide, and so is one that is only wide."""
LONE_CELL_PX, LEAST_LONE_CELLS, MOST_LONE_SHARE = 32, 200, 0.04
"""A change is lone if no more than this share of the window's cells differ at all."""
OWN_SHARE = 0.3
"""Of the greatest difference nearby. A pixel that differs less has no part in an area's call."""
LEAST_COARSE_PX = 16


class Scores(NamedTuple):
    """Of the pixels that differ at all. The others score nothing."""

    places: tuple[Array, Array]
    """Their rows and columns, in reading order."""
    values: Array
    """By check, as `CHECKS` lists them."""
    answer: Answer


def score_pixels(
    comparison: Comparison,
    wanted: Array,
    model: PairModel,
    coarse: Callable[[Array], tuple[Comparison, Array]],
) -> Scores:
    """Where its mask asks, `coarse` compares at a quarter of the size and finds bare sites."""
    excess = _excess(comparison.golden, comparison.found) * wanted
    y, x = places_of(_grown(excess, 3) & wanted)
    steady, answer = _ask(model, comparison, _grown(excess, 9) & wanted)
    values = np.zeros((len(CHECKS), len(y)), np.float32)
    if not len(y):
        return Scores((y, x), values, answer)
    is_clean = _is_clean(y, x, excess.size)
    beyond, levels = _beyond_variation(Comparison(*map(cells_of, comparison)))
    rows, columns = beyond.shape
    cells = np.minimum(y // FLOW_SHRINK, rows - 1), np.minimum(x // FLOW_SHRINK, columns - 1)
    values[PEAK], values[STARK] = calls.softplus(steady[y, x]), _opened(beyond, STARK_CELLS)[cells]
    values[AREA] = blurred(calls.softplus(cells_of(answer.log_odds)), AREA_CELLS)[cells]
    values[LONE] = excess[y, x] * is_clean
    values[WIDE] = _opened(cv2.divide(beyond, cv2.add(levels, (10,)), scale=100), WIDE_CELLS)[cells]
    if min(rows, columns) >= LEAST_COARSE_PX:
        flagged = np.zeros((rows, columns), bool)
        flagged[cells] = True
        small, bare = coarse(flagged)
        values[BARE] = bare[cells]
        # A model that names classes knows them at one scale only.
        if len(model.classes) == 1:
            steady, _ = _ask(model, small, flagged & screen(small.golden, small.found))
            values[COARSE] = calls.softplus(steady[cells])
    nearby = cv2.dilate(cells_of(excess), np.ones((15, 15), np.uint8))[cells]
    values[[AREA, COARSE, BARE]] *= excess[y, x] >= OWN_SHARE * nearby
    return Scores((y, x), values, answer)


def _is_clean(y: Array, x: Array, area_px: int) -> bool:
    """Whether so few pixels differ that dust cannot be the reason. It only ever adds calls."""
    differing = len(np.unique(y // LONE_CELL_PX + 1j * (x // LONE_CELL_PX)))
    cells = area_px / LONE_CELL_PX**2
    return cells >= LEAST_LONE_CELLS and differing <= MOST_LONE_SHARE * cells


def screen(golden: Array, found: Array, spread: Array | None = None) -> Array:
    """Where the two differ by more than noise and a slight slip, and a little way round that."""
    return _grown(_excess(golden, found, spread), 9)


def _excess(golden: Array, found: Array, spread: Array | None = None) -> Array:
    golden, found = (cv2.GaussianBlur(each, (5, 5), 0) for each in (golden, found))
    contrast = cv2.morphologyEx(golden, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    allowed = cv2.convertScaleAbs(contrast, alpha=EDGE_SHARE, beta=NOISE_LEVELS)
    if spread is not None:
        allowed = cv2.addWeighted(allowed, 1, spread, 2, 0)
    return strongest(cv2.subtract(cv2.absdiff(golden, found), allowed))


def _grown(levels: Array, side_px: int) -> Array:
    return cv2.dilate(levels, np.ones((side_px, side_px), np.uint8)) > 0


def _beyond_variation(small: Comparison) -> tuple[Array, Array]:
    """The difference that good boards do not show, and the level that it is a share of."""
    difference = strongest(cv2.absdiff(small.golden, small.found))
    beyond = cv2.addWeighted(difference, 1, np.ascontiguousarray(small.variation[..., 1]), -2, 0)
    return beyond, strongest(cv2.max(small.golden, small.found))


def _opened(levels: Array, side: int) -> Array:
    square = np.ones((side, side), np.uint8)
    return cv2.morphologyEx(
        levels, cv2.MORPH_OPEN, square, borderType=cv2.BORDER_CONSTANT, borderValue=(0,)
    )


def _ask(model: PairModel, comparison: Comparison, flagged: Array) -> tuple[Array, Answer]:
    golden, found, variation = comparison
    answer = compare_where(model, golden, found, flagged, variation)
    if not np.isfinite(answer.log_odds).all():
        raise NotInspectable("the model gave values that are not numbers; replace it")
    return calls.steadied(answer.log_odds, boxes=len(model.classes) > 1), answer
