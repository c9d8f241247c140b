"""The YAML file that describes one cell."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from aoi_bringup.bags.config import BlackBoxConfig
from aoi_camera.config import CameraConfig
from aoi_cell.config import CellConfig
from aoi_cell.desk.config import DeskConfig
from aoi_core.schema import ANY_CASE, Schema, read_yaml, validate
from aoi_core.transport import Network
from aoi_inference.config import LearningConfig, SiameseConfig
from aoi_lighting.config import ComposerConfig, LightConfig, SequencerConfig
from aoi_stage.config import StageConfig
from aoi_stitching.config import StitcherConfig


class RosSettings(Schema):
    namespace: str = Field("aoi", pattern=r"^[A-Za-z][A-Za-z0-9_]*(/[A-Za-z][A-Za-z0-9_]*)*$")
    """Cells that share a network need one each."""
    domain_id: int | None = Field(None, ge=0, le=232)
    """The DDS domain; without it, `ROS_DOMAIN_ID` or 0."""
    network: Annotated[Network, ANY_CASE] = "localhost"
    """With `subnet`, any machine on the network can see and command the cell."""
    elsewhere: tuple[Literal["siamese"], ...] = ()
    """Nodes that are started apart from the cell: `[siamese]`."""


class VirtualSettings(Schema):
    seed: int = Field(0, ge=0, lt=2**63)
    """Fixes the optics' errors, the stage's, the noise, and how each board lies."""
    board: Path | None = None
    """A picture that lies on the stage from the start."""


class CellFile(Schema):
    ros: RosSettings = RosSettings()
    camera: CameraConfig = CameraConfig()
    light: LightConfig
    stage: StageConfig
    sequencer: SequencerConfig = SequencerConfig()
    composer: ComposerConfig = ComposerConfig()
    stitcher: StitcherConfig = StitcherConfig()
    siamese: SiameseConfig = SiameseConfig()
    learning: LearningConfig = LearningConfig()
    cell: CellConfig
    black_box: BlackBoxConfig = BlackBoxConfig()
    desk: DeskConfig = DeskConfig()
    virtual: VirtualSettings | None = None

    @model_validator(mode="after")
    def _is_all_real_or_all_virtual(self) -> Self:
        if self.camera.emulated != (self.virtual is not None):
            raise ValueError("camera.emulated and the 'virtual' section go together")
        if self.virtual and max(*self.stage.x_travel_mm, *self.stage.y_travel_mm) > 0:
            raise ValueError("a virtual stage has GRBL's negative travel, such as [-300, 0]")
        if self.light.switched and not (self.camera.exposure_output or self.virtual):
            raise ValueError("light.switched needs camera.exposure_output")
        return self


def read_cell_file(path: Path) -> CellFile:
    return validate(CellFile, read_yaml(path), source=str(path))
