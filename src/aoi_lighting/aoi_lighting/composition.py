"""Joins a window's three frames, and says which never came."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import cv2

from aoi_core.calibration import Corrector
from aoi_core.clock import Deadline
from aoi_core.errors import AoiError, BadInput, Overdue
from aoi_core.geometry import Array, Box
from aoi_core.images import LIGHTS


@dataclass
class _Pending:
    deadline: Deadline
    frames: dict[str, Array] = field(default_factory=dict)


class ScanComposer:
    """Composes the windows of one scan from frames that come in any order, or twice."""

    def __init__(self, *, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._pending: dict[int, _Pending] = {}
        self._due = 0
        self._corrector: Corrector | None = None
        self._opened = False

    def open(self, corrector: Corrector | None) -> None:
        """Nothing is composed until the scan's calibration, or its lack of one, is known."""
        self._opened, self._corrector = True, corrector

    def expect(self, count: int) -> None:
        """Start the clock on the first `count` windows: they have been shot."""
        for window in range(self._due, count):
            self._pending[window] = _Pending(Deadline(self._timeout_s))
        self._due = max(self._due, count)

    def add(self, window: int, light: str, frame: Array) -> None:
        self.expect(window + 1)
        if window in self._pending and light in LIGHTS:
            self._pending[window].frames.setdefault(light, frame)

    def finished(self) -> Iterator[tuple[int, Array | AoiError]]:
        """Each window once: its picture when complete, or an error when overdue."""
        for window, pending in list(self._pending.items()):
            missing = [f"{light} frame" for light in LIGHTS if light not in pending.frames]
            if not self._opened:
                missing.append("scan plan")
            if not missing:
                del self._pending[window]
                yield window, self._compose(window, [pending.frames[light] for light in LIGHTS])
            elif pending.deadline.passed:
                del self._pending[window]
                lost = f"the {' and '.join(missing)} of window {window + 1}"
                yield window, Overdue(f"composer: {lost} never arrived; check the camera's link")

    def _compose(self, window: int, frames: list[Array]) -> Array | AoiError:
        if any(f.shape != frames[0].shape[:2] or f.dtype != "uint8" for f in frames):
            return BadInput(f"composer: window {window + 1} needs three mono8 frames of one size")
        if not self._corrector:
            return cv2.merge(frames)
        if Box.of(frames[0]) != self._corrector.sensor:
            return BadInput("composer: the frames are not of the calibrated size; calibrate again")
        return self._corrector.window(frames)
