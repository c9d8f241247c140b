"""The line's side of the cell: its state, and the one order that stands."""

import threading
from contextlib import suppress
from dataclasses import replace
from typing import Any

from aoi_interfaces.action import InspectBoard
from aoi_interfaces.msg import CellState, Fault
from aoi_interfaces.srv import Command, ReadRecords
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup

from aoi_core.clock import Deadline
from aoi_core.errors import AoiError, Cancelled, Overdue
from aoi_core.ros.actions import BOARD_S, RESET_S, LockedActionClient, carry_out
from aoi_core.ros.calls import Check, Remote, wait_until
from aoi_core.ros.levels import Level
from aoi_core.ros.node import CellNode
from aoi_line.orders import Answer, CellView, Order

IDLE_S = 6
_OF_THE_BOARD = (Fault.NONE, Fault.BAD_INPUT, Fault.NOT_INSPECTABLE)


class CellLink:
    def __init__(self, node: CellNode[Any], *, follows_review: bool) -> None:
        self._node, self._follows_review = node, follows_review
        self._state = Level(node, CellState, "state")
        self._inspect = LockedActionClient(
            node, InspectBoard, "inspect_board", callback_group=MutuallyExclusiveCallbackGroup()
        )
        self._read = Remote(node, ReadRecords, "read_records", owner="cell")
        self._reset = Remote(node, Command, "reset", owner="cell")
        self._resetting = threading.Lock()
        self._order: Order | None = None
        self.answer: Answer | None = None
        self._answering = threading.Lock()

    @property
    def view(self) -> CellView:
        if not (state := self._state.now):
            return CellView()
        return CellView(state.ready, state.needs_reset, state.reason, state.reset_id, state.stop_id)

    def follow(self, order: Order | None) -> None:
        """A new order, or none, calls the last one off."""
        if order is not self._order:
            with self._answering:
                self._order, self.answer = order, None
            if order:
                threading.Thread(target=self._pursue, args=(order,), daemon=True).start()

    def reset(self) -> None:
        """Returns at once. Whatever stands in its way shows in the cell's state."""

        def work() -> None:
            with suppress(AoiError):
                self._reset(timeout_s=RESET_S, check=self._while_cell_works(None))
            self._resetting.release()

        if self._resetting.acquire(blocking=False):
            threading.Thread(target=work, daemon=True).start()

    def _pursue(self, order: Order) -> None:
        with self._node.job():
            try:
                answer = self._ask(order)
            except Exception as error:
                answer = Answer(order.key, reason=str(error))
            self._give(order, answer)
            if self._follows_review and answer.verdict == "fail":
                with suppress(Cancelled):
                    self._await_review(order, answer)

    def _give(self, order: Order, answer: Answer) -> None:
        with self._answering:
            if self._order is order:
                self.answer = answer

    def _ask(self, order: Order) -> Answer:
        board = order.board
        goal = InspectBoard.Goal(
            board=board.name,
            recipe=order.recipe,
            skip=board.skipped,
            line_id=board.board_id,
            barcodes=board.barcodes,
            unit_barcodes=board.unit_barcodes,
            refusal=order.refusal,
        )
        check = self._while_cell_works(order)
        reply = carry_out(self._inspect, goal, timeout_s=BOARD_S, check=check)
        result = reply.result
        return Answer(
            order.key,
            result.verdict if result.verdict in ("pass", "fail") else "error",
            result.fault.reason,
            is_final=bool(result.verdict) and result.fault.code in _OF_THE_BOARD,
            scan_id=result.scan_id,
            sub_boards=tuple(result.sub_boards),
            serials=tuple(result.serials),
            unit_serials=tuple(reply.unit_serials),
            defects=len(result.defects),
        )

    def _await_review(self, order: Order, answer: Answer) -> None:
        """For as long as the board is held, since a decision can be undone."""
        while True:
            wait_until(lambda: False, 0.5, lambda: self._check_stands(order))
            with suppress(AoiError):
                records = self._read(reviewed=[answer.scan_id], timeout_s=2).records
                decided = {each for record in records for each in record.decisions}
                review = "cleared" if decided == {"cleared"} else "confirmed" if decided else ""
                self._give(order, replace(answer, review=review))

    def _check_stands(self, order: Order | None) -> None:
        self._node.check_running()
        if order and self._order is not order:
            raise Cancelled("called off")

    def _while_cell_works(self, order: Order | None) -> Check:
        """A cell that was started again knows nothing of what the last one was asked."""
        idle = Deadline(IDLE_S)

        def check() -> None:
            nonlocal idle
            self._check_stands(order)
            if (state := self._state.now) and state.busy:
                idle = Deadline(IDLE_S)
            elif idle.passed:
                raise Overdue("cell: it went away before it answered; see its log")

        return check
