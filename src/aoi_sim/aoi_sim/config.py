"""The virtual cell's parameters. It has to be told the machine that it stands in for."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from aoi_core.schema import Schema


class VirtualCellConfig(Schema):
    stage_port: Path
    light_port: Path
    light_protocol: Literal["gardasoft", "opt"]
    ring_channels: tuple[int, int, int]
    travel_mm: tuple[float, float]
    frame_px: tuple[int, int]
    um_per_px: float = Field(gt=0)
    board_origin_mm: tuple[float, float]
    white_tile_mm: tuple[float, float]
    target_mm: tuple[float, float]
    target_squares: int
    target_square_mm: float
    seed: int = Field(0, ge=0)
    board: Path | None = None
