"""Inspects a board piece by piece. Files and scans both go through here."""

from collections.abc import Collection, Sequence
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np

from aoi_core.clock import Stopwatch
from aoi_core.errors import BadInput, NotInspectable
from aoi_core.geometry import Array, Box, Transform, translation
from aoi_core.images import is_grey, overlaid, places_of, without_colour
from aoi_core.results import Defect, Result
from aoi_inference.few_shot.taught import Finder
from aoi_inference.siamese.calls import find_calls
from aoi_inference.siamese.model import PairModel
from aoi_inspection import postprocess
from aoi_inspection.board.window import AlignedWindow, align_window
from aoi_inspection.class_calls import ClassCalls, taken_in
from aoi_inspection.collage import Collage
from aoi_inspection.defects import (
    Spot,
    find_spots,
    join_across_seams,
    score_of,
    strongest_first,
    with_crops,
)
from aoi_inspection.matter import MatterCalls
from aoi_inspection.parts.detector import PartCalls
from aoi_inspection.parts.reference import Reference, compose, region_for
from aoi_inspection.surface import limits
from aoi_inspection.surface.evidence import Evidence, strength, weigh
from aoi_inspection.surface.specks import with_specks_weakened
from aoi_recipe.barcodes import surroundings
from aoi_recipe.recipe import Recipe

MAX_DEFECTIVE_SHARE = 0.15
SMALLEST_BOARD_PX = 500_000
"""A smaller picture may be of one part, and one defect may fill it."""


def check_skipped(recipe: Recipe, skipped: Collection[int]) -> None:
    numbers = set(range(1, len(recipe.sub_boards) + 1))
    if unknown := set(skipped) - numbers:
        raise BadInput(
            f"there is no sub-board {min(unknown)} to skip; the recipe has {len(numbers)}"
        )
    if numbers and set(skipped) == numbers:
        raise NotInspectable("every sub-board is skipped, so there is nothing to inspect")


def _damped(evidence: Array) -> Array:
    """The fourth root, above the threshold. NumPy's power is slow on zeros."""
    return np.minimum(evidence, np.sqrt(np.sqrt(evidence)))


class WindowResult(NamedTuple):
    view: AlignedWindow
    reference: Reference
    evidence: Evidence


class Inspection:
    """Gives a verdict only once the cores taken cover the whole board; their order is free."""

    def __init__(
        self,
        recipe: Recipe,
        model: PairModel,
        watch: Stopwatch | None = None,
        *,
        skipped: Collection[int] = (),
        finder: Finder | None = None,
    ) -> None:
        check_skipped(recipe, skipped)
        self._recipe, self._model, self._watch = recipe, model, watch or Stopwatch()
        self._skipped, self._scope = skipped, recipe.scope(skipped)
        self._is_grey = is_grey(recipe.golden)
        self._parts = PartCalls(recipe.parts, recipe.um_per_px or 0)
        self._defects: list[tuple[Box, list[Defect]]] = []
        self._classes = ClassCalls(recipe, finder)
        self._matter = MatterCalls(recipe.matter.model if recipe.matter else None)
        self._peak = 0.0
        self._defective_px = 0
        if appearance := recipe.appearance:
            self._small = Collage(appearance.golden, appearance.small_from_board)
        places = (surroundings(place, recipe.board) for place in recipe.serials)
        self._codes = [
            Collage(np.zeros((*box.size[::-1], 3), np.uint8), translation(-box.x0, -box.y0))
            for box in places
        ]

    def look(
        self, image: Array, image_from_board: Transform, core: Box, *, search_px: int
    ) -> WindowResult | Box:
        """Judge `core` on this picture alone, for `take`. Several threads may look at once.

        A core with nothing to judge comes back as it is.
        """
        recipe, step = self._recipe, self._watch.step
        if not self._scope.judged(core).any() and not any(map(core.overlaps, recipe.serials)):
            return core
        parts = recipe.parts_in(core)
        with step("register"):
            view = align_window(
                without_colour(image) if self._is_grey and not is_grey(image) else image,
                image_from_board,
                core,
                recipe=recipe,
                scope=self._scope,
                search_px=search_px,
                region=region_for(core, parts, recipe.variants),
                by_copper=True,
                lenient=recipe.appearance is not None,
            )
        with step("parts"):
            spread = recipe.spread[view.region.slices]
            reference = compose(view, spread, parts, recipe)
        evidence = weigh(
            reference.view,
            reference.spread,
            self._model,
            sure=recipe.sure_deviation,
            watch=self._watch,
        )
        with step("decide"):
            return WindowResult(view, reference, with_specks_weakened(evidence, reference, recipe))

    def take(self, sight: WindowResult | Box) -> None:
        if not isinstance(sight, WindowResult):
            self._defects.append((sight, []))
            return
        (view, reference, evidence), step = sight, self._watch.step
        with step("decide"):
            self._defects.append((view.core, self._decide(reference, evidence)))
            self._collect(view, reference)
        with step("few_shot"):
            self._classes.add(reference.view, evidence.suspicion)
        with step("foreign_matter"):
            self._matter.add(view)

    def result(self, board: str) -> Result:
        recipe, cores = self._recipe, [core for core, _ in self._defects]
        covered = sum(core.intersection(recipe.board).area for core in cores)
        if covered != recipe.board.area or any(a.overlaps(b) for a, b in combinations(cores, 2)):
            raise NotInspectable("the windows do not cover the board exactly once")
        share = self._defective_px / cv2.contourArea(recipe.outline.astype(np.int32))
        if share > MAX_DEFECTIVE_SHARE and recipe.board.area >= SMALLEST_BOARD_PX:
            raise NotInspectable(
                f"{share:.0%} of the board is unlike the taught one; "
                "check that it is whole, uncovered and the right product"
            )
        defects = join_across_seams([(c, [d for d in ds if not d.part]) for c, ds in self._defects])
        defects += self._parts.one_per_part([d for _, ds in self._defects for d in ds if d.part])
        peak = max(self._peak, self._parts.peak)
        if appearance := recipe.appearance:
            with self._watch.step("appearance"):
                judged = postprocess.judged_when_small(self._scope, recipe)
                more, most = postprocess.by_appearance(appearance, self._small.picture, judged)
            defects, peak = postprocess.merged(defects, more), max(peak, most)
        defects = taken_in(self._matter.defects(), self._classes.joined_to(defects))
        serials, unread = postprocess.read_serials(recipe, self._codes, self._skipped)
        defects = [postprocess.located(d, recipe) for d in strongest_first(defects + unread)]
        return Result(
            board,
            max([score_of(peak), *(defect.score for defect in defects)]),
            tuple(defects),
            notes=self._notes(),
            parts=self._parts.results(),
            serials=serials,
            sub_boards=postprocess.sub_board_states(recipe, defects, self._skipped),
        )

    def _notes(self) -> tuple[str, ...]:
        if self._recipe.model_revision in ("", self._model.revision):
            return ()
        return ("the recipe was taught with another model; teach it again for fewer false calls",)

    def _decide(self, reference: Reference, evidence: Evidence) -> list[Defect]:
        recipe, view = self._recipe, reference.view
        at = places_of((evidence.network > 0) | (evidence.outright > 0) | (evidence.from_afar > 0))
        network, outright, from_afar = (channel[at] for channel in evidence.channels)
        if recipe.limits is not None:
            y, x = at[0] + view.region.y0, at[1] + view.region.x0
            for_network, for_screen, for_afar = limits.at(recipe.limits, y, x)
            outright = outright / for_screen
            if recipe.model_revision == self._model.revision:
                network, from_afar = network / for_network, from_afar / for_afar
        if from_afar.any():
            # Among the specks of a rough picture, what shows from afar is the worse defect.
            network, from_afar = _damped(network), from_afar * from_afar**2
        both = np.maximum(np.maximum(network, from_afar), outright)
        if recipe.appearance:
            # Where boards are restless, pixels have wild peaks, and appearance ranks better.
            both = _damped(both)
        self._peak = max(self._peak, float(both.max(initial=0)))
        picture = np.zeros_like(evidence.network)
        picture[at] = both
        spots, mask = find_spots(picture, view.region[:2])
        self._defective_px += int(np.count_nonzero(mask & view.on_board))
        defects, spots = self._parts.add(reference, recipe.parts_in(view.core), spots)
        defects += self._named(spots, evidence, view.region)
        # The view's own golden image has each part moved to where it was found.
        golden = recipe.golden[view.region.slices]
        return with_crops(defects, view.region, golden, view.found, mask)

    def _named(self, spots: Sequence[Spot], evidence: Evidence, region: Box) -> list[Defect]:
        """A model that knows classes gives its own boxes and names to the spots that it sees."""
        model, boxes, named = self._model, [spot.box for spot in spots], list[Defect]()
        for call in find_calls(evidence.answer, model.classes) if len(model.classes) > 1 else ():
            box, own = call.box.moved(*region[:2]), float(strength(call.log_odds, model))
            if any(map(box.overlaps, boxes)) and own >= 0.5:
                named.append(Defect(box, score_of(max(own, 1)), call.kind))
        rest = (spot for spot in spots if not any(spot.box.overlaps(each.box) for each in named))
        return named + [Defect(spot.box, score_of(spot.peak)) for spot in rest]

    def _collect(self, view: AlignedWindow, reference: Reference) -> None:
        for code in self._codes:
            code.add(view.seen, view.region, view.core)
        if self._recipe.appearance:
            found = overlaid(view.golden, view.found, view.on_board)
            for box in reference.varied:
                found[box.within(view.region).slices] = self._recipe.golden[box.slices]
            self._small.add(found, view.region, view.core)
