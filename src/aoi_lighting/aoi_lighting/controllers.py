"""The two light-controller protocols, and the three rings on top of either."""

import re
import threading
from functools import reduce
from operator import xor
from typing import Protocol

from aoi_core.clock import Deadline
from aoi_core.errors import DeviceFault
from aoi_core.images import LIGHTS, Light
from aoi_core.serial_link import SerialLink
from aoi_lighting.config import LightConfig

_REPLY_S = 1.5


class Controller(Protocol):
    def set_level(self, channel: int, percent: float) -> None: ...


def _ask(link: SerialLink, command: str, ends: bytes) -> str:
    # A late answer to an earlier command must not pass for this one's.
    link.discard_input()
    link.write(command.encode())
    deadline = Deadline(_REPLY_S)
    while (reply := link.poll(ends)) is None:
        if deadline.passed:
            raise link.fault(f"no answer to {command.strip()}; check the power and the protocol")
    return reply


class Gardasoft:
    BAUD = 115200

    def __init__(self, link: SerialLink, *, switched: bool) -> None:
        self._link, self._mode = link, "RW" if switched else "RS"

    def set_level(self, channel: int, percent: float) -> None:
        command = f"{self._mode}{channel},{percent:g}"
        error = re.search(r"Err\s*(\d+)", _ask(self._link, command + "\r", b">"))
        # Err 5 says that the value was adjusted; the flat field takes that into account.
        if error and int(error[1]) != 5:
            raise self._link.fault(f"{command} gave {error[0]}; check the channel and its rating")


def opt_frame(command: int, channel: int, value: int) -> str:
    body = f"${command}{channel}{value:03X}"
    return f"{body}{reduce(xor, body.encode()):02X}"


class Opt:
    BAUD = 9600
    _ON, _OFF, _SET = 1, 2, 3

    def __init__(self, link: SerialLink) -> None:
        self._link = link

    def set_level(self, channel: int, percent: float) -> None:
        level = round(percent * 255 / 100)
        for command in (self._SET, self._ON) if percent else (self._OFF,):
            frame = opt_frame(command, channel, level)
            if not _ask(self._link, frame, b"$&").endswith("$"):
                raise self._link.fault(f"{frame} was refused; check the channel")


class RingLight:
    """At most one ring is on. Safe to use from several threads."""

    def __init__(self, config: LightConfig) -> None:
        is_opt = config.protocol == "opt"
        self._link = SerialLink(
            "light",
            config.port,
            baud=Opt.BAUD if is_opt else Gardasoft.BAUD,
            connect_timeout_s=config.connect_timeout_s,
        )
        self._controller: Controller = (
            Opt(self._link) if is_opt else Gardasoft(self._link, switched=config.switched)
        )
        self._rings = dict(zip(LIGHTS, (config.red, config.green, config.blue), strict=True))
        self._lock = threading.Lock()
        self.maybe_on: set[Light] = set(LIGHTS)
        try:
            self.show(None)
        except DeviceFault:
            self._link.close()
            raise

    def show(self, light: Light | None) -> None:
        with self._lock:
            faults = []
            # One channel's fault must not leave the others burning.
            for other in sorted(self.maybe_on - {light}):
                try:
                    self._controller.set_level(self._rings[other].channel, 0)
                    self.maybe_on.remove(other)
                except DeviceFault as fault:
                    faults.append(fault)
            if faults:
                raise faults[0]
            if light:
                self.maybe_on.add(light)
                self._controller.set_level(self._rings[light].channel, self._rings[light].percent)

    def close(self) -> None:
        try:
            self.show(None)
        finally:
            self._link.close()
