"""Action servers whose goals can be cancelled, and end with a fault or without."""

from collections.abc import Callable
from typing import Any

from aoi_interfaces.msg import Fault
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup

from aoi_core.errors import Cancelled
from aoi_core.ros.node import CellNode


class Goal:
    def __init__(self, node: CellNode[Any], handle: Any) -> None:
        self._node, self._handle = node, handle
        self.request = handle.request
        self.feedback: Callable[[Any], None] = handle.publish_feedback

    def check(self) -> None:
        """Raise if the work should not go on."""
        self._node.check_active()
        if self._handle.is_cancel_requested:
            raise Cancelled("cancelled on request")

    def finish(self, fault: Fault) -> None:
        if fault.code == Fault.NONE:
            self._handle.succeed()
        elif self._handle.is_cancel_requested:
            self._handle.canceled()
        else:
            self._handle.abort()


def serve_action(
    node: CellNode[Any], action: type, name: str, execute: Callable[[Goal], Any]
) -> None:
    """Every goal is accepted, because a rejection cannot carry its reason."""

    def on_goal(handle: Any) -> Any:
        with node.job():
            return execute(Goal(node, handle))

    ActionServer(
        node,
        action,
        name,
        on_goal,
        cancel_callback=lambda _: CancelResponse.ACCEPT,
        callback_group=ReentrantCallbackGroup(),
        result_timeout=60,
    )
