"""The desk's orders to the cell. They are the desk's own, so they outlive a station."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from aoi_interfaces import srv
from aoi_interfaces.action import InspectBoard, Photograph
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup

from aoi_core.background import Progress
from aoi_core.desk.live import DirectLine, Jog, Jogged, SaveBlackBox, SavedBag
from aoi_core.errors import AoiError, NotReady, Overdue
from aoi_core.ros.actions import BOARD_S, RESET_S, LockedActionClient, carry_out
from aoi_core.ros.calls import DISCOVERY_S, Remote, wait_until
from aoi_core.ros.messages import raise_fault


class Orders:
    def __init__(self, node: Any, progress: Progress) -> None:
        self._check, self._progress = node.check_running, progress
        self._inspect, self._photograph = (
            LockedActionClient(node, kind, name, callback_group=MutuallyExclusiveCallbackGroup())
            for kind, name in ((InspectBoard, "inspect_board"), (Photograph, "photograph"))
        )
        self._reset = Remote(node, srv.Command, "reset", owner="cell")
        self._jog = Remote(node, srv.Jog, "jog", owner="cell")
        self._save = Remote(node, srv.SaveBag, "recorder/save", owner="recorder")
        self._line = Remote(node, srv.LineOrder, "line/order", owner="conveyor")
        self._busy = threading.Lock()
        self.trouble = ""

    def start(self, board: str, recipe: Path) -> None:
        goal = InspectBoard.Goal(board=board, recipe=str(recipe))
        self._in_a_thread(lambda: self._carry_out(self._inspect, goal, lambda _: None))

    def recover(self) -> None:
        self._in_a_thread(lambda: self._reset(timeout_s=RESET_S, check=self._check))

    def direct_line(self, request: DirectLine) -> None:
        self._line(order=request.order, timeout_s=request.timeout_s, check=self._check)

    def jog(self, order: Jog) -> Jogged:
        fields = {"start": order.start, "step_mm": np.array(order.step_mm), "light": order.light}
        reply = self._jog(timeout_s=order.timeout_s, check=self._check, **fields)
        return Jogged(position_mm=reply.position_mm.tolist(), jpeg=bytes(reply.picture.data))

    def save(self, order: SaveBlackBox) -> SavedBag:
        return SavedBag(path=self._save(timeout_s=order.timeout_s, check=self._check).path)

    def photograph(self, recipe: str, size_mm: Sequence[float]) -> tuple[Path, float]:
        def progress(step: Any) -> None:
            self._progress(step.phase.capitalize(), step.done / max(step.total, 1))

        goal = Photograph.Goal(recipe=recipe, size_mm=np.array(size_mm, float))
        reply = self._carry_out(self._photograph, goal, progress)
        raise_fault(reply.fault)
        return Path(reply.path), reply.um_per_px

    def _in_a_thread(self, work: Callable[[], object]) -> None:
        def run() -> None:
            try:
                work()
            except AoiError as error:
                self.trouble = str(error)
            finally:
                self._busy.release()

        if not self._busy.acquire(timeout=0.5):
            raise NotReady("the cell is busy; wait, or stop it")
        self.trouble = ""
        threading.Thread(target=run, daemon=True).start()

    def _carry_out(self, action: Any, goal: Any, on_feedback: Callable[[Any], object]) -> Any:
        def check() -> None:
            self._check()
            if not wait_until(action.server_is_ready, DISCOVERY_S, self._check):
                raise Overdue("cell: not found; check that it is running")

        return carry_out(action, goal, timeout_s=BOARD_S, check=check, on_feedback=on_feedback)
