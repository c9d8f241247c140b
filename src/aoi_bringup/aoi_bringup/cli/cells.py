"""The commands that run a cell from its YAML file, and talk to it."""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

from aoi_bringup.cli.arguments import CellArgument, RecordOption, SkipOption, skipped_from
from aoi_bringup.cli.output import JsonOption, Output, printable
from aoi_core.errors import BadInput


def up(
    cell_file: CellArgument,
    inference: Annotated[
        bool, typer.Option("--inference", help="Run only inference: with ros.workers, one worker.")
    ] = False,
    record: RecordOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a cell, or a belt or foreign-matter station, until stopped."""
    from aoi_bringup.cell_file import CellFile, read_cell_file
    from aoi_bringup.graph import inference_graph
    from aoi_bringup.ros.client import CellClient
    from aoi_bringup.ros.running import START_S
    from aoi_bringup.stations import graph_of, read_any_file
    from aoi_bringup.supervisor import Supervisor

    cell, folder, output = read_any_file(cell_file), cell_file.parent, Output(as_json)
    if inference and record:
        raise BadInput("--record goes with the cell, and not with --inference")
    graph = (
        inference_graph(cell.ros, read_cell_file(cell_file).siamese, folder)
        if inference
        else graph_of(cell, folder, record=record)
    )
    with CellClient(cell.ros) as client:
        if not inference and client.running_identity(timeout_s=5) is not None:
            raise BadInput(
                f"a cell is already running in /{cell.ros.namespace}; "
                "stop it, or give this one its own ros.namespace"
            )
    with suppress(KeyboardInterrupt), Supervisor(graph) as supervisor:
        with CellClient(graph.ros) as client:
            client.wait_until_active(graph.nodes[0].name, START_S, supervisor.check)
        domain = (
            "" if graph.ros.domain_id is None else f", with ROS_DOMAIN_ID={graph.ros.domain_id}"
        )
        output.say(f"Running in /{graph.ros.namespace}{domain}. Ctrl-C stops it.")
        if not inference and isinstance(cell, CellFile) and cell.cell.on_start == "wait":
            output.say("Nothing moves until you run `aoi reset` or `aoi calibrate`.")
        told: list[str] = []
        while True:
            # A node that fails again and again, for want of its device, is told of once.
            if (causes := supervisor.mend()) and causes != told:
                output.say(f"Starting it again: {printable('; '.join(told := causes))}")
            time.sleep(0.2)


def settings(as_json: JsonOption = False) -> None:
    """List every key of a cell's file; as JSON, its JSON Schema."""
    from aoi_bringup.cell_file import CellFile
    from aoi_bringup.reference import settings_table

    print(json.dumps(CellFile.model_json_schema()) if as_json else settings_table().rstrip())


def reset(cell_file: CellArgument, as_json: JsonOption = False) -> None:
    """Home the stage of a running cell, and check that its calibration still holds."""
    from aoi_bringup.ros.running import cell_started_from

    with Output(as_json) as output, cell_started_from(cell_file) as client:
        output.progress("Homing and checking")
        client.reset()
        output.say("The cell is ready.")


def scan(
    cell_file: CellArgument,
    board: Annotated[str, typer.Argument(help="The board's name or barcode.")],
    recipe: Annotated[Path | None, typer.Option(help="Else the cell file's recipe.")] = None,
    lay: Annotated[Path | None, typer.Option(help="Virtual cells: lay this picture first.")] = None,
    skip: SkipOption = "",
    as_json: JsonOption = False,
) -> None:
    """Have a running cell inspect the board on its stage."""
    from aoi_bringup.cell_file import read_cell_file
    from aoi_bringup.ros.running import cell_started_from

    name = printable(board)
    with Output(as_json, boards=[name]) as output:
        cell = read_cell_file(cell_file)
        if lay and not cell.virtual:
            raise BadInput(f"{cell_file}: --lay needs a virtual cell")
        with cell_started_from(cell_file) as client:
            if lay:
                client.load_board(lay)
            folder = str(recipe.absolute()) if recipe else ""
            result, _ = client.inspect(
                name, recipe=folder, skipped=skipped_from(skip), progress=output.scan_progress(name)
            )
        output.result(result)
    raise typer.Exit(output.status)


def line(
    cell_file: CellArgument,
    order: Annotated[Literal["release", "pause", "resume"], typer.Argument(case_sensitive=False)],
    as_json: JsonOption = False,
) -> None:
    """Release the held board as failed, take no more boards, or take them again."""
    from aoi_bringup.cell_file import read_cell_file
    from aoi_bringup.ros.running import cell_started_from

    if not read_cell_file(cell_file).conveyor:
        raise BadInput(f"{cell_file}: this cell has no conveyor")
    with cell_started_from(cell_file) as client:
        client.direct_line(order)
    Output(as_json).line({"order": order}, "Done.")


def upset(
    cell_file: CellArgument,
    fault: Annotated[str, typer.Argument(help="Such as door, jam or lamp.")],
    end: Annotated[bool, typer.Option("--end", help="End the fault.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Cause a fault in a running virtual cell."""
    from aoi_bringup.cell_file import read_cell_file
    from aoi_bringup.ros.running import cell_started_from

    if not read_cell_file(cell_file).virtual:
        raise BadInput(f"{cell_file}: this is not a virtual cell")
    with cell_started_from(cell_file) as client:
        client.upset(printable(fault), present=not end)
    Output(as_json).line({"fault": fault, "present": not end}, "Done.")


def save_black_box(cell_file: CellArgument, as_json: JsonOption = False) -> None:
    """Keep a running cell's last boards as a bag."""
    from aoi_bringup.ros.running import cell_started_from

    with cell_started_from(cell_file) as client:
        path = client.save_black_box()
    Output(as_json).line({"bag": path}, printable(path))
