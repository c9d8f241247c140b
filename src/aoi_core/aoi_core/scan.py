"""One stop of a scan, and how far a scan has come."""

from collections.abc import Callable
from dataclasses import dataclass

from aoi_core.geometry import Box, Transform

Progress = Callable[[str, int, int], object]
"""Gets a phase, and how many of how many steps of it are done."""


@dataclass(frozen=True)
class Window:
    stage_mm: tuple[float, float]
    core: Box
    """The golden pixels that this window answers for."""
    image_from_board: Transform
    """Where golden pixels are expected in the window."""
