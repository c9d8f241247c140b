"""Takes one board through the graph to a verdict."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from aoi_interfaces.msg import Layout, ScanPlan
from aoi_interfaces.srv import Classify, ComparePairs, JudgeNovelty, Segment

from aoi_cell.config import CellConfig
from aoi_cell.finding import Shoot, marked_bad, plan_board
from aoi_cell.inspection import Inspection, check_skipped
from aoi_cell.naming import named
from aoi_cell.photographs import add_window, area_to_scan, first_picture
from aoi_cell.records import Provenance
from aoi_cell.ros.remote_model import RemoteFinder, RemoteModel, RemoteNamer
from aoi_cell.ros.scanner import Scanner, make_plan
from aoi_core.calibration import Calibration
from aoi_core.clock import Stopwatch
from aoi_core.errors import Overdue
from aoi_core.geometry import Array, Transform, affine, apply
from aoi_core.results import Result
from aoi_core.ros import qos
from aoi_core.ros.calls import Check, Remote, wait_until
from aoi_core.ros.messages import raise_fault, timings_from, window_from
from aoi_core.scan import Window
from aoi_recipe.recipe import Recipe
from aoi_recipe.store import current_revision, load_recipe, revision_id
from aoi_stage.planning import nominal_pose, plan_scan

Progress = Callable[[str, int, int], None]


class Cycle:
    def __init__(self, node: Any, config: CellConfig, scanner: Scanner) -> None:
        self._config, self._scanner = config, scanner
        self._compare = Remote(node, ComparePairs, "siamese/compare", owner="siamese")
        self._segment = Remote(node, Segment, "few_shot/segment", owner="few_shot")
        self._classify = Remote(node, Classify, "incremental/classify", owner="incremental")
        self._judge = Remote(node, JudgeNovelty, "open_set/judge", owner="open_set")
        self._layouts: dict[str, Layout | None] = {}
        self._recipe: Recipe | None = None
        node.create_subscription(Layout, "layout", self._on_layout, qos.WINDOWS)

    def recipe(self, folder: Path) -> Recipe:
        """The folder's current revision, read again only when that has changed."""
        revision = current_revision(folder)
        if self._recipe is None or self._recipe.revision != revision_id(revision):
            self._recipe = load_recipe(revision)
        return self._recipe

    def inspect(
        self,
        board: str,
        calibration: Calibration,
        provenance: Provenance,
        *,
        skipped: Collection[int],
        progress: Progress,
        check: Check,
    ) -> Result:
        """Fills in `provenance` on the way, so that an error is recorded with it too."""
        config, watch = self._config, Stopwatch()
        provenance.timings = watch.seconds
        provenance.calibration_revision = calibration.revision
        revision = current_revision(Path(provenance.recipe))
        recipe = self.recipe(revision)
        provenance.recipe_revision = recipe.revision
        waiting: Any = {"timeout_s": config.service_timeout_s, "check": check}
        model = RemoteModel(self._compare, **waiting)
        provenance.model_revision = model.revision
        namer = RemoteNamer(self._classify, self._judge, **waiting)
        provenance.classifier_revision = namer.revision
        finder = RemoteFinder(self._segment, revision, **waiting) if recipe.classes else None
        about = {
            "board": board,
            "recipe": provenance.recipe,
            "recipe_revision": recipe.revision,
            "model_revision": model.revision,
            "classifier_revision": namer.revision,
        }

        check_skipped(recipe, skipped)
        progress("finding", 0, 0)
        with watch.step("find_board"):
            shoot = self._shooter(calibration, check, **about)
            windows = plan_board(recipe, calibration, config, shoot)
            skipped = {*skipped, *marked_bad(recipe, windows[0], calibration, shoot)}
        plan = make_plan(windows, calibration, scan_id=provenance.scan_id, **about)
        self._layouts = {plan.scan_id: None}
        inspection, placed = (
            Inspection(recipe, model, watch, skipped=skipped, finder=finder),
            dict[int, Transform](),
        )

        def judge(index: int, image: Array) -> None:
            window = window_from(plan.windows[index])
            placed[index] = inspection.add(
                image, window.image_from_board, window.core, search_px=config.max_stage_error_px
            )
            progress("scanning", len(placed), len(windows))

        progress("scanning", 0, len(windows))
        with watch.step("scan"):
            watch.seconds |= self._scanner.scan(plan, judge, check)
        progress("stitching", len(windows), len(windows))
        with watch.step("wait_for_stitcher"):
            layout = self._layout(plan.scan_id, check)
        watch.seconds |= timings_from(layout.timings)
        provenance.picture = layout.path
        provenance.picture_from_board = _picture_from_board(windows, placed, layout).tolist()
        result = inspection.result(board)
        with watch.step("naming"):
            return named(result, namer)

    def survey(
        self, size_mm: Array, calibration: Calibration, progress: Progress, check: Check
    ) -> Array:
        """A picture of whatever lies at the board's origin, for a board with no recipe yet."""
        config, mm_per_px = self._config, calibration.mm_per_px
        area = area_to_scan(size_mm, mm_per_px)
        pose = nominal_pose(calibration, origin_mm=config.board_origin_mm, mm_per_px=mm_per_px)
        windows = plan_scan(area, pose, calibration, mm_per_px=mm_per_px, overlap=config.overlap)
        plan = make_plan(windows, calibration)
        self._layouts = {plan.scan_id: None}
        self._scanner.scan(
            plan, lambda index, _: progress("surveying", index + 1, len(windows)), check
        )
        layout = self._layout(plan.scan_id, check)
        planned = {index: window.image_from_board for index, window in enumerate(windows)}
        return first_picture(Path(layout.path), _picture_from_board(windows, planned, layout), area)

    def photograph(
        self, folder: Path, calibration: Calibration, progress: Progress, check: Check
    ) -> Array:
        """A picture of the board in the recipe's pixels."""
        recipe, config = self.recipe(folder), self._config
        progress("finding", 0, 0)
        windows = plan_board(recipe, calibration, config, self._shooter(calibration, check))
        picture = recipe.golden.copy()

        def add(index: int, image: Array) -> None:
            add_window(picture, recipe, windows[index], image, config.max_stage_error_px)
            progress("scanning", index + 1, len(windows))

        self._scanner.scan(make_plan(windows, calibration, purpose=ScanPlan.TEACH), add, check)
        return picture

    def _shooter(self, calibration: Calibration, check: Check, **about: str) -> Shoot:
        return lambda windows: self._scanner.pictures(
            make_plan(windows, calibration, purpose=ScanPlan.FIND_BOARD, **about), check
        )

    def _on_layout(self, layout: Layout) -> None:
        if layout.scan_id in self._layouts:
            self._layouts[layout.scan_id] = layout

    def _layout(self, scan_id: str, check: Check) -> Layout:
        timeout_s = self._config.stitch_timeout_s
        wait_until(lambda: self._layouts[scan_id], timeout_s, check)
        if (layout := self._layouts[scan_id]) is None:
            raise Overdue(f"stitcher: no board within {timeout_s:g} s; check that it is running")
        raise_fault(layout.fault)
        return layout


def _picture_from_board(
    windows: Sequence[Window], placed: dict[int, Transform], layout: Layout
) -> Transform:
    """The affine transform that best takes the cores' corners to their places in the mosaic."""
    board_px = np.vstack([window.core.corners for window in windows])
    picture_px = np.vstack(
        [
            apply(placed[index], window.core.corners) + np.array([tile.x, tile.y])
            for index, (window, tile) in enumerate(zip(windows, layout.tiles, strict=True))
        ]
    )
    design = np.column_stack([board_px, np.ones(len(board_px))])
    fit = np.linalg.lstsq(design, picture_px, rcond=None)[0]
    return affine(fit[:2].T, fit[2])
