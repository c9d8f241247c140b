"""The commands that show the station, and say who is an engineer."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from aoi_bringup.cli.arguments import CellArgument
from aoi_bringup.cli.output import JsonOption, Output


def station(
    cell_file: Annotated[
        Path | None, typer.Argument(metavar="[CELL.yaml]", help="Tells how to reach the cell.")
    ] = None,
    namespace: Annotated[str | None, typer.Option(help="Else the file's, or aoi.")] = None,
    network: Annotated[str | None, typer.Option(help="subnet, for a cell on another PC.")] = None,
    domain_id: Annotated[int | None, typer.Option(help="Else the file's.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Show the live, review, recipe and trends views of a running cell."""
    from aoi_bringup.cell_file import RosSettings
    from aoi_bringup.stations import read_any_file
    from aoi_core.schema import validate
    from aoi_core.transport import configure_transport
    from aoi_rqt.ros.link import link_to
    from aoi_rqt.window import check_display, show_station

    check_display()
    name = namespace and namespace.strip("/")
    options = {"namespace": name, "network": network, "domain_id": domain_id}
    given = {key: value for key, value in options.items() if value is not None}
    filed = read_any_file(cell_file).ros if cell_file else RosSettings()
    ros = validate(RosSettings, dict(filed) | given, source="aoi station")
    configure_transport(ros.network, shared_memory_mb=0)
    with link_to(ros.namespace, ros.domain_id) as link:
        show_station(link)


def engineer(
    cell_file: CellArgument,
    name: Annotated[str, typer.Argument(help="As it is typed at a station.")],
    remove: Annotated[bool, typer.Option("--remove", help="Make them an operator.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Let someone jog and release, with a password that is asked for or read from stdin."""
    from aoi_bringup.stations import read_any_file
    from aoi_cell.desk.engineers import set_engineer

    path, password = cell_file.parent / read_any_file(cell_file).desk.engineers, None
    if not remove and sys.stdin.isatty():
        password = typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    elif not remove:
        password = sys.stdin.readline().rstrip("\r\n")
    set_engineer(path, name, password)
    Output(as_json).say(f"{name} is now an {'operator' if remove else 'engineer'}.")
