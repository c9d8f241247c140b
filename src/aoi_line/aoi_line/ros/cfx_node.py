"""The node that tells the MES of the cell's results and state."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any

from aoi_interfaces.msg import BoardRecord, BoardResult, CellState, Fault, LineState
from aoi_interfaces.srv import ReadRecords
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup

from aoi_core.clock import Deadline
from aoi_core.errors import AoiError, NotReady, Overdue
from aoi_core.ros import qos
from aoi_core.ros.calls import Remote
from aoi_core.ros.messages import fault_from
from aoi_core.ros.node import CellNode, run
from aoi_line.cfx import states
from aoi_line.cfx.boards import Call, InspectedBoard
from aoi_line.cfx.config import CfxConfig
from aoi_line.cfx.outbox import Outbox
from aoi_line.cfx.sender import Sender

_READ_TIMEOUT_S = 5


class CfxNode(CellNode[CfxConfig]):
    _outbox: Outbox | None = None
    _sender: Sender | None = None

    def __init__(self) -> None:
        super().__init__("cfx", CfxConfig)
        self._station, self._telling = states.Station(time.monotonic()), threading.Lock()
        self._starting_up = Deadline(states.START_UP_S)
        self._troubles: dict[str, Exception | None] = {"records": None, "state": None}
        self._read_records = Remote(self, ReadRecords, "read_records", owner="cell")
        pulling, watching = MutuallyExclusiveCallbackGroup(), MutuallyExclusiveCallbackGroup()
        self.create_timer(1.0, self._pull, pulling)
        self.create_subscription(
            BoardResult, "result", lambda _: self._pull(), qos.EVENTS, callback_group=pulling
        )
        self.create_timer(1.0, self._watch, watching)
        self.create_subscription(
            CellState, "state", self._on_cell, qos.LATCHED, callback_group=watching
        )
        self.create_subscription(
            LineState, "line/state", self._on_line, qos.LATCHED, callback_group=watching
        )

    def open(self) -> None:
        self._outbox = Outbox(Path(self.config.outbox), handle=self.config.handle)

    def start(self) -> None:
        assert self._outbox, "it is configured first"
        self._sender = Sender(self.config, self._outbox)

    def make_safe(self) -> None:
        sender, self._sender = self._sender, None
        if sender and self._outbox:
            try:
                with self._telling:
                    self._outbox.set_state(states.State(states.OFF))
            finally:
                sender.stop()

    def close(self) -> None:
        outbox, self._outbox = self._outbox, None
        if outbox:
            outbox.close()

    def details(self) -> dict[str, object]:
        outbox, sender, waiting = self._outbox, self._sender, None
        with suppress(AoiError):
            waiting = outbox.waiting() if outbox else None
        return {"connected": bool(sender and sender.connected), "waiting": waiting}

    def _on_cell(self, said: CellState) -> None:
        state = states.of_cell(ready=said.ready, busy=said.busy, reason=said.reason)
        self._station.hear("cell", state, time.monotonic())
        self._watch()

    def _on_line(self, said: LineState) -> None:
        state = states.of_line(
            phase=said.phase, paused=said.paused, hazard=said.hazard, reason=said.reason
        )
        self._station.hear("line", state, time.monotonic())
        self._watch()

    def _watch(self) -> None:
        state = self._station.state(time.monotonic())
        with self._telling:
            self._try("state", lambda outbox: outbox.set_state(state))
            self._show_trouble()

    def _pull(self) -> None:
        self._try("records", self._take_in_records)

    def _take_in_records(self, outbox: Outbox) -> None:
        while True:
            after, since_s = outbox.cursor()
            if not (boards := self._read(after=after, since_s=since_s)):
                break
            outbox.add_boards(boards)
        if (awaited := outbox.awaited()) and (boards := self._read(reviewed=awaited)):
            outbox.add_reviews(boards)

    def _read(self, **request: Any) -> list[InspectedBoard]:
        self.check_active()
        try:
            reply = self._read_records(
                timeout_s=_READ_TIMEOUT_S, check=self.check_active, **request
            )
        except (NotReady, Overdue):
            if self._starting_up.passed:
                raise
            return []
        return [board_from(record) for record in reply.records]

    def _try(self, name: str, work: Callable[[Outbox], None]) -> None:
        """Unlike `attempt`, it neither logs at every try nor wipes out another job's fault."""
        if self.active and (outbox := self._outbox):
            try:
                with self.job():
                    work(outbox)
            except Exception as error:
                self._troubles[name] = error if self.active else None
            else:
                self._troubles[name] = None

    def _show_trouble(self) -> None:
        if self.active and (sender := self._sender):
            trouble = next(filter(None, (*self._troubles.values(), sender.trouble)), None)
            if trouble is None:
                self.last_fault = Fault()
            elif fault_from(trouble) != self.last_fault:
                self.report(trouble)


def board_from(record: BoardRecord) -> InspectedBoard:
    result = record.result
    places = [tuple(position.board_mm.tolist()) for position in record.positions]
    calls = (
        Call(defect.defect_class, defect.score, defect.part, place or (), decision or "")
        for defect, place, decision in zip_longest(result.defects, places, record.decisions)
    )
    return InspectedBoard(
        scan_id=result.scan_id,
        name=result.board,
        verdict=result.verdict,
        began_s=record.began_s,
        ended_s=record.ended_s,
        reason=result.fault.reason,
        is_cancelled=result.fault.code == Fault.CANCELLED,
        line_id=record.line_id,
        product=record.product,
        recipe_revision=result.recipe_revision,
        serials=tuple(result.serials),
        unit_serials=tuple(record.unit_serials),
        sub_boards=tuple(result.sub_boards),
        calls=tuple(calls),
    )


def main() -> None:
    run(CfxNode)


if __name__ == "__main__":
    main()
