"""The cell node's parameters."""

from pathlib import Path

from pydantic import Field

from aoi_core.schema import Schema

IDENTITY_VARIABLE = "AOI_CELL_IDENTITY"
"""The cell shows this variable in its diagnostics, so that a client can tell it from another."""


class CellConfig(Schema):
    um_per_px: float = Field(gt=0, le=1000)
    """The camera's scale, to within 10%. The cell measures the exact value."""
    board_origin_mm: tuple[float, float]
    """The stage position that centres the field on the golden image's top-left corner."""
    white_tile_mm: tuple[float, float]
    """The stage position of a matt white tile, at board height, that fills the field."""
    target_mm: tuple[float, float]
    """The stage position of a flat pattern that does not repeat, such as a bare board."""
    white_level: float = Field(204, ge=50, le=250)
    """The level that the flat field gives the white tile."""
    recipe: Path | None = None
    """The recipe for goals that name none."""
    records: Path = Path("records.sqlite")
    """The SQLite file of results."""
    overlap: float = Field(0.12, ge=0.05, le=0.5)
    """The least share of a window that overlaps the next."""
    max_stage_error_px: int = Field(24, ge=4, le=200)
    """How far from its planned place a window is looked for on the golden image."""
    reset_on_start: bool = False
    """Home and calibrate at start-up, without waiting for someone to reset the cell."""
    start_timeout_s: float = Field(60, gt=0, le=3600)
    """How long the other nodes may take to become active."""
    homing_timeout_s: float = Field(70, gt=0, le=3600)
    """How long the stage may take to answer an order to home."""
    window_timeout_s: float = Field(40, gt=0, le=3600)
    """How long the next window may take to arrive."""
    service_timeout_s: float = Field(10, gt=0, le=3600)
    """How long the Siamese service or the sequencer may take to answer."""
    stitch_timeout_s: float = Field(60, gt=0, le=3600)
    """How long the stitcher may take after the last window."""
