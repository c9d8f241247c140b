"""The one description of the node graph, for `aoi up` and for the launch files."""

import hashlib
import json
import re
import secrets
import socket
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aoi_bringup.bags.config import BlackBoxConfig, RecorderConfig
from aoi_bringup.bags.writing import check_new_bag
from aoi_bringup.cell_file import CellFile, RosSettings
from aoi_cell.config import (
    IDENTITY_VARIABLE,
    MODEL_NODES,
    SCANNING_NODES,
    CellNodeConfig,
    KeeperConfig,
    KeepingConfig,
    ReplayConfig,
)
from aoi_cell.desk.config import DeskNodeConfig
from aoi_cell.records.database import database_url
from aoi_core.process import QUIET_THREADS
from aoi_core.revisions import KEPT
from aoi_core.schema import Schema
from aoi_core.transport import NETWORK_VARIABLE
from aoi_inference.config import LearningConfig, SiameseConfig, WorkerConfig
from aoi_inference.incremental.revisions import current_revision
from aoi_lighting.config import ComposerConfig
from aoi_line.config import RobotNodeConfig
from aoi_sim.config import Traffic, VirtualCellConfig, VirtualLineConfig
from aoi_stitching.config import StitcherConfig


@dataclass(frozen=True)
class NodeSpec:
    name: str
    package: str
    parameters: Schema
    module: str = ""
    """In the package's `ros`, if it is not named after the node."""

    @property
    def command(self) -> list[str]:
        # -P keeps files in the cell's folder from being imported.
        return [sys.executable, "-P", "-m", f"{self.package}.ros.{self.module or self.name}_node"]

    def parameters_file(self, folder: Path) -> Path:
        return folder / f"{self.name}.yaml"

    def write_parameters(self, folder: Path) -> Path:
        dumped = self.parameters.model_dump(mode="json", exclude_none=True, context="ros")
        values, path = _without_empty_lists(dumped), self.parameters_file(folder)
        # JSON is YAML with every string quoted, so a serial number stays text.
        text = json.dumps({"/**": {"ros__parameters": values}}, ensure_ascii=False, indent=1)
        path.write_text(text, encoding="utf-8")
        return path


def _without_empty_lists(values: Any) -> Any:
    """ROS has no type for one."""
    if not isinstance(values, dict):
        return values
    return {key: _without_empty_lists(value) for key, value in values.items() if value != []}


@dataclass(frozen=True)
class Graph:
    ros: RosSettings
    nodes: tuple[NodeSpec, ...]
    folder: Path
    """The nodes' working folder, from which relative paths count."""
    identity: str = ""
    database_password: str | None = field(default=None, repr=False)

    def parameters(self, name: str) -> Any:
        return next(node.parameters for node in self.nodes if node.name == name)

    @property
    def environment(self) -> dict[str, str]:
        variables = {**QUIET_THREADS, NETWORK_VARIABLE: self.ros.network}
        # As `tune_memory` does, but before the libraries' first threads have taken theirs.
        variables["MALLOC_ARENA_MAX"] = "1"
        variables[IDENTITY_VARIABLE] = self.identity
        if self.database_password:
            variables["PGPASSWORD"] = self.database_password
        if self.ros.domain_id is not None:
            variables["ROS_DOMAIN_ID"] = str(self.ros.domain_id)
        return variables


def cell_graph(
    cell: CellFile, folder: Path, *, record: Path | None = None, with_desk: bool = True
) -> Graph:
    """`record` is a new bag. A run with no station has no need of the desk."""
    line, passes_through = line_nodes(cell), cell.line.pass_through
    peers = () if passes_through else (*SCANNING_NODES, *MODEL_NODES)
    record = record and record.absolute()
    keeper, password = keeper_of(cell.cell, cell.black_box, record, peers=peers, line=line)
    keeper = keeper.model_copy(update={"cache": cell.stitcher.cache, "recipe": cell.cell.recipe})
    own = CellNodeConfig(
        **dict(cell.cell) | dict(keeper), pass_through=passes_through, workers=cell.ros.workers
    )
    used = {"model": cell.siamese.model, "classifier": cell.learning.classifier}
    nodes = [
        NodeSpec("cell", "aoi_cell", own),
        NodeSpec("sequencer", "aoi_lighting", cell.sequencer),
        NodeSpec("stage", "aoi_stage", cell.stage),
        NodeSpec("light", "aoi_lighting", cell.light),
        NodeSpec("camera", "aoi_camera", cell.camera),
        NodeSpec("composer", "aoi_lighting", cell.composer),
        NodeSpec("stitcher", "aoi_stitching", cell.stitcher),
        NodeSpec(
            "recorder", "aoi_bringup", RecorderConfig(**dict(cell.black_box) | used, record=record)
        ),
        *_models(cell.siamese, cell.learning),
    ]
    nodes = [node for node in nodes if node.name in ("cell", *own.peers)] + line
    if with_desk:
        known = {"cell": keeper, "learning": cell.learning, "siamese": cell.siamese}
        nodes.append(NodeSpec("desk", "aoi_cell", DeskNodeConfig(**dict(cell.desk) | known)))
    if cell.virtual:
        nodes.append(NodeSpec("virtual_cell", "aoi_sim", virtual_machine(cell)))
    here = tuple(node for node in nodes if node.name not in cell.ros.elsewhere)
    return Graph(cell.ros, here, folder.absolute(), identity_of(cell, cell.ros, folder), password)


def keeper_of(
    keeping: KeepingConfig,
    black_box: BlackBoxConfig,
    record: Path | None,
    *,
    peers: Sequence[str],
    line: Sequence[NodeSpec],
) -> tuple[KeeperConfig, str | None]:
    """And apart, the database's password: anyone on the network can read a node's parameters."""
    records, password = _without_password(keeping.records)
    if record:
        check_new_bag(record)
    own = {name: getattr(keeping, name) for name in KeepingConfig.model_fields}
    own |= {"records": records, "bag_folders": tuple(filter(None, (black_box.folder, record)))}
    return KeeperConfig(**own, peers=peers, line_nodes=[node.name for node in line]), password


def identity_of(file: Schema, ros: RosSettings, folder: Path) -> str:
    # On another machine, a copy of the file stands for the same cell.
    place = "" if ros.network == "subnet" else ascii(folder.resolve())
    return hashlib.sha256((place + file.model_dump_json()).encode()).hexdigest()[:12]


def line_nodes(cell: CellFile) -> list[NodeSpec]:
    parameters = {
        "conveyor": cell.conveyor_node,
        "hermes": cell.hermes and cell.hermes.model_copy(update={"machine_id": cell.machine_id}),
        "robot": cell.robot and RobotNodeConfig(**dict(cell.robot), line=cell.line_node),
        "cfx": cell.cfx,
    }
    return [NodeSpec(name, "aoi_line", each) for name, each in parameters.items() if each]


def replay_graph(
    ros: RosSettings,
    bag: Path,
    folder: Path,
    recipe: Path | None = None,
    model: Path | None = None,
    classifier: Path | None = None,
) -> Graph:
    """The nodes after the camera. What is not named is taken from the bag."""
    kept = bag.absolute() / KEPT
    model = model or next(filter(Path.is_dir, [kept / "model"]), None)
    learning = LearningConfig(
        classifier=(current_revision(classifier) if classifier else kept / "classifier").absolute(),
        max_unlabelled=0,
    )
    own = ReplayConfig(
        bag=bag.absolute(),
        recipe=recipe and recipe.absolute(),
        window_timeout_s=300,
        recorded_classifier=not classifier and learning.classifier.is_dir(),
    )
    nodes = (
        NodeSpec("cell", "aoi_cell", own, "replay"),
        # Frames may be played slowly, or paused.
        NodeSpec("composer", "aoi_lighting", ComposerConfig(frame_timeout_s=60)),
        NodeSpec("stitcher", "aoi_stitching", StitcherConfig(window_timeout_s=3600)),
        *_models(SiameseConfig(model=model and model.absolute()), learning),
    )
    return Graph(ros, nodes, folder.absolute())


def _models(siamese: SiameseConfig, learning: LearningConfig) -> list[NodeSpec]:
    return [
        NodeSpec("siamese", "aoi_inference", siamese),
        NodeSpec("few_shot", "aoi_recipe", learning),
        NodeSpec("incremental", "aoi_inference", learning),
        NodeSpec("open_set", "aoi_inference", learning),
    ]


def _without_password(records: str) -> tuple[str, str | None]:
    if (url := database_url(records)).drivername == "sqlite":
        return records, None
    bare = url.difference_update_query(["password"])._replace(password=None)
    return bare.render_as_string(), url.password or url.normalized_query.get("password", [None])[0]


def inference_graph(ros: RosSettings, siamese: SiameseConfig, folder: Path) -> Graph:
    """One more of the shared workers if there are such, and else the cell's own service."""
    node = NodeSpec("siamese", "aoi_inference", siamese)
    if ros.workers:
        shared = WorkerConfig(**dict(siamese), pool=ros.workers)
        node = NodeSpec("siamese", "aoi_inference", shared, "worker")
        name = re.sub("[^A-Za-z0-9]+", "_", f"at {socket.gethostname()} {secrets.token_hex(3)}")
        ros = ros.model_copy(update={"namespace": f"{ros.workers}/{name}"})
    return Graph(ros, (node,), folder.absolute())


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
        keep_frames=cell.virtual.keep_frames,
        line=_virtual_line(cell),
    )


def _virtual_line(cell: CellFile) -> VirtualLineConfig | None:
    if not (cell.virtual and (conveyor := cell.conveyor)):
        return None
    axis, hermes = conveyor.width_axis, cell.hermes
    return VirtualLineConfig(
        **cell.virtual.model_dump(include=set(Traffic.model_fields)),
        io_port=conveyor.port,
        inputs=conveyor.inputs.wired(),
        outputs=conveyor.outputs.wired(),
        width_registers=(axis.target, axis.actual) if axis else None,
        width_mm=conveyor.width_mm,
        watchdog_s=conveyor.watchdog_s,
        upstream_port=hermes.upstream.port if hermes and hermes.upstream else None,
        downstream_port=hermes.downstream.port if hermes and hermes.downstream else None,
    )
