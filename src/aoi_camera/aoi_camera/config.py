"""The camera node's parameters."""

from pydantic import Field

from aoi_core.schema import Schema


class Exposure(Schema):
    exposure_us: float = Field(2000, gt=0, le=1_000_000)
    """The exposure time under this ring."""
    gain_db: float = Field(0, ge=0, le=48)
    """The gain under this ring."""


class CameraConfig(Schema):
    serial: str = ""
    """Which Basler camera to use; needed only where there are several."""
    emulated: bool = False
    """Use Basler's emulator, with frames from the virtual cell."""
    width: int = Field(2448, ge=256, le=8192)
    """The frame's width in pixels, centred on the sensor."""
    height: int = Field(2048, ge=256, le=8192)
    """The frame's height."""
    red: Exposure = Exposure()
    green: Exposure = Exposure()
    blue: Exposure = Exposure()
    exposure_output: str = ""
    """An output, such as `Line2`, that is on during the exposure and switches the lights."""
    frame_timeout_s: float = Field(5, gt=0, le=600)
    """How long a frame may take after its trigger."""
