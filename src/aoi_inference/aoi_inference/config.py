"""The inference nodes' parameters."""

from pathlib import Path

from pydantic import Field

from aoi_core.schema import Schema


class SiameseConfig(Schema):
    model: Path | None = None
    """A folder made by `aoi train siamese`; without it, the shipped model."""
    threads: int = Field(0, ge=0, le=256)
    """ONNX Runtime's threads; 0 is one per core."""
