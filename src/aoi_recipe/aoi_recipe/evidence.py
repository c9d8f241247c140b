"""Weighs a view against the recipe, into evidence per pixel where 1 is the threshold."""

from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.clock import Stopwatch
from aoi_core.errors import NotInspectable
from aoi_core.geometry import Array, Box
from aoi_core.images import shrunk
from aoi_inference.siamese import calls
from aoi_inference.siamese.asking import compare_where, compare_whole
from aoi_inference.siamese.model import Answer, PairModel
from aoi_recipe import screen
from aoi_recipe.view import View

FRINGE = 0.7
"""Evidence from here belongs to a defect that it touches."""
LESSER_TRUST = 0.75
"""In the network: for a rough picture, and where a slipped edge explains the difference."""
FAR_SHRINK, FAR_STEADYING_PX, FAR_LOG_ODDS = 3, 13, 5.0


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
    view: View, spread: Array, model: PairModel, *, sure: float, watch: Stopwatch
) -> Evidence:
    core = view.core.within(view.region).slices
    with watch.step("screen"):
        found, golden = view.equally_sharp()
        smooth = screen.smoothed(found), screen.smoothed(golden)
        deviation = screen.deviation(*smooth, spread)
        suspicion, outright, network, from_afar = (np.zeros_like(deviation) for _ in range(4))
        unslipped = screen.beyond_a_slip(deviation, *smooth)
        unrest, roughness = screen.typical_peaks([deviation, unslipped], golden, view.judged)
        near = cv2.dilate(deviation, np.ones((5, 5), np.uint8))
        trust = np.full_like(deviation, LESSER_TRUST if roughness > screen.ROUGH else 1)
        if screen.is_black_and_white(found, golden):
            # Thresholding turns the slightest difference into full contrast, so only width tells.
            unslipped = cv2.morphologyEx(unslipped, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
        else:
            trust[cv2.dilate(unslipped, np.ones((5, 5), np.uint8)) < 0.5 * near] = LESSER_TRUST
        suspicion[core] = near[core] / screen.look_deviation(roughness)
        outright[core] = cv2.min(
            unslipped[core] / screen.outright_deviation(unrest, sure),
            screen.contrast(found[core], golden[core]) / screen.OUTRIGHT_LEVELS,
        )
    with watch.step("siamese"):
        answer = _checked(compare_where(model, golden, found, suspicion >= 1))
        log_odds = calls.steadied(answer.log_odds, boxes=len(model.classes) > 1)
        telling = log_odds > -7
        network[telling] = np.minimum(
            trust[telling] * strength(log_odds[telling], model), suspicion[telling]
        )
        if roughness > screen.ROUGH and len(model.classes) == 1:
            from_afar[core] = (_from_afar(model, golden, found) * view.judged)[core]
    return Evidence(network, outright, from_afar, answer, suspicion)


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
