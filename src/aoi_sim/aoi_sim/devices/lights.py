"""Emulated light controllers with four channels."""

import re
from functools import reduce
from operator import xor

CHANNELS = (1, 2, 3, 4)


class GardasoftEmulator:
    """A switched channel counts as lit, since it is only ever looked at during an exposure."""

    def __init__(self) -> None:
        self.percent = dict.fromkeys(CHANNELS, 0.0)
        self._received = b""

    def port_opened(self) -> None:
        self._received = b""

    def exchange(self, received: bytes) -> bytes:
        *lines, self._received = (self._received + received).split(b"\r")
        answers = (self._answer(line.decode("ascii", "replace").strip()) for line in lines)
        return "".join(f"{answer}\n\r>" for answer in answers).encode()

    def _answer(self, line: str) -> str:
        if line == "VR":
            return "RT420 (HW001) V001"
        if line == "GR":
            return ""
        command = re.fullmatch(r"(RS|RW|ST|TR)(\d+)(?:,(\d+\.?\d*))?", line)
        if not command:
            return "Err 2"
        name, channel, value = command[1], int(command[2]), command[3]
        if (value is None) == name.startswith("R"):
            return "Err 4"
        if channel not in CHANNELS:
            return "Err 1"
        if value is None:
            return f"CH {channel}, SE {self.percent[channel]:g}" if name == "ST" else ""
        self.percent[channel] = min(float(value), 100)
        return "Err 5" if float(value) > 100 else ""


class OptEmulator:
    def __init__(self) -> None:
        self._levels = dict.fromkeys(CHANNELS, 0)
        self._on = dict.fromkeys(CHANNELS, False)
        self._received = b""

    @property
    def percent(self) -> dict[int, float]:
        return {c: self._on[c] * self._levels[c] * 100 / 255 for c in CHANNELS}

    def port_opened(self) -> None:
        self._received = b""

    def exchange(self, received: bytes) -> bytes:
        self._received += received
        reply = b""
        while len(self._received) >= 8:
            reply += self._answer(self._received[:8])
            self._received = self._received[8:]
        return reply

    def _answer(self, frame: bytes) -> bytes:
        fields = re.fullmatch(rb"\$([1-4])([1-4])(0[0-9A-F]{2})([0-9A-F]{2})", frame)
        if not fields or int(fields[4], 16) != reduce(xor, frame[:6]):
            return b"&"
        command, channel = int(fields[1]), int(fields[2])
        if command == 4:
            body = b"$4%d%03X" % (channel, self._levels[channel])
            return body + b"%02X" % reduce(xor, body)
        if command == 3:
            self._levels[channel] = int(fields[3], 16)
        else:
            self._on[channel] = command == 1
        return b"$"
