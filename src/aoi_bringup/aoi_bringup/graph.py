"""The one description of the node graph, for `aoi up` and for the launch files."""

import hashlib
import json
import sys
from dataclasses import dataclass
from pathlib import Path

from aoi_bringup.cell_file import CellFile, RosSettings
from aoi_cell.config import IDENTITY_VARIABLE
from aoi_core.schema import Schema
from aoi_core.transport import NETWORK_VARIABLE
from aoi_inference.config import SiameseConfig
from aoi_sim.config import VirtualCellConfig


@dataclass(frozen=True)
class NodeSpec:
    name: str
    package: str
    parameters: Schema

    @property
    def command(self) -> list[str]:
        # -P keeps files in the cell's folder from being imported.
        return [sys.executable, "-P", "-m", f"{self.package}.ros.{self.name}_node"]

    def write_parameters(self, folder: Path) -> Path:
        values = self.parameters.model_dump(mode="json", exclude_none=True)
        path = folder / f"{self.name}.yaml"
        # JSON is YAML with every string quoted, so a serial number stays text.
        text = json.dumps({"/**": {"ros__parameters": values}}, ensure_ascii=False, indent=1)
        path.write_text(text, encoding="utf-8")
        return path


@dataclass(frozen=True)
class Graph:
    ros: RosSettings
    nodes: tuple[NodeSpec, ...]
    folder: Path
    """The nodes' working folder, from which relative paths count."""
    identity: str = ""

    @property
    def environment(self) -> dict[str, str]:
        # The arrays are too small for BLAS threads, which would spin on shared cores.
        variables = {NETWORK_VARIABLE: self.ros.network, "OPENBLAS_NUM_THREADS": "1"}
        # With an arena each, every executor thread would keep the peak of a whole board.
        variables["MALLOC_ARENA_MAX"] = "1"
        variables[IDENTITY_VARIABLE] = self.identity
        if self.ros.domain_id is not None:
            variables["ROS_DOMAIN_ID"] = str(self.ros.domain_id)
        return variables


def cell_graph(cell: CellFile, folder: Path) -> Graph:
    nodes = [
        NodeSpec("cell", "aoi_cell", cell.cell),
        NodeSpec("sequencer", "aoi_lighting", cell.sequencer),
        NodeSpec("stage", "aoi_stage", cell.stage),
        NodeSpec("light", "aoi_lighting", cell.light),
        NodeSpec("camera", "aoi_camera", cell.camera),
        NodeSpec("composer", "aoi_lighting", cell.composer),
        NodeSpec("stitcher", "aoi_stitching", cell.stitcher),
        *inference_graph(cell.ros, cell.siamese, folder).nodes,
        NodeSpec("few_shot", "aoi_recipe", cell.learning),
        NodeSpec("incremental", "aoi_inference", cell.learning),
        NodeSpec("open_set", "aoi_inference", cell.learning),
    ]
    if cell.virtual:
        nodes.append(NodeSpec("virtual_cell", "aoi_sim", virtual_machine(cell)))
    here = tuple(node for node in nodes if node.name not in cell.ros.elsewhere)
    # On another machine, a copy of the file stands for the same cell.
    place = "" if cell.ros.network == "subnet" else ascii(folder.resolve())
    identity = hashlib.sha256((place + cell.model_dump_json()).encode()).hexdigest()[:12]
    return Graph(cell.ros, here, folder.absolute(), identity)


def inference_graph(ros: RosSettings, siamese: SiameseConfig, folder: Path) -> Graph:
    return Graph(ros, (NodeSpec("siamese", "aoi_inference", siamese),), folder.absolute())


def virtual_machine(cell: CellFile) -> VirtualCellConfig:
    """The machine that the file describes, for the virtual cell to stand in for."""
    assert cell.virtual, "only a virtual cell has one"
    return VirtualCellConfig(
        stage_port=Path(cell.stage.port),
        light_port=Path(cell.light.port),
        light_protocol=cell.light.protocol,
        ring_channels=(cell.light.red.channel, cell.light.green.channel, cell.light.blue.channel),
        travel_mm=(-cell.stage.x_travel_mm[0], -cell.stage.y_travel_mm[0]),
        frame_px=(cell.camera.width, cell.camera.height),
        um_per_px=cell.cell.um_per_px,
        board_origin_mm=cell.cell.board_origin_mm,
        white_tile_mm=cell.cell.white_tile_mm,
        target_mm=cell.cell.target_mm,
        target_squares=cell.cell.target_squares,
        target_square_mm=cell.cell.target_square_mm,
        seed=cell.virtual.seed,
        board=cell.virtual.board,
    )
