"""The recorder node's parameters."""

from pathlib import Path

from pydantic import Field

from aoi_core.schema import Schema


class BlackBoxConfig(Schema):
    folder: Path = Path("black_box")
    """Holds the last boards' frames as a bag, and the copies that were saved of it."""
    boards: int = Field(3, ge=1, le=1000)
    """How many it holds."""
    max_gb: float = Field(4, gt=0, le=10_000)
    """It holds fewer if they take more than this."""
    errors_gb: float = Field(20, gt=0, le=100_000)
    """Beyond this, the oldest copies that errors saved are deleted."""


class RecorderConfig(BlackBoxConfig):
    record: Path | None = None
    model: Path | None = None
    classifier: Path = Path("classifier")
