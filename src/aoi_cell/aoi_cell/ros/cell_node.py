"""The cell node: one board at a time, and no verdict before it is on disk."""

import array
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from aoi_interfaces.action import Calibrate, InspectBoard, Photograph
from aoi_interfaces.msg import BoardResult, Fault, Measurement
from aoi_interfaces.srv import Command, Focus, Jog, SetLight

from aoi_camera.calibration.procedure import Progress
from aoi_camera.calibration.stored import Commissioning
from aoi_cell.config import IDENTITY_VARIABLE, CellNodeConfig
from aoi_cell.photographs import write_picture
from aoi_cell.records import storage
from aoi_cell.records.store import Provenance, Record, Records
from aoi_cell.ros.calibrator import Calibrator
from aoi_cell.ros.cycle import Cycle
from aoi_cell.ros.judge import MODELS, Judge, result_message
from aoi_cell.ros.scanner import Scanner, new_scan_id
from aoi_core.errors import AoiError, BadInput, Cancelled, NotReady
from aoi_core.images import LIGHTS, encode_image, shrunk
from aoi_core.results import Result
from aoi_core.ros import qos
from aoi_core.ros.actions import Goal, serve_action
from aoi_core.ros.calls import Check, Peer, Remote, wait_for_listeners
from aoi_core.ros.node import CellNode, run

PEERS = ("camera", "light", "stage", "sequencer", "composer", "stitcher", "recorder", *MODELS)
JOG_PICTURE_PX = 1280
BYTES_A_PIXEL = 10
"""That a board can take on disk: its frames, its tiles and its picture."""


class InspectionCellNode(CellNode[CellNodeConfig]):
    _records: Records | None = None
    _stops = 0

    def __init__(self) -> None:
        super().__init__("cell", CellNodeConfig)
        scanner = Scanner(self, self.config)
        self._judge = Judge(self, self.config)
        self._cycle = Cycle(self.config, scanner, self._judge)
        self._calibrator = Calibrator(self, self.config, scanner)
        self._peers = [Peer(self, name) for name in PEERS]
        self._home = Remote(self, Command, "stage/home", owner="stage")
        self._halt = Remote(self, Command, "stage/stop", owner="stage")
        self._light = Remote(self, SetLight, "light/set", owner="light")
        self._inspecting: dict[str, object] = {}
        self._busy, self._called_off = threading.Lock(), threading.Event()
        self._results = self.create_publisher(BoardResult, "result", qos.EVENTS)
        self.serve(Command, "reset", lambda *_: self._reset())
        self.serve(Command, "stop", lambda *_: self._stop())
        self.serve(Focus, "focus", self._focus)
        self.serve(Jog, "jog", self._jog)
        serve_action(self, Calibrate, "calibrate", self._execute_calibrate)
        serve_action(self, Photograph, "photograph", self._execute_photograph)
        serve_action(self, InspectBoard, "inspect_board", self._execute)

    def open(self) -> None:
        self._records = Records(self.config.records, cell=self.config.name_in(self.get_namespace()))
        if self.config.recipe:
            self._judge.recipe(self.config.recipe)

    def start(self) -> None:
        for peer in self._peers:
            peer.wait_until_active(self.config.start_timeout_s, self.check_running)
        wait_for_listeners(self, self._results, ["recorder"], self.check_running)
        if self.config.on_start == "reset":
            self._reset()
        elif self.config.on_start == "calibrate":
            self._calibrate(self._check, lambda *_: None)

    def close(self) -> None:
        if self._records:
            self._records.close()
        self._records = self._calibrator.in_force = None

    def details(self) -> dict[str, object]:
        identity = {"identity": os.environ.get(IDENTITY_VARIABLE, ""), "stops": self._stops}
        if not (in_force := self._calibrator.in_force):
            return {**identity, "state": "busy" if self._busy.locked() else "waiting for a reset"}
        calibration = in_force.calibration
        return {
            **identity,
            **self._inspecting,
            "state": "busy" if self._busy.locked() else "ready",
            "calibration": calibration.revision,
            "um_per_px": round(calibration.mm_per_px * 1000, 3),
            "camera_rotation_deg": round(calibration.rotation_deg, 3),
        }

    @contextmanager
    def _alone(self, **inspecting: object) -> Iterator[None]:
        if not self._busy.acquire(blocking=False):
            raise NotReady("cell: busy with a board, a reset or a calibration; wait for its result")
        self._called_off.clear()
        self._inspecting = inspecting
        try:
            self.publish_diagnostics()
            yield
        finally:
            self._inspecting = {}
            self._busy.release()
            self.publish_diagnostics()

    def _stop(self) -> None:
        self._called_off.set()
        self._stops += 1
        self.publish_diagnostics()
        self._halt(timeout_s=self.config.service_timeout_s)

    def _check(self) -> None:
        self.check_running()
        if self._called_off.is_set():
            raise Cancelled("cancelled on request")

    def _check_of(self, goal: Goal) -> Check:
        def check() -> None:
            goal.check()
            self._check()

        return check

    def _home_stage(self, check: Check) -> None:
        self._calibrator.in_force = None
        self._home(timeout_s=self.config.homing_timeout_s, check=check)

    def _reset(self) -> None:
        with self._alone():
            self._home_stage(self._check)
            self._calibrator.take_up_stored(self._check)

    def _focus(self, request: Any, reply: Any) -> None:
        with self._alone():
            try:
                reply.score = self._calibrator.focus(self._check)
            except NotReady:
                self._home_stage(self._check)
                reply.score = self._calibrator.focus(self._check)

    def _jog(self, request: Any, reply: Any) -> None:
        if request.light not in ("", *LIGHTS):
            raise BadInput(f"cell: no ring '{request.light}'; use {', '.join(LIGHTS)} or nothing")
        with self._alone():
            reply.position_mm, seen = self._calibrator.look(
                request.start, request.step_mm, self._check
            )
            self._light(light=request.light, timeout_s=self.config.service_timeout_s)
        seen = seen[..., LIGHTS.index(request.light)] if request.light else seen
        file = encode_image(shrunk(seen, JOG_PICTURE_PX)[0], ".jpg")
        reply.picture.format, reply.picture.data = "jpeg", array.array("B", file)

    def _make_room(self, recipe: str) -> None:
        config, pixels = self.config, self._judge.recipe(Path(recipe)).board.area if recipe else 0
        assert self._records, "an active node is configured"
        if config.keep_days:
            storage.expire(self._records, config.keep_days)
        storage.make_room(
            config.cache,
            [Path(), config.archive, *config.bag_folders, *filter(None, [self._records.file])],
            cache_bytes=config.cache_gb * storage.GB,
            free=config.reserve_gb * storage.GB + BYTES_A_PIXEL * pixels,
        )

    def _calibrate(self, check: Check, progress: Progress) -> tuple[Path, Commissioning]:
        with self._alone():
            progress("homing", 0, 0)
            self._home_stage(check)
            return self._calibrator.calibrate(check, progress)

    def _execute_calibrate(self, goal: Goal) -> Any:
        reply = Calibrate.Result()

        def work() -> None:
            goal.check()
            path, made = self._calibrate(
                self._check_of(goal),
                lambda phase, done, total: goal.feedback(
                    Calibrate.Feedback(phase=phase, done=done, total=total)
                ),
            )
            reply.path = str(path)
            reply.measurements = [
                Measurement(name=n, value=v, unit=u) for n, v, u in made.measurements
            ]

        reply.fault = self.attempt(work)
        goal.finish(reply.fault)
        return reply

    def _execute_photograph(self, goal: Goal) -> Any:
        reply, check = Photograph.Result(), self._check_of(goal)

        def progress(phase: str, done: int, total: int) -> None:
            goal.feedback(Photograph.Feedback(phase=phase, done=done, total=total))

        def work() -> None:
            goal.check()
            with self._alone():
                calibration, request = self._calibrator.for_a_board(check), goal.request
                self._make_room(request.recipe)
                if request.recipe:
                    picture = self._cycle.photograph(
                        Path(request.recipe), calibration, progress, check
                    )
                else:
                    picture = self._cycle.survey(request.size_mm, calibration, progress, check)
            records = self._records.file if self._records else None
            path = (
                records.parent if records else Path()
            ).absolute() / f"taught/{new_scan_id()}.tif"
            write_picture(path, picture)
            reply.path, reply.um_per_px = str(path), calibration.mm_per_px * 1000

        reply.fault = self.attempt(work)
        goal.finish(reply.fault)
        return reply

    def _execute(self, goal: Goal) -> Any:
        provenance = Provenance(new_scan_id())
        try:
            with self._alone(scan_id=provenance.scan_id, board=goal.request.board):
                start = time.monotonic()
                result, fault = self._inspect(goal, provenance)
                provenance.seconds = time.monotonic() - start
                message = self._conclude(goal, provenance, result, fault)
        except NotReady as busy:
            refusal = Result.error(goal.request.board, str(busy))
            message = self._conclude(goal, provenance, refusal, self.report(busy))
        return InspectBoard.Result(result=message)

    def _inspect(self, goal: Goal, provenance: Provenance) -> tuple[Result, Fault]:
        def progress(phase: str, done: int, total: int) -> None:
            goal.feedback(
                InspectBoard.Feedback(phase=phase, windows_done=done, windows_total=total)
            )

        board = goal.request.board
        provenance.recipe = goal.request.recipe or str(self.config.recipe or "")
        try:
            goal.check()
            if not provenance.recipe:
                raise BadInput("cell: no recipe; name one in the goal or set cell.recipe")
            check = self._check_of(goal)
            self._make_room(provenance.recipe)
            calibration = self._calibrator.for_a_board(check)
            result = self._cycle.inspect(
                board,
                calibration,
                provenance,
                skipped=goal.request.skip,
                progress=progress,
                check=check,
            )
        except Exception as error:
            fault = self.report(error)
            return Result.error(board, fault.reason), fault
        self.last_fault = Fault()
        return result, Fault()

    def _conclude(
        self, goal: Goal, provenance: Provenance, result: Result, fault: Fault
    ) -> BoardResult:
        try:
            if not self._records:
                raise NotReady("cell: not configured, so it has no records")
            self._records.add(Record(result, provenance))
        except Exception as error:
            fault = self.report(error)
            result = Result.error(result.board, f"the result was not stored: {fault.reason}")
            fault.reason = result.reason
        message = result_message(result, provenance, fault)
        if self._records and result.verdict in self.config.archive_verdicts:
            try:
                storage.archive(self._records, provenance.scan_id, self.config.archive)
            except AoiError as error:
                self.report(error)
        self._results.publish(message)
        goal.finish(fault)
        return message


def main() -> None:
    run(InspectionCellNode)


if __name__ == "__main__":
    main()
