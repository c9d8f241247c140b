"""The cell node's parameters."""

import socket
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from aoi_camera.config import CalibrationConfig
from aoi_core.schema import ANY_CASE, Schema
from aoi_inference.config import MatterConfig
from aoi_line.sorting.config import BeltConfig

IDENTITY_VARIABLE = "AOI_CELL_IDENTITY"
"""The cell shows this variable in its diagnostics, so that a client can tell it from another."""
SCANNING_NODES = ("camera", "light", "stage", "sequencer", "composer", "stitcher", "recorder")
MODEL_NODES = ("siamese", "few_shot", "incremental", "open_set")


class JudgingConfig(Schema):
    window_timeout_s: float = Field(40, gt=0, le=3600)
    """How long the next window may take to arrive."""
    service_timeout_s: float = Field(10, gt=0, le=3600)
    """How long a model's service or the sequencer may take to answer."""
    stitch_timeout_s: float = Field(60, gt=0, le=3600)
    """How long the stitcher may take after the last window."""


class ReplayConfig(JudgingConfig):
    bag: Path
    recipe: Path | None = None
    recorded_classifier: bool = True
    records: Path = Path("records.sqlite")


class KeepingConfig(Schema):
    records: Annotated[str, BeforeValidator(str)] = "records.sqlite"
    """The SQLite file of results, or `postgresql://USER@HOST/DATABASE`."""
    name: str = Field("", max_length=60)
    """Among the cells that share a PostgreSQL database; without it, `HOST/NAMESPACE`."""
    keep_days: float | None = Field(None, ge=1, le=100_000)
    """Older records are deleted, unless their boards are archived. Without it, none ever is."""
    cache_gb: float = Field(20, gt=0, le=1_000_000)
    """The room for the newest boards' full pictures."""
    archive: Path = Path("archive")
    """Where full pictures are kept for good."""
    archive_verdicts: tuple[Annotated[Literal["pass", "fail"], ANY_CASE], ...] = ()
    """Boards with these are archived without asking: `[fail]`."""
    reserve_gb: float = Field(0.5, ge=0, le=1_000_000)
    """No board is begun that could leave less free on the disk."""


class CellConfig(KeepingConfig, JudgingConfig, CalibrationConfig):
    board_origin_mm: tuple[float, float]
    """The stage position that centres the field on the golden image's top-left corner."""
    calibration: Path = Path("calibration")
    """The folder of calibrations. The newest is used."""
    drift_check_s: float = Field(900, ge=0, le=1_000_000)
    """How old the last check of brightness and scale may be when a board begins."""
    recipe: Path | None = None
    """The recipe for goals that name none."""
    overlap: float = Field(0.12, ge=0.05, le=0.5)
    """The least share of a window that overlaps the next."""
    max_stage_error_px: int = Field(24, ge=4, le=200)
    """How far from its planned place a window is looked for on the golden image."""
    wait_for_picture_mpx: float = Field(20, ge=0, le=100_000)
    """A larger board has its verdict before its full picture, unless `archive_verdicts` is set."""
    on_start: Annotated[Literal["wait", "reset", "calibrate"], ANY_CASE] = "wait"
    """With `wait`, nothing moves until someone resets the cell."""
    start_timeout_s: float = Field(60, gt=0, le=3600)
    """How long the other nodes may take to become active."""
    homing_timeout_s: float = Field(70, gt=0, le=3600)
    """How long the stage may take to answer an order to home."""


class KeeperConfig(KeepingConfig):
    """What the node named `cell` and the desk know, in a cell and in a station alike."""

    recipe: Path | None = None
    cache: Path = Path("boards/recent")
    bag_folders: tuple[Path, ...] = ()
    peers: tuple[str, ...] = ()
    """The nodes that an inspection needs."""
    line_nodes: tuple[str, ...] = ()

    def name_in(self, namespace: str) -> str:
        return self.name or f"{socket.gethostname()}{namespace}"


class CellNodeConfig(CellConfig, KeeperConfig):
    pass_through: bool = False
    workers: str | None = None


class BeltNodeConfig(KeeperConfig):
    belt: BeltConfig


class MatterNodeConfig(KeeperConfig):
    matter: MatterConfig
