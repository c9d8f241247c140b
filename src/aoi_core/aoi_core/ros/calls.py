"""Calls to other nodes. Every wait has a deadline, and none spins the executor."""

import threading
import time
from collections.abc import Callable, Collection
from typing import Any

from lifecycle_msgs.msg import State
from lifecycle_msgs.srv import GetState
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup

from aoi_core.clock import Deadline
from aoi_core.errors import NotReady, Overdue
from aoi_core.ros.messages import raise_fault

POLL_S = 0.02
DISCOVERY_S = 8
Check = Callable[[], None]
"""Called all through a wait; it ends the wait by raising."""


def carry_on() -> None:
    """The check that never interrupts."""


def wait_until(ready: Callable[[], object], timeout_s: float, check: Check = carry_on) -> bool:
    deadline = Deadline(timeout_s)
    while not ready():
        check()
        if deadline.passed:
            return False
        time.sleep(POLL_S)
    return True


def wait_for(future: Any, *, what: str, timeout_s: float, check: Check = carry_on) -> Any:
    done, deadline = threading.Event(), Deadline(timeout_s)
    future.add_done_callback(lambda _: done.set())
    while not (done.wait(POLL_S) or future.done()):
        check()
        if deadline.passed:
            raise Overdue(f"{what}: no answer within {timeout_s:g} s; check that it is running")
    return future.result()


def wait_for_listeners(
    node: Any, publisher: Any, names: Collection[str], check: Check = carry_on
) -> None:
    """A message is lost to a node that its publisher has not discovered yet.

    Each pair of nodes finds the other in its own time, so a third seeing both proves nothing.
    """

    def unheard() -> list[str]:
        known = node.get_subscriptions_info_by_topic(publisher.topic_name)
        here = {info.node_name for info in known if info.node_namespace == node.get_namespace()}
        return [name for name in names if name not in here]

    def all_listen() -> bool:
        return not unheard() and publisher.get_subscription_count() >= len(names)

    if not wait_until(all_listen, DISCOVERY_S, check):
        raise Overdue(
            f"{' and '.join(unheard() or names)}: not listening to {publisher.topic_name} within "
            f"{DISCOVERY_S:g} s; check that it is running"
        )


class Remote:
    """A service of another node. A fault in its reply is raised as that error."""

    def __init__(self, node: Any, service: type, name: str, *, owner: str) -> None:
        self._node = node
        self._client = node.create_client(
            service, name, callback_group=MutuallyExclusiveCallbackGroup()
        )
        self._request, self._owner = service.Request, owner  # type: ignore[attr-defined]

    def close(self) -> None:
        self._node.destroy_client(self._client)

    def is_ready(self) -> bool:
        return bool(self._client.service_is_ready())

    def __call__(self, *, timeout_s: float, check: Check = carry_on, **fields: Any) -> Any:
        if not wait_until(self._client.service_is_ready, timeout_s, check):
            raise Overdue(
                f"{self._owner}: not found within {timeout_s:g} s; check that it is running"
            )
        future = self._client.call_async(self._request(**fields))
        try:
            reply = wait_for(future, what=self._owner, timeout_s=timeout_s, check=check)
        except BaseException:
            self._client.remove_pending_request(future)
            raise
        if hasattr(reply, "fault"):
            raise_fault(reply.fault)
        return reply


class Peer:
    """Another lifecycle node."""

    def __init__(self, node: Any, name: str) -> None:
        self._name = name
        self._get_state = Remote(node, GetState, f"{name}/get_state", owner=name)

    def wait_until_active(self, timeout_s: float, check: Check) -> None:
        if not wait_until(lambda: self._is_active(check), timeout_s, check):
            raise NotReady(f"{self._name}: not active after {timeout_s:g} s; see its log")

    def _is_active(self, check: Check) -> bool:
        time.sleep(0.05)
        try:
            state = self._get_state(timeout_s=1, check=check).current_state
        except Overdue:
            return False
        return bool(state.id == State.PRIMARY_STATE_ACTIVE)
