"""Actions whose goals can be cancelled, and end with a fault or without."""

import threading
from collections.abc import Callable
from typing import Any

from aoi_interfaces.msg import Fault
from rclpy.action import ActionClient, ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup

from aoi_core.background import in_background
from aoi_core.errors import AoiError, Cancelled, Overdue
from aoi_core.ros.calls import DISCOVERY_S, Check, wait_for, wait_until
from aoi_core.ros.node import CellNode

RESET_S, BOARD_S = 300, 3600
"""How long a client waits for a cell that is alive."""


class LockedActionClient(ActionClient):
    """rclpy sends a request before it notes it, and drops a reply that comes in between."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._sending = threading.RLock()
        super().__init__(*arguments, **options)

    def send_goal_async(self, *arguments: Any, **options: Any) -> Any:
        with self._sending:
            return super().send_goal_async(*arguments, **options)

    def _cancel_goal_async(self, goal_handle: Any) -> Any:
        with self._sending:
            return super()._cancel_goal_async(goal_handle)

    def _get_result_async(self, goal_handle: Any) -> Any:
        with self._sending:
            return super()._get_result_async(goal_handle)

    def take_data(self) -> Any:
        with self._sending:
            return super().take_data()


def carry_out(
    client: Any,
    goal: Any,
    *,
    timeout_s: float,
    check: Check,
    on_feedback: Callable[[Any], object] | None = None,
    on_accepted: Callable[[Any], object] = lambda _: None,
) -> Any:
    """The result of a goal of the cell's. If `check` ends the wait, the goal is cancelled."""
    if not wait_until(client.server_is_ready, DISCOVERY_S, check):
        raise Overdue("cell: not found; check that it is running")
    sent = client.send_goal_async(goal, on_feedback and (lambda each: on_feedback(each.feedback)))
    try:
        accepted = wait_for(sent, what="cell", timeout_s=DISCOVERY_S + 2, check=check)
        on_accepted(accepted)
        ended = accepted.get_result_async()
        return wait_for(ended, what="cell", timeout_s=timeout_s, check=check).result
    except AoiError:
        sent.add_done_callback(lambda late: late.result().cancel_goal_async())
        raise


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


def serve_learning(
    node: CellNode[Any],
    action: Any,
    work_for: Callable[[Any], Callable[..., dict[str, Any]]],
    timeout_s: float,
) -> None:
    """`NODE/learn`. The work for a goal runs in the background, and gives the result's fields."""

    def execute(goal: Goal) -> Any:
        fields: dict[str, Any] = {}

        def progress(phase: str, done: float) -> None:
            goal.feedback(action.Feedback(phase=phase, done=float(done)))

        def work() -> None:
            goal.check()
            job = work_for(goal.request)
            fields.update(
                in_background(job, progress=progress, check=goal.check, timeout_s=timeout_s)
            )

        goal.finish(fault := node.attempt(work))
        return action.Result(fault=fault, **fields)

    serve_action(node, action, f"{node.get_name()}/learn", execute)
