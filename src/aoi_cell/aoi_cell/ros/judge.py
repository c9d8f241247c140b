"""Takes a scan's windows to a verdict, live or replayed, with the models' services."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from aoi_interfaces.msg import BoardResult, Fault, ScanPlan
from aoi_interfaces.srv import Classify, JudgeNovelty, Segment

from aoi_cell.config import JudgingConfig
from aoi_cell.records.pictures import Overview, overview_of
from aoi_cell.records.store import Provenance
from aoi_cell.ros.comparing import Comparers
from aoi_cell.ros.layouts import Layouts, picture_from_board
from aoi_cell.ros.remote_model import RemoteFinder, RemoteModel, RemoteNamer
from aoi_core.clock import Stopwatch
from aoi_core.geometry import Array, Box, Transform
from aoi_core.results import Result
from aoi_core.ros.calls import Check, Remote
from aoi_core.ros.messages import (
    defect_messages,
    exclusion_message,
    part_message,
    raise_fault,
    timing_messages,
    timings_from,
)
from aoi_core.scan import Progress, Window
from aoi_core.threads import THREADS, Pipeline
from aoi_inspection.inspection import Inspection, WindowResult
from aoi_inspection.naming import named
from aoi_recipe.recipe import Recipe
from aoi_recipe.store import current_revision, load_recipe, revision_id

WINDOWS_AT_ONCE = min(THREADS, 4)
Scan = Callable[[Callable[[int, Array], None]], dict[str, float]]
"""Hands over every window of a plan, and returns the sequencer's timings."""


@dataclass(frozen=True)
class Attempt:
    """One board's inspection, bound to the revisions that were current when it began."""

    recipe: Recipe
    model: RemoteModel
    namer: RemoteNamer
    finder: RemoteFinder | None
    provenance: Provenance
    watch: Stopwatch
    check: Check


class Judge:
    def __init__(self, node: Any, config: JudgingConfig, *, workers: str | None = None) -> None:
        self._config = config
        self._comparers = Comparers(node, workers)
        self._model_revision: str | None = None
        self._segment = Remote(node, Segment, "few_shot/segment", owner="few_shot")
        self._classify = Remote(node, Classify, "incremental/classify", owner="incremental")
        self._novelty = Remote(node, JudgeNovelty, "open_set/judge", owner="open_set")
        self.layouts = Layouts(node, config.stitch_timeout_s)
        self._recipe: Recipe | None = None

    def details(self) -> dict[str, object]:
        return self._comparers.details(self._model_revision)

    def recipe(self, folder: Path) -> Recipe:
        """The folder's current revision, read again only when that has changed."""
        revision = current_revision(folder)
        if self._recipe is None or self._recipe.revision != revision_id(revision):
            self._recipe = load_recipe(revision)
        return self._recipe

    def begin(
        self, revision: Path, provenance: Provenance, check: Check, *, classifier: str = ""
    ) -> Attempt:
        """Fills in `provenance` on the way, so that an error is recorded with it too."""
        watch, recipe = Stopwatch(), self.recipe(revision)
        provenance.timings, provenance.board_px = watch.seconds, list(recipe.board.size)
        provenance.recipe_revision = recipe.revision
        waiting: Any = {"timeout_s": self._config.service_timeout_s, "check": check}
        model = RemoteModel(self._comparers, **waiting)
        provenance.model_revision = self._model_revision = model.revision
        namer = RemoteNamer(self._classify, self._novelty, revision=classifier, **waiting)
        provenance.classifier_revision = namer.revision
        finder = RemoteFinder(self._segment, revision, **waiting) if recipe.classes else None
        return Attempt(recipe, model, namer, finder, provenance, watch, check)

    def verdict(
        self,
        attempt: Attempt,
        plan: ScanPlan,
        windows: Sequence[Window],
        scan: Scan,
        progress: Progress = lambda *_: None,
        *,
        dispensable: tuple[int, ...] = (),
        picture_follows: bool = False,
    ) -> Result:
        """With one of the `dispensable` faults, the stitcher's picture is done without."""
        watch, provenance, placed = attempt.watch, attempt.provenance, dict[int, Transform]()
        inspection = Inspection(
            attempt.recipe,
            attempt.model,
            watch,
            skipped=plan.skipped,
            finder=attempt.finder,
            calibrated=True,
        )
        overview = Overview(attempt.recipe.board) if picture_follows else None

        def look(index: int, image: Array) -> tuple[int, WindowResult | Box]:
            image_from_board, core = windows[index].image_from_board, windows[index].core
            if overview:
                overview.add(image, image_from_board, core)
            return index, inspection.look(image, image_from_board, core, search_px=plan.search_px)

        def take(leaving: int) -> None:
            for index, sight in pipeline.outcomes(leaving=leaving):
                inspection.take(sight)
                seen = sight.view if isinstance(sight, WindowResult) else windows[index]
                placed[index] = seen.image_from_board
                progress("scanning", len(placed), len(windows))

        def judge(index: int, image: Array) -> None:
            pipeline.begin(partial(look, index, image))
            take(leaving=WINDOWS_AT_ONCE - 1)

        progress("scanning", 0, len(windows))
        with (
            watch.step("scan"),
            Pipeline[tuple[int, WindowResult | Box]](WINDOWS_AT_ONCE) as pipeline,
        ):
            watch.seconds |= scan(judge)
            take(leaving=0)
        progress("stitching", len(windows), len(windows))
        with watch.step("wait_for_stitcher"):
            if overview:
                provenance.overview = overview.file()
                self.layouts.owe(plan.scan_id, windows, placed, attempt.check)
            elif (
                layout := self.layouts.wait_for(plan.scan_id, attempt.check)
            ).fault.code not in dispensable:
                raise_fault(layout.fault)
                watch.seconds |= timings_from(layout.timings)
                provenance.picture = layout.path
                provenance.picture_from_board = picture_from_board(windows, placed, layout).tolist()
                provenance.overview = overview_of(provenance)
        result = inspection.result(plan.board)
        with watch.step("naming"):
            return named(result, attempt.namer)


def result_message(result: Result, provenance: Provenance, fault: Fault) -> BoardResult:
    return BoardResult(
        scan_id=provenance.scan_id,
        board=result.board,
        verdict=result.verdict,
        score=float(result.score),
        fault=fault,
        defects=defect_messages(result.defects),
        parts=[part_message(part) for part in result.parts],
        serials=result.serials,
        sub_boards=result.sub_boards,
        recipe_revision=provenance.recipe_revision,
        calibration_revision=provenance.calibration_revision,
        model_revision=provenance.model_revision,
        classifier_revision=provenance.classifier_revision or "",
        timings=timing_messages(provenance.timings),
        not_inspected=[exclusion_message(each) for each in result.not_inspected],
        notes=result.notes,
    )
