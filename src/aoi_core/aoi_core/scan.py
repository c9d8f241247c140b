"""One stop of a scan."""

from dataclasses import dataclass

from aoi_core.geometry import Box, Transform


@dataclass(frozen=True)
class Window:
    stage_mm: tuple[float, float]
    core: Box
    """The golden pixels that this window answers for."""
    image_from_board: Transform
    """Where golden pixels are expected in the window."""
