"""What the belt and the foreign-matter station share. To the views and the MES, each is a cell."""

import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from aoi_interfaces.msg import BoardResult, CellState, Fault
from aoi_interfaces.srv import Command
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup

from aoi_cell.config import IDENTITY_VARIABLE, KeeperConfig
from aoi_cell.records.store import Provenance
from aoi_cell.ros.keeper import Keeper
from aoi_cell.ros.scanner import new_scan_id
from aoi_core.errors import AoiError, NotReady
from aoi_core.results import Result
from aoi_core.ros import qos
from aoi_core.ros.calls import wait_until
from aoi_core.ros.health import Reports
from aoi_core.ros.levels import REPEAT_S, Teller
from aoi_core.ros.node import CellNode

Config = TypeVar("Config", bound=KeeperConfig)
START_S = 120


class StationNode(CellNode[Config], Generic[Config]):
    """A subclass fills in `work`, which is called again and again in a thread of its own."""

    def __init__(self, schema: type[Config]) -> None:
        super().__init__("cell", schema)
        self.keeper, self.stopped = Keeper(self, self.config), ""
        self._failure = ""
        self._reports = Reports(self, self.config.peers)
        self._results = self.create_publisher(BoardResult, "result", qos.EVENTS)
        self._teller = Teller(self, CellState, "state")
        self.create_timer(REPEAT_S, self._tell, MutuallyExclusiveCallbackGroup())
        self.serve(Command, "stop", lambda *_: setattr(self, "stopped", "stopped on request"))
        self.serve(Command, "reset", lambda *_: self.reset())

    def work(self) -> None:
        raise NotImplementedError

    def reset(self) -> None:
        self.stopped = ""

    def trouble(self) -> str:
        """Why it can take nothing now."""
        stopped = self.stopped and f"{self.stopped}; reset to go on"
        return stopped or self._absent() or self.keeper.trouble or self._failure

    def open(self) -> None:
        self.keeper.open()

    def start(self) -> None:
        if not wait_until(lambda: not self._absent(), START_S, self.check_running):
            raise NotReady(self._absent())
        threading.Thread(target=self._keep_working, daemon=True).start()

    def close(self) -> None:
        self.keeper.close()

    def details(self) -> dict[str, object]:
        reason = self.trouble()
        state = "waiting for a reset" if self.stopped else "waiting" if reason else "ready"
        identity = os.environ.get(IDENTITY_VARIABLE, "")
        return {"identity": identity, "state": state, "reason": reason, "fed": True}

    def inspect(
        self,
        name: str,
        model: Path,
        judge: Callable[[Provenance], Result],
        *,
        put_off_by: tuple[type[AoiError], ...] = (),
    ) -> BoardResult:
        """Stores and tells a result, or an `error`. Those in `put_off_by` are raised instead."""
        provenance, start = Provenance(new_scan_id(), recipe=str(model)), time.monotonic()
        try:
            result, fault = judge(provenance), Fault()
        except put_off_by:
            raise
        except AoiError as error:
            result, fault = Result.error(name, str(error)), self.report(error)
        provenance.seconds, self.last_fault = time.monotonic() - start, fault
        self._results.publish(message := self.keeper.store(result, provenance, fault))
        return message

    def _absent(self) -> str:
        return next((f"{name}: not active; see its log" for name in self._reports.inactive()), "")

    def _keep_working(self) -> None:
        wait_until(lambda: self.active, 5)
        while self.active and not self.stopping:
            try:
                with self.job():
                    self.work()
                self._failure = ""
            except Exception as error:
                self._failure = self.report(error).reason
                wait_until(lambda: self.stopping, 1)

    def _tell(self) -> None:
        self.keeper.look_again()
        self._reports.tell_supervisor()
        reason = self.trouble() or ("" if self.active else "starting")
        state = CellState(ready=not reason, needs_reset=bool(self.stopped), reason=reason)
        self._teller.tell(lambda: state)
