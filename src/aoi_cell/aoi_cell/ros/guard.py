"""Whether the cell may move and can work: its other nodes, and the door and emergency stop."""

from collections.abc import Callable
from typing import Any

from aoi_interfaces.msg import LineState

from aoi_cell.config import CellNodeConfig
from aoi_core.clock import Deadline
from aoi_core.errors import NotReady, Overdue
from aoi_core.pulse import Pulse
from aoi_core.ros.calls import Check, wait_until
from aoi_core.ros.health import Reports
from aoi_core.ros.levels import Level

SETTLE_S = 5
"""For a node that was started again to find all the others. DDS announces it every 3 s, and until
then they take the dead one for it."""


class Guard:
    def __init__(self, node: Any, config: CellNodeConfig, halt: Callable[[], None]) -> None:
        self._config, self._halt = config, halt
        self._reports = Reports(node, config.peers)
        self._known: dict[str, tuple[str, Deadline]] = {}
        self._line = None
        if "conveyor" in config.line_nodes:
            self._line = Level(node, LineState, "line/state", self._hear_line)
        self.locked_out = ""
        """Why nothing moves until a reset."""

    def tell_supervisor(self) -> None:
        self._reports.tell_supervisor()
        if self._line and not self._line.now:
            Pulse.of_missing("conveyor").beat()

    def wait_for_peers(self, check: Check) -> None:
        timeout_s = self._config.start_timeout_s
        if not wait_until(lambda: not self._reports.inactive(), timeout_s, check):
            raise NotReady(
                f"{self._reports.inactive()[0]}: not active after {timeout_s:g} s; see its log"
            )

    def may_start_unasked(self, check: Check) -> bool:
        """Not with a door open, nor with a board inside."""
        if not (line := self._line):
            return True
        wait_until(lambda: line.now, self._config.start_timeout_s, check)
        return wait_until(lambda: not self.hazard, 5, check) and not (line.now and line.now.board)

    @property
    def hazard(self) -> str:
        if not self._line:
            return ""
        line = self._line.now
        return line.hazard if line else "conveyor: not answering, so nothing watches the door"

    @property
    def stage_fault(self) -> str:
        """Why the stage must be homed."""
        if "stage" not in self._reports.names:
            return ""
        report = self._reports["stage"]
        if report.values.get("homed") != "False":
            return ""
        return (
            "stage: not homed; check that it is clear, then reset"
            if report.is_well
            else report.message
        )

    def trouble(self) -> str:
        """What the cell waits for, and will go on after by itself."""
        for name in self._reports.inactive():
            state = "active" if self._reports[name].values else "answering"
            return f"{name}: not {state}; see its log"
        for name in self._reports.names:
            report = self._reports[name]
            life = report.values.get("life", "")
            if self._known.setdefault(name, (life, Deadline(0)))[0] != life:
                self._known[name] = life, Deadline(SETTLE_S)
            if report.values.get("connected") == "False":
                return report.message
        settling = (name for name, (_, end) in self._known.items() if not end.passed)
        return next((f"{name}: was started again, and is rejoining" for name in settling), "")

    def settle(self, check: Check) -> None:
        """Gives a node that was started again its time to rejoin."""
        wait_until(lambda: not self.trouble(), SETTLE_S, check)

    def watching(self) -> Check:
        """Raises once work that begins now cannot be finished, or must not be."""
        lives = {name: self._reports[name].values.get("life") for name in self._reports.names}

        def check() -> None:
            if reason := self.hazard or self.locked_out:
                raise NotReady(reason)
            for name, life in lives.items():
                if not (now := self._reports[name].values.get("life")):
                    raise Overdue(f"{name}: not answering; check that it is running")
                if now != life:
                    raise Overdue(f"{name}: ended in the middle of the work; see its log")

        return check

    def _hear_line(self, line: LineState) -> LineState:
        if line.hazard:
            was_locked, self.locked_out = self.locked_out, f"stopped because {line.hazard}"
            if not was_locked:
                self._halt()
        return line
