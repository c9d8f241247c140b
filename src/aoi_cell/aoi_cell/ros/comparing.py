"""The Siamese service: the cell's own, and the workers that it shares with other cells."""

import array
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from aoi_interfaces.msg import WorkerState
from aoi_interfaces.srv import ComparePairs
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup

from aoi_core.errors import AoiError
from aoi_core.ros import qos
from aoi_core.ros.calls import POLL_S, Check, Remote
from aoi_core.threads import in_threads
from aoi_inference.sharing import SLOTS, Ask, Workers

MAX_AT_ONCE = 16
SHARED_MEMORY_MB = 32
"""For a node that compares: room for the largest request in each slot, with its network."""
Request = dict[str, Any]


class Comparers:
    """The cell's own service names the model, and does whatever no worker will."""

    def __init__(self, node: Any, pool: str | None) -> None:
        self._node, self._pool = node, pool
        self.own = Remote(node, ComparePairs, "siamese/compare", owner="siamese")
        # A service's queue drops what is more than ten deep.
        self._own_slots = threading.Semaphore(SLOTS)
        self._remotes = dict[str, Remote]()
        self.workers = Workers(node.get_logger().warning)
        if pool:
            group = MutuallyExclusiveCallbackGroup()
            node.create_subscription(
                WorkerState, f"/{pool}/state", self._hear, qos.BEATS, callback_group=group
            )

    def replies(
        self,
        requests: Sequence[Request],
        revision: str,
        network: bytes,
        *,
        timeout_s: float,
        check: Check,
    ) -> Iterator[Any]:
        """In the order of the requests. `network` is the file that they name, if they name one."""

        def ask(request: Request) -> Any:
            def asking(name: str) -> Ask:
                remote = partial(self._remotes[name], timeout_s=timeout_s)
                return lambda check: _reply(partial(remote, check=check), request, network)

            reply = request and self.workers.ask(revision, asking, check)
            if reply:
                return reply
            # Each holder has a deadline.
            while not self._own_slots.acquire(timeout=POLL_S):
                check()
            try:
                return _reply(partial(self.own, timeout_s=timeout_s, check=check), request, network)
            finally:
                self._own_slots.release()

        slots = min(SLOTS * len(self.workers.living(revision)), len(requests), MAX_AT_ONCE)
        return in_threads(ask, requests, slots) if slots > 1 else map(ask, requests)

    def details(self, revision: str | None) -> dict[str, object]:
        if not self._pool:
            return {}
        return {
            "workers": len(self.workers.living()),
            "workers_with_the_model": len(self.workers.living(revision)),
            "requests_to_workers": self.workers.answered,
            "requests_redone": self.workers.redone,
        }

    def _hear(self, state: WorkerState) -> None:
        if not state.service.startswith(f"/{self._pool}/"):
            return
        for name in self.workers.forget_the_gone():
            self._remotes.pop(name).close()
        if state.service not in self._remotes:
            remote = Remote(self._node, ComparePairs, state.service, owner="worker")
            self._remotes[state.service] = remote
        revision = state.model_revision if self._remotes[state.service].is_ready() else ""
        self.workers.heard(state.service, revision, state.load)


def _reply(service: Callable[..., Any], request: Request, network: bytes) -> Any:
    reply = service(**request)
    if not request:
        return reply
    if reply.needs_network:
        # With the crops, so that no other cell's network can push it out before they are compared.
        reply = service(**request, network=array.array("B", network))
    # A release that knows nothing of tuned networks or of the variation names no network.
    if not reply.network_sha256 or request["network_sha256"] not in ("", reply.network_sha256):
        raise AoiError(
            "siamese: it answered with another network; install the cell's release there"
        )
    if reply.log_odds.width != request["golden"].width - 2 * request["rim_px"]:
        raise AoiError("siamese: its answer has another size; install the cell's release there")
    return reply
