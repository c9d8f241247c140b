"""Joins a window's three frames, and says which never came."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import cv2

from aoi_core.clock import Deadline
from aoi_core.errors import AoiError, BadInput, Overdue
from aoi_core.geometry import Array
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
        self._coarse_gain: Array | None = None
        self._gain: Array | None = None
        self._opened = False

    def open(self, flat_gain: Array | None) -> None:
        """Nothing is composed until the scan's flat field, or its lack of one, is known."""
        self._opened, self._coarse_gain = True, flat_gain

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
        image = cv2.merge(frames)
        if self._coarse_gain is None:
            return image
        if self._gain is None or self._gain.shape != image.shape:
            self._gain = cv2.resize(self._coarse_gain, frames[0].shape[::-1])
        return cv2.multiply(image, self._gain, dtype=cv2.CV_8U)
