"""The surface detector: a window in, spots out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from aoi_core.clock import Stopwatch
from aoi_core.geometry import Array, Box
from aoi_core.results import Defect, Reason
from aoi_inference.siamese.calls import find_calls, softplus
from aoi_inference.siamese.model import PairModel, shipped_revision
from aoi_inspection.board.window import CONTEXT_PX, AlignedWindow
from aoi_inspection.defects import FRINGE, Spot, find_spots, score_of
from aoi_inspection.surface import limits
from aoi_inspection.surface.reference import play_in
from aoi_inspection.surface.scoring import CHECKS, Scores, score_pixels
from aoi_inspection.surface.screening import Field, compare_reduced, compare_where_needed
from aoi_recipe.recipe import Recipe, Variant

_VARIANT_PLAY_PX = 4


@dataclass(frozen=True)
class SurfaceFindings:
    spots: list[Spot]
    mask: Array
    evidence: Array
    """Per pixel of the window's region, the strongest measure over its limit."""
    peak: float
    scores: Scores


def is_own_model(recipe: Recipe, model: PairModel) -> bool:
    """A recipe's network and limits hold unless a person has named another model."""
    if recipe.network and model.revision == shipped_revision():
        return True
    return recipe.model_revision in ("", model.revision)


class SurfaceDetector:
    """Several threads may use it at once."""

    def __init__(self, recipe: Recipe, model: PairModel, watch: Stopwatch | None = None) -> None:
        is_own = is_own_model(recipe, model)
        self._recipe, self._watch = recipe, watch or Stopwatch()
        self._model = model.tuned(recipe.network) if is_own and recipe.network else model
        self._limits = recipe.limits if is_own else None

    def region_for(self, core: Box) -> Box:
        """The core, and as much round it as a part may have leaned in from."""
        return core.grown(CONTEXT_PX + math.ceil(0.6 * play_in(self._recipe.play_px, core).max()))

    def look(self, window: AlignedWindow, placed: Array | None = None) -> SurfaceFindings:
        """`placed` is the golden image with the parts where they were found."""
        scores = self.measure(window, placed)
        with self._watch.step("decide"):
            return self._decide(window.region, scores)

    def measure(self, window: AlignedWindow, placed: Array | None = None) -> Scores:
        wanted = np.zeros_like(window.judged)
        core = window.core.slices_in(window.region)
        wanted[core] = window.judged[core]
        recipe, region = self._recipe, window.region
        accepted = [each for each in (placed, self._with_variants(window)) if each is not None]
        golden = window.golden if placed is None else placed
        field = Field(region, golden, window.found, window.judged, accepted)
        with self._watch.step("screen"):
            comparison, wanted = compare_where_needed(field, wanted, recipe)
        with self._watch.step("siamese"):
            return score_pixels(
                comparison,
                wanted,
                self._model,
                partial(compare_reduced, field, recipe),
            )

    def named(self, spots: Sequence[Spot], findings: SurfaceFindings, region: Box) -> list[Defect]:
        """A model that knows classes gives its own boxes and names to the spots that it sees."""
        model, boxes, named = self._model, [spot.box for spot in spots], list[Defect]()
        limit = limits.of_model(model)
        for call in (
            find_calls(findings.scores.answer, model.classes) if len(model.classes) > 1 else ()
        ):
            box, value = call.box.moved(*region[:2]), float(softplus(call.log_odds))
            own = [spot for spot, its in zip(spots, boxes, strict=True) if box.overlaps(its)]
            if own and value >= limit / 2:
                named.append(
                    Defect(box, score_of(max(value / limit, 1)), call.kind, why=own[0].why)
                )
        rest = (spot for spot in spots if not any(spot.box.overlaps(each.box) for each in named))
        return named + [Defect(spot.box, score_of(spot.peak), why=spot.why) for spot in rest]

    def _with_variants(self, window: AlignedWindow) -> Array | None:
        variants = [each for each in self._recipe.variants if each.box.overlaps(window.region)]
        if not variants:
            return None
        golden = window.golden.copy()
        for variant in variants:
            box = variant.box.intersection(window.region)
            where = box.within(window.region).slices
            found, picture = window.found[where], _nearest_shift(variant, box, window.found[where])
            if cv2.norm(picture, found) < cv2.norm(golden[where], found):
                golden[where] = picture
        return golden

    def _decide(self, region: Box, scores: Scores) -> SurfaceFindings:
        recipe, (y, x) = self._recipe, scores.places
        parts = [known.part for known in recipe.parts_in(region)]
        sensitivity = np.broadcast_to(recipe.sensitivity.over(region, parts), region.size[::-1])
        bounds = (
            limits.at(self._limits, self._model, y + region.y0, x + region.x0) / sensitivity[y, x]
        )
        ratios, evidence = scores.values / bounds, np.zeros(region.size[::-1], np.float32)
        evidence[y, x] = ratios.max(axis=0)
        spots, mask = find_spots(evidence, region[:2])
        strong = np.flatnonzero(evidence[y, x] >= FRINGE)
        flat = y[strong] * region.width + x[strong]

        def explained(spot: Spot) -> Spot:
            u, v = (spot.points - region[:2]).T
            own = strong[np.searchsorted(flat, v * region.width + u)]
            peaks = own[ratios[:, own].argmax(axis=1)]
            why = (
                Reason(
                    check,
                    round(float(scores.values[n, at]), 2),
                    round(float(bounds[n, at]), 2),
                    unit,
                )
                for n, ((check, unit), at) in enumerate(zip(CHECKS, peaks, strict=True))
                if ratios[n, at] >= 1
            )
            return replace(spot, why=tuple(why))

        peak = float(ratios.max(initial=0))
        return SurfaceFindings([*map(explained, spots)], mask, evidence, peak, scores)


def _nearest_shift(variant: Variant, box: Box, found: Array) -> Array:
    play, part = _VARIANT_PLAY_PX, variant.picture[box.within(variant.box).slices]
    padded = cv2.copyMakeBorder(part, play, play, play, play, cv2.BORDER_REPLICATE)
    misfit = cv2.matchTemplate(padded, found, cv2.TM_SQDIFF)
    return padded[Box.of(part).moved(*cv2.minMaxLoc(misfit)[2]).slices]
