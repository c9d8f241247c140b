"""The stage node's parameters."""

from typing import Self

from pydantic import Field, model_validator

from aoi_core.schema import Schema


class StageConfig(Schema):
    port: str
    """The GRBL controller's serial port."""
    baud: int = Field(115200, gt=0)
    """Its speed."""
    x_travel_mm: tuple[float, float]
    """The lowest and highest machine X that the stage may go to."""
    y_travel_mm: tuple[float, float]
    """The same for Y."""
    speed_mm_s: float = Field(150, gt=0, le=100_000)
    """The feed rate of every move."""
    settle_s: float = Field(0.05, ge=0, le=5)
    """The pause after a move, for vibration to die away."""
    connect_timeout_s: float = Field(5, gt=0, le=600)
    """How long the port may take to appear, and the controller to greet."""
    move_timeout_s: float = Field(20, gt=0, le=600)
    """The longest that a move may take."""
    homing_timeout_s: float = Field(60, gt=0, le=600)
    """The longest that homing may take."""

    @model_validator(mode="after")
    def _travel_is_ordered(self) -> Self:
        if any(low >= high for low, high in (self.x_travel_mm, self.y_travel_mm)):
            raise ValueError("x_travel_mm and y_travel_mm must be [lowest, highest]")
        return self
