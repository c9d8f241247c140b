"""Weighs a view against the recipe, into evidence per pixel where 1 is the threshold."""

from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.clock import Stopwatch
from aoi_core.errors import NotInspectable
from aoi_core.geometry import Array, Box
from aoi_core.images import places_of, shrunk
from aoi_inference.siamese import calls
from aoi_inference.siamese.asking import compare_where, compare_whole
from aoi_inference.siamese.model import Answer, PairModel
from aoi_inspection.board.window import CONTEXT_PX, AlignedWindow
from aoi_recipe import screen

FRINGE = 0.7
"""Evidence from here belongs to a defect that it touches."""
LESSER_TRUST = 0.75
"""In the network: for a rough picture, and where a slipped edge explains the difference."""
FAR_SHRINK, FAR_STEADYING_PX, FAR_LOG_ODDS = 3, 13, 5.0
_SQUARES = {side: np.ones((side, side), np.uint8) for side in (5, 7)}


@dataclass(frozen=True)
class Evidence:
    """Each array covers the view's region, and is zero outside its core."""

    network: Array
    """The network's surprise, which counts only as far as the screen agrees."""
    outright: Array
    """The screen alone, so that the network cannot clear a defect unlike any it has seen."""
    from_afar: Array
    """The network on a reduced picture, where dust vanishes and a moved part does not."""
    answer: Answer
    suspicion: Array
    """The screen alone; from 1, the network took a look."""

    @property
    def channels(self) -> tuple[Array, Array, Array]:
        return self.network, self.outright, self.from_afar


def weigh(
    view: AlignedWindow, spread: Array, model: PairModel, *, sure: float, watch: Stopwatch
) -> Evidence:
    core, shape = view.core.within(view.region), view.judged.shape
    near_core = core.grown(CONTEXT_PX).intersection(Box.of(view.judged))
    with watch.step("screen"):
        found, golden = view.equally_sharp()
        seen, wanted, judged = (each[near_core.slices] for each in (found, golden, view.judged))
        each = screen.deviations(seen, wanted, spread[near_core.slices])
        unrest, roughness = screen.typical_peaks(each, wanted, judged)
        contrast = screen.contrast_at(each, seen, wanted) / screen.OUTRIGHT_LEVELS
        each = each._replace(y=each.y + near_core.y0, x=each.x + near_core.x0)
        unslipped, is_stark = each.unslipped, screen.is_black_and_white(seen, wanted)
        if is_stark:
            # Thresholding turns the slightest difference into full contrast, so only width tells.
            wide = cv2.morphologyEx(each.picture(unslipped, shape), cv2.MORPH_OPEN, _SQUARES[7])
            unslipped = wide[each.y, each.x]
        outright = np.minimum(unslipped / screen.outright_deviation(unrest, sure), contrast)
        outright = _only_in(core, each.picture(outright, shape))
        look = screen.look_deviation(roughness)
        suspicion = _only_in(core, cv2.dilate(each.picture(each.whole / look, shape), _SQUARES[5]))
    with watch.step("siamese"):
        answer = _checked(compare_where(model, golden, found, suspicion >= 1))
        log_odds = calls.steadied(answer.log_odds, boxes=len(model.classes) > 1)
        network, from_afar = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        if len((at := places_of(log_odds > -7))[0]):
            trust = np.full_like(log_odds[at], LESSER_TRUST if roughness > screen.ROUGH else 1)
            if not is_stark:
                rest = cv2.dilate(each.picture(unslipped / look, shape), _SQUARES[5])[at]
                trust[np.maximum(rest, screen.CALM / look) < 0.5 * suspicion[at]] = LESSER_TRUST
            network[at] = np.minimum(trust * strength(log_odds[at], model), suspicion[at])
        if roughness > screen.ROUGH and len(model.classes) == 1:
            from_afar = _only_in(core, _from_afar(model, golden, found) * view.judged)
    return Evidence(network, outright, from_afar, answer, suspicion)


def _only_in(box: Box, picture: Array) -> Array:
    picture[: box.y0] = picture[box.y1 :] = picture[:, : box.x0] = picture[:, box.x1 :] = 0
    return picture


def strength(log_odds: Array | float, model: PairModel) -> Array:
    return calls.surprise(log_odds) / np.float32(-np.log1p(-model.threshold))


def _from_afar(model: PairModel, golden: Array, found: Array) -> Array:
    small = (shrunk(picture, max(golden.shape) // FAR_SHRINK)[0] for picture in (golden, found))
    log_odds = _checked(compare_whole(model, *small)).log_odds
    steady = cv2.blur(log_odds, (FAR_STEADYING_PX, FAR_STEADYING_PX))
    # Never zero, so that teaching can tell where the network looked from afar.
    return cv2.resize(calls.surprise(steady) / FAR_LOG_ODDS + 1e-3, Box.of(golden).size)


def _checked(answer: Answer) -> Answer:
    if not np.isfinite(answer.log_odds).all():
        raise NotInspectable("the model gave values that are not numbers; replace it")
    return answer
