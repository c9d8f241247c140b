"""Drives an XY stage through a GRBL 1.1 controller."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from aoi_core.clock import Deadline
from aoi_core.errors import BadInput, Cancelled, DeviceFault, NotReady
from aoi_core.serial_link import SerialLink
from aoi_stage.config import StageConfig

Position = tuple[float, float]

ARRIVAL_TOLERANCE_MM = 0.1
_SOFT_RESET, _HOLD, _QUERY = b"\x18", b"!", b"?"
_REPLY_S = 2.0
_CAUSES = {
    "ALARM:1": "a limit switch tripped (ALARM:1); clear the axis and reset the cell",
    "ALARM:2": "the move is past GRBL's soft limits (ALARM:2); match the travel to $130 and $131",
    "ALARM:3": "it was reset while moving (ALARM:3); reset the cell",
    "ALARM:7": "the door opened during homing (ALARM:7); close it and reset the cell",
    "ALARM:8": "homing failed (ALARM:8); check the limit switches and the pull-off ($27)",
    "ALARM:9": "homing found no switch (ALARM:9); check the limit switches",
    "error:5": "homing is turned off (error:5); set $22=1",
    "error:9": "it is locked by an alarm (error:9); reset the cell",
}


@dataclass(frozen=True)
class Status:
    state: str
    machine_mm: Position | None
    """None while the controller reports work coordinates and has not yet told their offset."""
    work_offset_mm: Position | None


def parse_status(line: str, work_offset_mm: Position | None = None) -> Status:
    """Read a line such as `<Idle|MPos:1,2,0|FS:0,0>`; raise `ValueError` if it is garbled."""
    if not (line.startswith("<") and line.endswith(">")):
        raise ValueError(line)
    state, *rest = line[1:-1].split("|")
    fields = {name: values for name, _, values in (field.partition(":") for field in rest)}

    def point(name: str) -> Position:
        x, y = (float(value) for value in fields.get(name, "").split(",")[:2])
        if not math.isfinite(x + y):
            raise ValueError(line)
        return x, y

    offset = point("WCO") if "WCO" in fields else work_offset_mm
    if "MPos" in fields:
        return Status(state, point("MPos"), offset)
    x, y = point("WPos")
    return Status(state, offset and (x + offset[0], y + offset[1]), offset)


class GrblStage:
    """After any fault the position counts as unknown, and only `home` moves the stage."""

    def __init__(self, config: StageConfig) -> None:
        self._config = config
        self._link = SerialLink(
            "stage", config.port, baud=config.baud, connect_timeout_s=config.connect_timeout_s
        )
        self._busy, self._stop = threading.Lock(), threading.Event()
        self._work_offset_mm: Position | None = None
        self.homed = False
        try:
            self._restart(config.connect_timeout_s)
            if "$13=1" in self._command("$$", _REPLY_S):
                raise self._link.fault("it reports inches; set $13=0")
        except DeviceFault:
            self._link.close()
            raise

    def home(self) -> None:
        with self._moving():
            self.homed = False
            self._restart(_REPLY_S)
            # GRBL answers no status query while it homes.
            self._command("$H", self._config.homing_timeout_s)
            self.homed = True

    def move_to(self, x_mm: float, y_mm: float) -> Position:
        """Move, wait until the stage is still, and return where the controller says it is."""
        config = self._config
        for axis, value, (low, high) in zip(
            "XY", (x_mm, y_mm), (config.x_travel_mm, config.y_travel_mm), strict=True
        ):
            if not low <= value <= high:
                raise BadInput(
                    f"stage: {axis} = {value:.2f} mm is outside its travel, {low:g} to {high:g} "
                    "mm; check the board's size and cell.board_origin_mm"
                )
        with self._moving():
            if not self.homed:
                raise NotReady("stage: not homed; reset the cell")
            feed = config.speed_mm_s * 60
            self._command(f"G21G90G53G1X{x_mm:.4f}Y{y_mm:.4f}F{feed:.1f}", _REPLY_S)
            # A move's `ok` only means queued; a dwell's comes when motion has ended.
            self._command("G4P0.01", config.move_timeout_s, watch=True)
            status, deadline = self._status(), Deadline(_REPLY_S)
            # The answer to a query sent during the move may still be on its way.
            while status.state == "Run" and not deadline.passed:
                status = self._status()
            position = status.machine_mm
            if position is None or math.dist(position, (x_mm, y_mm)) > ARRIVAL_TOLERANCE_MM:
                raise self._link.fault(f"sent to {x_mm:.3f}, {y_mm:.3f} but reports {position}")
            time.sleep(config.settle_s)
            return position

    def stop(self) -> None:
        """From any thread: bring a move or homing to a halt, and wait for that."""
        self._stop.set()
        # A move that was ordered just before may not have begun yet.
        time.sleep(0.1)
        with self._busy:
            self._stop.clear()

    def close(self) -> None:
        self.stop()
        self._link.close()

    @contextmanager
    def _moving(self) -> Iterator[None]:
        with self._busy:
            try:
                yield
            except (Cancelled, DeviceFault) as error:
                was_homed, self.homed = self.homed, False
                with suppress(DeviceFault):
                    kept_position = self._halt(hold_first=was_homed)
                    self.homed = kept_position and isinstance(error, Cancelled)
                raise

    def _halt(self, *, hold_first: bool) -> bool:
        """Stop and empty the queue. A reset keeps the position only once the stage is still."""
        still, deadline = False, Deadline(_REPLY_S)
        if hold_first:
            self._link.write(_HOLD)
            with suppress(DeviceFault):
                while (state := self._status().state) in ("Run", "Hold:1") and not deadline.passed:
                    time.sleep(0.01)
                still = state in ("Hold:0", "Idle")
        self._restart(_REPLY_S)
        return still and self._status().state == "Idle"

    def _restart(self, timeout_s: float) -> None:
        """Soft-reset, skipping stale replies. An Arduino is deaf while it boots, so repeat."""
        deadline = Deadline(timeout_s)
        while not deadline.passed:
            self._link.discard_input()
            self._link.write(_SOFT_RESET)
            attempt = Deadline(1.0)
            while not attempt.passed:
                if (self._link.poll(b"\n") or "").startswith("Grbl"):
                    # Booting and our reset may each bring a greeting.
                    time.sleep(0.1)
                    self._link.discard_input()
                    return
        raise self._link.fault("no GRBL greeting; check the port, the baud rate and the power")

    def _command(self, command: str, timeout_s: float, *, watch: bool = False) -> list[str]:
        """Send a line and return what precedes its `ok`. `watch` looks out for an open door."""
        self._link.write(command.encode() + b"\n")
        deadline, next_query, lines = Deadline(timeout_s), Deadline(0.1), list[str]()
        while (line := self._next_line()) != "ok":
            if self._stop.is_set():
                raise Cancelled("stage: stopped on request")
            if deadline.passed:
                raise self._link.fault(f"no answer to {command} within {timeout_s:g} s")
            if line.startswith(("<Door", "<Hold")):
                raise self._link.fault(
                    "a door or feed hold stopped it; clear that and reset the cell"
                )
            if watch and next_query.passed:
                self._link.write(_QUERY)
                next_query = Deadline(0.1)
            lines += [line] if line else []
        return lines

    def _status(self) -> Status:
        self._link.write(_QUERY)
        deadline = Deadline(_REPLY_S)
        while not (line := self._next_line()).startswith("<"):
            if deadline.passed:
                raise self._link.fault("no answer to a status query")
        return self._parse(line)

    def _next_line(self) -> str:
        line = self._link.poll(b"\n") or ""
        if line.startswith(("ALARM:", "error:")):
            raise self._link.fault(_CAUSES.get(line, f"GRBL reported {line}; reset the cell"))
        if line.startswith("Grbl"):
            raise self._link.fault("the controller restarted; check its power and reset the cell")
        if line.startswith("<"):
            self._work_offset_mm = self._parse(line).work_offset_mm
        return line

    def _parse(self, line: str) -> Status:
        try:
            return parse_status(line, self._work_offset_mm)
        except ValueError:
            raise self._link.fault(f"garbled status {line!r}; check the cable") from None
