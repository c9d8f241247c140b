"""The conveyor node: polls the I/O module, and takes each board in, to the cell, and out."""

import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from aoi_interfaces.msg import Fault, LineState
from aoi_interfaces.srv import LineOrder

from aoi_core.clock import Deadline
from aoi_core.errors import BadInput, DeviceFault, NotReady
from aoi_core.ros.levels import Teller
from aoi_core.ros.node import CellNode, run
from aoi_line.config import ConveyorNodeConfig
from aoi_line.conveyor import Conveyor
from aoi_line.io_module import IoModule
from aoi_line.moves import Sense
from aoi_line.ros.cell_link import CellLink
from aoi_line.ros.handovers import OF_CONVEYOR, OF_HERMES, Exchange

POLL_S, REWRITE_S = 0.025, 0.2
HAZARD_S = 1
"""A hazard is told for at least this long, so that the cell cannot miss it."""


class ConveyorNode(CellNode[ConveyorNodeConfig]):
    _poller: threading.Thread | None = None

    def __init__(self) -> None:
        super().__init__("conveyor", ConveyorNodeConfig)
        self._conveyor = Conveyor(self.config, is_restart=self.is_restart)
        self._io, self._lock = IoModule.of_conveyor(self.config), threading.Lock()
        self._cell = CellLink(self, follows_review=self.config.line.on_fail == "hold")
        self._exchange = Exchange(self, own=OF_CONVEYOR, other=OF_HERMES)
        self._teller = Teller(self, LineState, "line/state")
        self._hazard, self._hazard_ends = "", Deadline(0)
        self._written: Mapping[str, bool] = {}
        self._rewrite, self._is_pressed, self._halting = Deadline(0), False, threading.Event()
        self.serve(LineOrder, "line/order", self._obey)

    def start(self) -> None:
        self._halting.clear()
        self._poller = threading.Thread(target=self._poll, daemon=True)
        self._poller.start()

    def make_safe(self) -> None:
        self._halting.set()
        if poller := self._poller:
            poller.join()
        self._poller = None

    def details(self) -> dict[str, object]:
        if self._poller and not self._poller.is_alive() and not self._halting.is_set():
            raise RuntimeError("the conveyor's thread has ended")
        return {"phase": self._conveyor.flow.drive.phase}

    def _obey(self, request: Any, reply: Any) -> None:
        flow = self._conveyor.flow
        with self._lock:
            if request.order in ("pause", "resume"):
                flow.paused = request.order == "pause"
            elif request.order != "release":
                raise BadInput("conveyor: the orders are release, pause and resume")
            elif refusal := flow.release():
                raise NotReady(f"conveyor: {refusal}")

    def _poll(self) -> None:
        try:
            while not self._halting.wait(POLL_S):
                try:
                    self._step()
                except DeviceFault as fault:
                    with self._lock:
                        self._conveyor.miss(str(fault), time.monotonic())
                    self._written = {}
                self._tell()
        finally:
            self._conveyor.flow.lose_sight("conveyor: it was shut down; reset to go on")
            with suppress(DeviceFault):
                self._io.write({"failed_board": True})
            self._io.close()
            self._tell()

    def _step(self) -> None:
        io, conveyor = self._io, self._conveyor
        # What the cell says now may be from before the inputs that follow, never after.
        cell, answer = self._cell.view, self._cell.answer
        inputs, width_mm = io.read(), io.width_mm()
        sense = Sense(time.monotonic(), inputs, width_mm, *self._exchange.heard, cell, answer)
        with self._lock:
            conveyor.step(sense)
        drive, outputs = conveyor.flow.drive, conveyor.outputs()
        if outputs != self._written or self._rewrite.passed:
            io.write(outputs)
            if drive.width_mm:
                io.set_width(drive.width_mm)
            self._written, self._rewrite = outputs, Deadline(REWRITE_S)
        conveyor.done(sense.now_s)
        # A button that is stuck or bridged never resets.
        was_pressed, self._is_pressed = self._is_pressed, inputs.get("reset_button", False)
        if was_pressed and not self._is_pressed:
            self._cell.reset()

    def _tell(self) -> None:
        flow = self._conveyor.flow
        drive, hazard = flow.drive, self._conveyor.hazard
        if hazard:
            self._hazard, self._hazard_ends = hazard, Deadline(HAZARD_S)
        state = LineState(
            phase=drive.phase,
            reason=hazard or drive.reason,
            hazard="" if self._hazard_ends.passed else self._hazard,
            paused=flow.paused,
            board=flow.board.name if flow.board else "",
            verdict=flow.verdict,
        )
        self._teller.tell(lambda: state)
        self._exchange.tell(lambda: (drive.inlet, drive.outlet))
        self._cell.follow(drive.order)
        if drive.phase != "stopped":
            self.last_fault = Fault()
        elif state.reason != self.last_fault.reason:
            self.report(NotReady(state.reason))


def main() -> None:
    run(ConveyorNode)


if __name__ == "__main__":
    main()
