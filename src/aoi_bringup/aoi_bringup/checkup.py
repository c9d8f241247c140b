"""Tries each thing that a cell's file names. Nothing moves. Paths count from the working folder."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from aoi_bringup.cell_file import CellFile
from aoi_bringup.stations import AnyFile, BeltFile, MatterFile
from aoi_camera.calibration.stored import load_calibration
from aoi_cell.records import storage
from aoi_cell.records.database import database_url
from aoi_cell.records.store import Records
from aoi_core.clock import Deadline
from aoi_core.errors import AoiError, BadInput, DeviceFault, NotReady
from aoi_inference.incremental.revisions import checked_manifest, revision_in_force
from aoi_line.cfx.config import CfxConfig
from aoi_line.config import ConveyorNodeConfig, HermesConfig, RobotConfig
from aoi_line.hermes.links import Inlet, Outlet
from aoi_line.io_module import IoModule
from aoi_line.journal import Journal
from aoi_line.listening import listen
from aoi_line.signals import Signals
from aoi_line.sorting.config import GateConfig
from aoi_recipe.store import current_revision, load_recipe

Probe = Callable[[], str]
"""Says what it found, or raises with the remedy."""
CALL_BACK_S = 12
"""Hermes machines try to connect every 10 s."""


@dataclass(frozen=True)
class Finding:
    check: str
    is_well: bool
    detail: str


def finding_of(check: str, probe: Probe) -> Finding:
    try:
        return Finding(check, True, probe())
    except (AoiError, OSError) as error:
        return Finding(check, False, str(error))


def file_probes(cell: AnyFile) -> Iterator[tuple[str, Probe]]:
    yield "records", partial(_records, cell)
    yield "disk", partial(_disk, cell)
    if isinstance(cell, BeltFile):
        yield "model", partial(_ensemble, cell)
    elif isinstance(cell, MatterFile):
        yield "model", partial(_matter, cell)
    elif not cell.line.pass_through:
        yield from _board_files(cell)


def _board_files(cell: CellFile) -> Iterator[tuple[str, Probe]]:
    yield "calibration", partial(_calibration, cell)
    yield "models", partial(_models, cell)
    listed = [*cell.line.products.values(), *cell.line.bottom_products.values()]
    taught = [path for path in sorted(cell.desk.recipes.glob("[!.]*")) if path.is_dir()]
    folders = dict.fromkeys(filter(None, [cell.cell.recipe, *listed, *taught]))
    for folder in folders:
        yield f"recipe {folder.name}", partial(_recipe, folder)
    needs_own = cell.conveyor_node and not cell.conveyor_node.hermes_before
    if not folders or (needs_own and not cell.cell.recipe):
        yield "recipe", _no_recipe


def device_probes(cell: AnyFile) -> Iterator[tuple[str, Probe]]:
    """For a cell that is not running. Those that the virtual cell stands in for are left out."""
    if isinstance(cell, CellFile):
        yield from _board_devices(cell)
    elif isinstance(cell, BeltFile) and not cell.virtual:
        yield "camera", partial(_camera, cell)
        if cell.belt.gate:
            yield "gate", partial(_gate, cell.belt.gate)
    if cell.cfx:
        yield "cfx", partial(_cfx, cell.cfx)


def _board_devices(cell: CellFile) -> Iterator[tuple[str, Probe]]:
    real_sides = cell.virtual.real_neighbours if cell.virtual else ("upstream", "downstream")
    if not (cell.virtual or cell.line.pass_through):
        yield "camera", partial(_camera, cell)
        yield "light", partial(_light, cell)
        yield "stage", partial(_stage, cell)
    if (conveyor := cell.conveyor_node) and not cell.virtual:
        yield "conveyor", partial(_conveyor, conveyor)
    for side in real_sides:
        if cell.hermes and getattr(cell.hermes, side):
            named = cell.hermes.model_copy(update={"machine_id": cell.machine_id})
            yield f"hermes {side}", partial(_hermes, named, side)
    if cell.robot:
        yield "robot", partial(_robot, cell.robot)


def _records(cell: AnyFile) -> str:
    url = database_url(cell.cell.records)
    if url.drivername == "sqlite" and not Path(url.database or "").exists():
        return "none yet"
    with closing(Records(cell.cell.records)) as records, records.writing():
        return "can be written"


def _disk(cell: AnyFile) -> str:
    folders = [Path(), cell.cell.archive, cell.black_box.folder]
    if isinstance(cell, CellFile):
        folders.append(cell.stitcher.cache)
    elif isinstance(cell, MatterFile):
        folders += [cell.foreign_matter.inbox, cell.foreign_matter.done]
    for folder in map(Path.absolute, folders):
        if not os.access(next(filter(Path.exists, (folder, *folder.parents))), os.W_OK):
            raise NotReady(f"{folder}: cannot be written; give it to the cell's user")
    if (free_gb := min(map(storage.free_bytes, folders)) / storage.GB) <= cell.cell.reserve_gb:
        raise NotReady(f"{free_gb:.1f} GB are free, which is under cell.reserve_gb; free some")
    return f"{free_gb:,.1f} GB free"


def _calibration(cell: CellFile) -> str:
    if not (stored := load_calibration(cell.cell.calibration)):
        raise NotReady("there is none; start the cell, and run `aoi calibrate`")
    calibration = stored.calibration
    if calibration.lens.sensor.size != (cell.camera.width, cell.camera.height):
        raise NotReady("it is for another size of frame; run `aoi calibrate`")
    if abs((um_per_px := 1000 * calibration.mm_per_px) / cell.cell.um_per_px - 1) > 0.1:
        raise NotReady(f"it has {um_per_px:.1f} µm/px, unlike cell.um_per_px; run `aoi calibrate`")
    return f"{calibration.revision}, {um_per_px:.2f} µm/px; each reset checks it for drift"


def _models(cell: CellFile) -> str:
    from aoi_inference.siamese.model import SiameseModel

    checked_manifest(revision_in_force(cell.learning.classifier))
    return f"Siamese {SiameseModel(cell.siamese.model).revision}, and the classifier"


def _ensemble(station: BeltFile) -> str:
    from aoi_inference.ensemble.model import EnsembleModel

    (model := EnsembleModel(station.belt.model)).check_sorts()
    return f"{model.revision}, which passes {model.good}"


def _matter(station: MatterFile) -> str:
    from aoi_inference.foreign_matter.cubes import open_cube, references_of
    from aoi_inference.foreign_matter.model import MatterModel

    model = MatterModel(station.foreign_matter.model)
    # The shared references must do for a cube that is like either of them.
    for reference in references_of(station.foreign_matter.inbox / "cube").values():
        model.check_bands(open_cube(reference).cube)
    return f"{model.revision}, for {model.bands} bands"


def _recipe(folder: Path) -> str:
    if (recipe := load_recipe(current_revision(folder))).is_loose:
        raise BadInput("its specimens differ too much to be scanned; teach it in the cell")
    return f"revision {recipe.revision}"


def _no_recipe() -> str:
    raise NotReady("there is none for boards that name no product; teach one, and set cell.recipe")


def _camera(cell: CellFile | BeltFile) -> str:
    from aoi_camera.basler import BaslerCamera

    with closing(BaslerCamera(cell.camera)) as camera:
        frame = (
            camera.next_frame() if cell.camera.free_run_hz else camera.capture(cell.camera.green)
        )
    return f"gave a frame of {frame.shape[1]}x{frame.shape[0]}"


def _light(cell: CellFile) -> str:
    from aoi_lighting.controllers import RingLight

    RingLight(cell.light).close()
    return f"answers on {cell.light.port}"


def _stage(cell: CellFile) -> str:
    from aoi_stage.grbl import GrblStage

    GrblStage(cell.stage).close()
    return f"GRBL answers on {cell.stage.port}"


def _conveyor(config: ConveyorNodeConfig) -> str:
    with closing(IoModule.of_conveyor(config)) as module:
        inputs = module.read()
        module.check_outputs()
        module.width_mm()
    for name, remedy in (("emergency_stop_released", "release it"), ("door_closed", "shut it")):
        if not inputs[name]:
            raise NotReady(f"{name} is off; {remedy}, or check conveyor.inputs.{name}")
    inside = Journal(config.journal).entry.board
    on = ", ".join(name for name, is_on in inputs.items() if is_on)
    return f"on: {on}" + (f"; {inside.name} may be inside" if inside else "")


def _gate(config: GateConfig) -> str:
    with closing(IoModule(config, key="belt.gate", outputs=config.wired())) as module:
        module.check_outputs()
    return f"answers at {config.host}"


def _hermes(config: HermesConfig, side: str) -> str:
    link = (Inlet if side == "upstream" else Outlet)(config, Signals, lambda: None)
    deadline = Deadline(CALL_BACK_S)
    with closing(link):
        link.start()
        while not (link.neighbour or deadline.passed or link.has_failed):
            time.sleep(0.05)
        if not link.neighbour:
            raise DeviceFault(f"{link.trouble}; {link.remedy}")
        return f"{link.neighbour} answers"


def _robot(config: RobotConfig) -> str:
    listen(config, "robot").close()
    return f"port {config.port} is free"


def _cfx(config: CfxConfig) -> str:
    from aoi_line.cfx.link import probe

    probe(config)
    return f"the broker accepts {config.address}"
