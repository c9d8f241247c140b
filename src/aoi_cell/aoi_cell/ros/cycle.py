"""Takes one board through the graph to a verdict."""

from collections.abc import Collection
from pathlib import Path

from aoi_interfaces.msg import ScanPlan

from aoi_cell.config import CellConfig
from aoi_cell.finding import Shoot, marked_bad, plan_board
from aoi_cell.identity import unit_serials
from aoi_cell.photographs import add_window, area_to_scan, first_picture
from aoi_cell.records.store import Provenance
from aoi_cell.ros.judge import Judge
from aoi_cell.ros.layouts import picture_from_board
from aoi_cell.ros.scanner import Scanner, make_plan
from aoi_core.calibration import Calibration
from aoi_core.geometry import Array
from aoi_core.results import Result
from aoi_core.ros.calls import Check
from aoi_core.ros.messages import raise_fault, window_from
from aoi_core.scan import Progress
from aoi_inspection.inspection import check_skipped
from aoi_recipe.store import current_revision
from aoi_stage.planning import nominal_pose, plan_scan, pose_of


class Cycle:
    def __init__(self, config: CellConfig, scanner: Scanner, judge: Judge) -> None:
        self._config, self._scanner, self._judge = config, scanner, judge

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
        provenance.calibration_revision = calibration.revision
        revision = current_revision(Path(provenance.recipe))
        attempt, config = self._judge.begin(revision, provenance, check), self._config
        recipe = attempt.recipe
        about = {
            "board": board,
            "recipe": str(revision.absolute()),
            "recipe_revision": recipe.revision,
            "model_revision": attempt.model.revision,
            "classifier_revision": attempt.namer.revision,
        }
        check_skipped(recipe, skipped)
        progress("finding", 0, 0)
        with attempt.watch.step("find_board"):
            shoot = self._shooter(calibration, check, **about)
            windows = plan_board(recipe, calibration, config, shoot)
            skipped = {*skipped, *marked_bad(recipe, windows[0], calibration, shoot)}
        provenance.stage_from_board = pose_of(windows[0], calibration).tolist()
        plan = make_plan(windows, calibration, scan_id=provenance.scan_id, **about)
        plan.skipped, plan.search_px = sorted(skipped), config.max_stage_error_px
        is_large = recipe.board.area > config.wait_for_picture_mpx * 1e6
        result = self._judge.verdict(
            attempt,
            plan,
            # As a replay will see them.
            list(map(window_from, plan.windows)),
            lambda on_window: self._scanner.scan(plan, on_window, check),
            progress,
            picture_follows=is_large and not config.archive_verdicts,
        )
        units = [each.box for each in recipe.sub_boards]
        provenance.unit_serials = unit_serials(result.serials, recipe.serials, units)
        return result

    def survey(
        self, size_mm: Array, calibration: Calibration, progress: Progress, check: Check
    ) -> Array:
        """A picture of whatever lies at the board's origin, for a board with no recipe yet."""
        config, mm_per_px = self._config, calibration.mm_per_px
        area = area_to_scan(size_mm, mm_per_px)
        pose = nominal_pose(calibration, origin_mm=config.board_origin_mm, mm_per_px=mm_per_px)
        windows = plan_scan(area, pose, calibration, mm_per_px=mm_per_px, overlap=config.overlap)
        plan = make_plan(windows, calibration)
        self._scanner.scan(
            plan, lambda index, _: progress("surveying", index + 1, len(windows)), check
        )
        layout = self._judge.layouts.wait_for(plan.scan_id, check)
        raise_fault(layout.fault)
        planned = {index: window.image_from_board for index, window in enumerate(windows)}
        return first_picture(Path(layout.path), picture_from_board(windows, planned, layout), area)

    def photograph(
        self, folder: Path, calibration: Calibration, progress: Progress, check: Check
    ) -> Array:
        """A picture of the board in the recipe's pixels."""
        recipe, config = self._judge.recipe(folder), self._config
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
