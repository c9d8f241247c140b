"""The values that describe a scan: the optics it was shot with, and its windows."""

import hashlib
from dataclasses import dataclass

from aoi_core.geometry import Array, Box, Transform, scale_of


@dataclass(frozen=True)
class Calibration:
    frame: Box
    image_from_stage: Transform
    """How far the field moves over the scene, in pixels, for a stage move in millimetres."""
    flat_gain: Array
    """Coarse; stretched over a window, it multiplies red, green and blue."""

    @property
    def mm_per_px(self) -> float:
        return 1 / scale_of(self.image_from_stage)

    @property
    def revision(self) -> str:
        content = self.image_from_stage.tobytes() + self.flat_gain.tobytes()
        return hashlib.sha256(content).hexdigest()[:12]


@dataclass(frozen=True)
class Window:
    stage_mm: tuple[float, float]
    core: Box
    """The golden pixels that this window answers for."""
    image_from_board: Transform
    """Where golden pixels are expected in the window."""
