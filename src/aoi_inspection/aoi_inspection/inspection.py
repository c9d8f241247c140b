"""Inspects a board piece by piece. Files and scans both go through here."""

from collections.abc import Collection
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np

from aoi_core.clock import Stopwatch
from aoi_core.errors import BadInput, NotInspectable
from aoi_core.geometry import Array, Box, Transform, translation
from aoi_core.images import is_grey, without_colour
from aoi_core.results import Defect, Result
from aoi_inference.few_shot.taught import Finder
from aoi_inference.siamese.model import PairModel
from aoi_inspection import postprocess
from aoi_inspection.board.window import AlignedWindow, align_window
from aoi_inspection.class_calls import ClassCalls, taken_in
from aoi_inspection.collage import Collage
from aoi_inspection.defects import (
    join_across_seams,
    score_of,
    strongest_first,
    with_crops,
)
from aoi_inspection.matter import MatterCalls
from aoi_inspection.parts.detector import PartDetector, PartFindings
from aoi_inspection.surface.detector import SurfaceDetector, SurfaceFindings, is_own_model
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


class WindowResult(NamedTuple):
    view: AlignedWindow
    parts: PartFindings
    surface: SurfaceFindings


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
        calibrated: bool = False,
    ) -> None:
        check_skipped(recipe, skipped)
        self._recipe, self._model, self._watch = recipe, model, watch or Stopwatch()
        self._skipped, self._scope = skipped, recipe.scope(skipped)
        self._is_grey = is_grey(recipe.golden)
        self._calibrated = calibrated
        self._parts = PartDetector(recipe, self._scope)
        self._surface = SurfaceDetector(recipe, model, self._watch)
        self._defects: list[tuple[Box, list[Defect]]] = []
        self._classes = ClassCalls(recipe, finder)
        self._matter = MatterCalls(recipe.matter.model if recipe.matter else None)
        self._peak = 0.0
        self._defective_px = 0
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
        boxes = self._parts.region_for(core), self._surface.region_for(core)
        with step("register"):
            view = align_window(
                without_colour(image) if self._is_grey and not is_grey(image) else image,
                image_from_board,
                core,
                recipe=recipe,
                scope=self._scope,
                search_px=search_px,
                region=Box.around(np.vstack([box.corners for box in boxes])),
                by_copper=True,
                calibrated=self._calibrated,
            )
        with step("parts"):
            parts = self._parts.look(view)
        return WindowResult(view, parts, self._surface.look(view, parts.placed))

    def take(self, window: WindowResult | Box) -> None:
        if not isinstance(window, WindowResult):
            self._defects.append((window, []))
            return
        (view, parts, surface), step = window, self._watch.step
        with step("decide"):
            self._peak = max(self._peak, surface.peak)
            self._defective_px += int(np.count_nonzero(surface.mask & view.on_board))
            defects, spots = self._parts.take(parts, surface.spots)
            defects += self._surface.named(spots, surface, view.region)
            pictures = view.golden, view.found, surface.mask, surface.evidence
            self._defects.append((view.core, with_crops(defects, view.region, *pictures)))
            for code in self._codes:
                code.add(view.seen, view.region, view.core)
        with step("few_shot"):
            self._classes.add(view, surface.scores.places)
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
        defects += self._parts.joined([d for _, ds in self._defects for d in ds if d.part])
        peak = max(self._peak, self._parts.peak)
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
            not_inspected=(
                *postprocess.exclusions(recipe, self._skipped),
                *self._parts.exclusions(),
            ),
        )

    def _notes(self) -> tuple[str, ...]:
        notes = []
        if not is_own_model(self._recipe, self._model):
            notes.append(
                "the recipe was taught with another model; teach it again for fewer false calls"
            )
        if self._recipe.taught_from and not self._recipe.boards:
            notes.append("the recipe was never proven, and has no taught boards; teach it again")
        return tuple(notes)
