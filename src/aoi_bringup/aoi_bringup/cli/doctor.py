"""The command that checks a cell."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir

import typer

from aoi_bringup.cli.arguments import CellArgument
from aoi_bringup.cli.output import JsonOption, Output


def doctor(cell_file: CellArgument, as_json: JsonOption = False) -> None:
    """Check every device, link, recipe and calibration, and say how to fix what is wrong."""
    from aoi_bringup.checkup import device_probes, file_probes, finding_of
    from aoi_bringup.ros.client import CellClient
    from aoi_bringup.ros.reports import of_running_cell
    from aoi_bringup.stations import graph_of, read_any_file

    cell = read_any_file(cell_file)
    graph = graph_of(cell, cell_file.parent)
    with Output(as_json) as output, chdir(graph.folder), ThreadPoolExecutor(4) as pool:
        output.progress("Checking")
        probes = list(file_probes(cell))
        # A running cell holds the devices, so its nodes are asked instead.
        with CellClient(cell.ros) as client:
            findings = list(of_running_cell(client, graph))
        if not findings:
            probes += device_probes(cell)
            if cell.virtual:
                output.say("The virtual devices are checked only while the cell runs.")
        findings += pool.map(lambda probe: finding_of(*probe), probes)
        output.table(
            {
                "check": each.check,
                "state": "ok" if each.is_well else "PROBLEM",
                "detail": each.detail,
            }
            for each in findings
        )
        if cell.ros.network == "subnet":
            output.say(
                "ros.network is subnet: anyone there can command the cell; see docs/line.md."
            )
    raise typer.Exit(0 if all(each.is_well for each in findings) else 2)
