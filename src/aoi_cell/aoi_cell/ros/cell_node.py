"""The cell node: one board at a time, and no verdict before it is on disk."""

import os
import time
from pathlib import Path
from typing import Any

from aoi_interfaces.action import InspectBoard
from aoi_interfaces.msg import BoardResult, Fault
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup

from aoi_cell.config import IDENTITY_VARIABLE, CellNodeConfig
from aoi_cell.identity import check_identity, check_units
from aoi_cell.records.store import Provenance
from aoi_cell.ros.comparing import SHARED_MEMORY_MB
from aoi_cell.ros.cycle import Cycle
from aoi_cell.ros.judge import Judge
from aoi_cell.ros.keeper import Keeper, positions_of
from aoi_cell.ros.machine import Machine
from aoi_cell.ros.scanner import Scanner, new_scan_id
from aoi_cell.ros.set_up import SetUp
from aoi_core.errors import AoiError, BadInput, NotInspectable
from aoi_core.process import release_memory
from aoi_core.results import NOT_INSPECTED, Result
from aoi_core.ros import qos
from aoi_core.ros.actions import Goal, serve_action
from aoi_core.ros.calls import wait_for_listeners, wait_until
from aoi_core.ros.messages import fault_from
from aoi_core.ros.node import CellNode, run
from aoi_stitching.config import LAST_PICTURE_S

PASSED_THROUGH = f"{NOT_INSPECTED}: the line passes boards through"


class InspectionCellNode(CellNode[CellNodeConfig]):
    def __init__(self) -> None:
        super().__init__("cell", CellNodeConfig)
        scanner = Scanner(self, self.config)
        self._judge = Judge(self, self.config, workers=self.config.workers)
        self._cycle = Cycle(self.config, scanner, self._judge)
        self._keeper = Keeper(self, self.config)
        self._machine = Machine(self, scanner, self._keeper)
        SetUp(self, self._machine, self._cycle, self._judge, self._keeper)
        self._results = self.create_publisher(BoardResult, "result", qos.EVENTS)
        self.create_timer(1, self._keeper.look_again, MutuallyExclusiveCallbackGroup())
        self.create_timer(0.5, self._store_pictures, MutuallyExclusiveCallbackGroup())
        serve_action(self, InspectBoard, "inspect_board", self._execute)

    def open(self) -> None:
        self._keeper.open()
        if self.config.recipe and not self.config.pass_through:
            self._judge.recipe(self.config.recipe)

    def start(self) -> None:
        config, guard, check = self.config, self._machine.guard, self.check_running
        guard.wait_for_peers(check)
        if not config.pass_through:
            wait_for_listeners(self, self._results, ["recorder"], check)
        if config.on_start == "wait" or self.is_restart or not guard.may_start_unasked(check):
            return
        if config.on_start == "reset" or config.pass_through:
            self._machine.reset()
        else:
            self._machine.calibrate(self._machine.check, lambda *_: None)

    def make_safe(self) -> None:
        wait_until(lambda: not self._judge.layouts.are_owed, LAST_PICTURE_S)

    def close(self) -> None:
        self._keeper.close()
        self._machine.calibrator.in_force = None

    def details(self) -> dict[str, object]:
        state = self._machine.state()
        word = "waiting for a reset" if state.needs_reset else "ready" if state.ready else "waiting"
        told = {
            "identity": os.environ.get(IDENTITY_VARIABLE, ""),
            "stop_id": state.stop_id,
            "state": "busy" if state.busy else word,
            "reason": state.reason,
            **self._judge.details(),
        }
        if not (in_force := self._machine.calibrator.in_force):
            return told
        calibration = in_force.calibration
        return {
            **told,
            **self._machine.inspecting,
            "calibration": calibration.revision,
            "um_per_px": round(calibration.mm_per_px * 1000, 3),
            "camera_rotation_deg": round(calibration.rotation_deg, 3),
        }

    def _store_pictures(self) -> None:
        try:
            current = str(self._machine.inspecting.get("scan_id"))
            self._judge.layouts.settle(self._keeper.add_picture, but=current)
        except AoiError as error:
            self.report(AoiError(f"a board's full picture was not kept: {error}"))

    def _execute(self, goal: Goal) -> Any:
        request = goal.request
        provenance = Provenance(new_scan_id(), line_id=request.line_id or None)
        try:
            if refusal := PASSED_THROUGH if self.config.pass_through else request.refusal:
                raise BadInput(refusal)
            with self._machine.alone(scan_id=provenance.scan_id, board=request.board):
                start = time.monotonic()
                result, fault = self._inspect(goal, provenance)
                provenance.seconds = time.monotonic() - start
                return self._conclude(goal, provenance, result, fault)
        except AoiError as error:
            refused = Result.error(request.board, str(error))
            fault = fault_from(error) if self.config.pass_through else self.report(error)
            return self._conclude(goal, provenance, refused, fault)

    def _inspect(self, goal: Goal, provenance: Provenance) -> tuple[Result, Fault]:
        provenance.recipe = goal.request.recipe or str(self.config.recipe or "")
        try:
            goal.check()
            if not provenance.recipe:
                raise BadInput("cell: no recipe; name one in the goal or set cell.recipe")
            self._keeper.make_room(self._judge.recipe(Path(provenance.recipe)).board.area)
            result = self._scan(goal, provenance)
            check_identity(result, goal.request.barcodes)
            check_units(provenance.unit_serials or [], goal.request.unit_barcodes)
        except Exception as error:
            fault = self.report(error)
            return Result.error(goal.request.board, fault.reason), fault
        self.last_fault = Fault()
        return result, Fault()

    def _scan(self, goal: Goal, provenance: Provenance) -> Result:
        def progress(phase: str, done: int, total: int) -> None:
            goal.feedback(
                InspectBoard.Feedback(phase=phase, windows_done=done, windows_total=total)
            )

        check = self._machine.check_of(goal)
        # The order may have crossed the news that a node was started again.
        self._machine.guard.settle(check)
        calibration = self._machine.calibrator.for_a_board(check)
        try:
            return self._cycle.inspect(
                goal.request.board,
                calibration,
                provenance,
                skipped=goal.request.skip,
                progress=progress,
                check=check,
            )
        except NotInspectable:
            # A failed lamp looks like a wrong board, and would have every board rejected.
            self._machine.calibrator.check_now(check)
            raise

    def _conclude(self, goal: Goal, provenance: Provenance, result: Result, fault: Fault) -> Any:
        message = self._keeper.store(result, provenance, fault)
        self._results.publish(message)
        goal.finish(message.fault)
        release_memory()
        return InspectBoard.Result(
            result=message,
            positions=positions_of(message, provenance),
            unit_serials=provenance.unit_serials or [],
        )


def main() -> None:
    run(InspectionCellNode, shared_memory_mb=SHARED_MEMORY_MB)


if __name__ == "__main__":
    main()
