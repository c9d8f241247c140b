"""The cell's side of a scan: orders it, takes its windows, and acknowledges them."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from aoi_interfaces.action import Scan
from aoi_interfaces.msg import ScanPlan, WindowAck
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup

from aoi_cell.config import CellConfig
from aoi_core.calibration import Calibration
from aoi_core.errors import AoiError, Overdue
from aoi_core.geometry import Array
from aoi_core.ros import qos
from aoi_core.ros.actions import LockedActionClient
from aoi_core.ros.calls import Check, wait_for, wait_for_listeners, wait_until
from aoi_core.ros.messages import calibration_message, window_message
from aoi_core.ros.scan_feed import ScanFeed
from aoi_core.scan import Window
from aoi_stage.planning import commands_mm

_CANCEL_S = 4.0


def new_scan_id() -> str:
    return uuid.uuid4().hex


def make_plan(
    windows: Sequence[Window], calibration: Calibration | None, **fields: Any
) -> ScanPlan:
    plan = ScanPlan(**({"scan_id": new_scan_id()} | fields))
    commands = commands_mm(windows, calibration.backlash_mm if calibration else 0)
    plan.windows = list(map(window_message, windows, commands))
    if calibration:
        plan.calibration = calibration_message(calibration)
        plan.exposure_us = plan.calibration.exposure_us
    return plan


class Scanner:
    def __init__(self, node: Any, config: CellConfig) -> None:
        self._node, self._config = node, config
        self._feed = ScanFeed(node)
        self._acks = node.create_publisher(WindowAck, "window/ack", qos.EVENTS)
        self._sequencer = LockedActionClient(
            node, Scan, "sequencer/scan", callback_group=MutuallyExclusiveCallbackGroup()
        )

    def scan(
        self, plan: ScanPlan, on_window: Callable[[int, Array], object], check: Check
    ) -> dict[str, float]:
        """Hand every window to `on_window`, or raise. Returns the sequencer's timings."""
        timeout_s = self._config.service_timeout_s
        if not wait_until(self._sequencer.server_is_ready, timeout_s, check):
            raise Overdue("sequencer: not found; check that it is running")
        wait_for_listeners(self._node, self._acks, ["sequencer"], check)
        sent = self._sequencer.send_goal_async(Scan.Goal(plan=plan))
        try:
            goal = wait_for(sent, what="sequencer", timeout_s=timeout_s)
        except Overdue:
            sent.add_done_callback(lambda late: late.result().cancel_goal_async())
            raise
        try:
            windows = self._feed.windows(plan, timeout_s=self._config.window_timeout_s, check=check)
            for index, image in windows:
                on_window(index, image)
                self._acks.publish(WindowAck(scan_id=plan.scan_id, window=index, node="cell"))
        except Exception:
            # The verdict waits until the stage has stopped and the lights are off.
            self._feed.drop(plan.scan_id)
            goal.cancel_goal_async()
            with suppress(AoiError):
                wait_for(goal.get_result_async(), what="sequencer", timeout_s=_CANCEL_S)
            raise
        return self._feed.timings(plan.scan_id)

    def pictures(self, plan: ScanPlan, check: Check) -> list[Array]:
        """The windows of a short scan, in the plan's order."""
        pictures: dict[int, Array] = {}
        self.scan(plan, pictures.__setitem__, check)
        return [pictures[index] for index in sorted(pictures)]
