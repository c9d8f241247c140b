"""The stage, lights and camera as one machine: one job at a time, its stop and its reset."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from aoi_interfaces.msg import CellState
from aoi_interfaces.srv import Command
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup

from aoi_camera.calibration.stored import Commissioning
from aoi_cell.config import CellNodeConfig
from aoi_cell.ros.calibrator import Calibrator
from aoi_cell.ros.guard import Guard
from aoi_cell.ros.keeper import Keeper
from aoi_cell.ros.scanner import Scanner
from aoi_core.errors import AoiError, Cancelled, NotReady
from aoi_core.ros.actions import Goal
from aoi_core.ros.calls import Check, Remote, carry_on, wait_until
from aoi_core.ros.levels import REPEAT_S, Teller
from aoi_core.ros.node import CellNode
from aoi_core.scan import Progress
from aoi_line.orders import RESET_AT_START


class Machine:
    def __init__(self, node: CellNode[CellNodeConfig], scanner: Scanner, keeper: Keeper) -> None:
        self._node, self._config, self._keeper = node, node.config, keeper
        self.calibrator = Calibrator(node, node.config, scanner)
        self.guard, self._guarding = Guard(node, node.config, self._on_hazard), carry_on
        self.inspecting: dict[str, object] = {}
        """The scan ID and the name of the board in progress."""
        self._reset_id = self._stop_id = ""
        self._busy, self._called_off = threading.Lock(), threading.Event()
        self._home = Remote(node, Command, "stage/home", owner="stage")
        self._halt = Remote(node, Command, "stage/stop", owner="stage")
        self._teller = Teller(node, CellState, "state")
        node.create_timer(REPEAT_S, self._tell, MutuallyExclusiveCallbackGroup())
        node.serve(Command, "reset", lambda *_: self.reset())
        node.serve(Command, "stop", lambda *_: self._stop())

    def state(self) -> CellState:
        state = CellState(busy=self._busy.locked(), reset_id=self._reset_id, stop_id=self._stop_id)
        guard, calibrator = self.guard, self.calibrator
        starting = "" if self._node.active else "starting"
        waits_for = guard.trouble() or self._keeper.trouble or starting
        if not state.busy:
            is_set = calibrator.in_force or (self._config.pass_through and self._reset_id)
            unset = "" if is_set else "waiting for a reset; check that the cell is clear"
            due = guard.locked_out or unset or calibrator.drift or guard.stage_fault
            state.reason, state.needs_reset = guard.hazard or waits_for or due, bool(due)
            state.ready = not state.reason
        return state

    @contextmanager
    def alone(self, *, is_reset: bool = False, **inspecting: object) -> Iterator[None]:
        """Whatever moves the machine does so in this block, and calls `check` all through it."""
        if not self._busy.acquire(blocking=False):
            raise NotReady("cell: busy with a board, a reset or a calibration; wait for its result")
        self._called_off.clear()
        self.inspecting, self._guarding = inspecting, self.guard.watching()
        try:
            if is_reset and not self.guard.hazard:
                self.guard.locked_out = ""
                self._reset_id = secrets.token_hex(4) if self._node.active else RESET_AT_START
            self._guarding()
            self._tell_of_change()
            yield
        finally:
            self.inspecting = {}
            self._busy.release()
            self._tell_of_change()

    def check(self) -> None:
        self._node.check_running()
        if self._called_off.is_set():
            raise Cancelled("cancelled on request")
        self._guarding()

    def check_of(self, goal: Goal) -> Check:
        def check() -> None:
            self.check()
            goal.check()

        return check

    def home(self, check: Check) -> None:
        self.calibrator.in_force = None
        self.guard.settle(check)
        self._home(timeout_s=self._config.homing_timeout_s, check=check)

    def reset(self) -> None:
        with self.alone(is_reset=True):
            if not self._config.pass_through:
                self.home(self.check)
                self.calibrator.take_up_stored(self.check)
                # The stage's last report may be from before it was homed.
                wait_until(lambda: not self.guard.stage_fault, 2, self.check)

    def calibrate(self, check: Check, progress: Progress) -> tuple[Path, Commissioning]:
        """It counts as a reset."""
        if self._config.pass_through:
            raise NotReady("cell: line.pass_through is set, so it has no camera to calibrate")
        with self.alone(is_reset=True):
            progress("homing", 0, 0)
            self.home(check)
            return self.calibrator.calibrate(check, progress)

    def _stop(self) -> None:
        self._called_off.set()
        self._stop_id = secrets.token_hex(4)
        if {"conveyor", "robot"} & {*self._config.line_nodes}:
            # The next board would come by itself.
            self.guard.locked_out = "stopped on request; reset to go on"
        self._tell_of_change()
        if not self._config.pass_through:
            self._halt(timeout_s=self._config.service_timeout_s)

    def _on_hazard(self) -> None:
        def halt() -> None:
            with suppress(AoiError):
                self._halt(timeout_s=2)

        if self._busy.locked() and not self._config.pass_through:
            threading.Thread(target=halt, daemon=True).start()

    def _tell(self) -> None:
        self._teller.tell(self.state)
        self.guard.tell_supervisor()

    def _tell_of_change(self) -> None:
        self._tell()
        self._node.publish_diagnostics()
