"""The station's line to a cell. It subscribes to nothing, so it can hold nothing up."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from aoi_interfaces.srv import Ask, Command

from aoi_core.desk.request import MAX_REQUEST_BYTES, Reply, Request
from aoi_core.errors import BadInput, Cancelled
from aoi_core.ros.calls import Remote
from aoi_core.ros.session import spinning_node

STOP_S = 5


class RosLink:
    def __init__(self, node: Any) -> None:
        self.name, self.is_closed = str(node.get_namespace()), False
        self._ask = Remote(node, Ask, "desk/ask", owner=f"the cell in {self.name}")
        self._stop = Remote(node, Command, "stop", owner=f"the cell in {self.name}")

    def ask(self, request: Request[Reply], token: str = "") -> Reply:
        if len(body := request.model_dump_json()) > MAX_REQUEST_BYTES:
            raise BadInput(f"that is over the limit of {MAX_REQUEST_BYTES // 10**6} MB")
        fields = {"kind": type(request).__name__, "body": body, "token": token}
        reply = self._ask(timeout_s=request.timeout_s, check=self._check, **fields)
        return request.reply_type().model_validate_json(reply.body)

    def stop(self) -> None:
        """Straight to the cell, whatever the desk is doing."""
        self._stop(timeout_s=STOP_S, check=self._check)

    def close(self) -> None:
        """Ends the waits for replies."""
        self.is_closed = True

    def _check(self) -> None:
        if self.is_closed:
            raise Cancelled("the station is closing")


@contextmanager
def link_to(namespace: str, domain_id: int | None = None) -> Iterator[RosLink]:
    with spinning_node("station", namespace, domain_id) as node:
        yield RosLink(node)
