"""The commands that show the station, and say who is an engineer."""

import secrets
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aoi_bringup.cli.arguments import CellArgument
from aoi_bringup.cli.output import JsonOption, Output
from aoi_core.errors import AoiError

if TYPE_CHECKING:
    from aoi_bringup.cli.virtual_run import VirtualRun

DEMO_ENGINEER = "engineer"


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


def show_demo(
    run: "VirtualRun",
    folder: Path,
    output: Output,
    *,
    boards: int,
    inspect: Callable[[int], object],
    drawn: Callable[[int], tuple[Path, Path, object]],
) -> None:
    """Inspects so many boards by itself. Then it lays another after each scan that is ordered."""
    from aoi_cell.desk.engineers import set_engineer
    from aoi_core.desk.live import GetStatus
    from aoi_rqt.ros.link import link_to
    from aoi_rqt.window import show_station

    ros, password, closed = run.cell.ros, secrets.token_hex(3), threading.Event()
    set_engineer(folder / run.cell.desk.engineers, DEMO_ENGINEER, password)
    client = run.client()
    hint = f"Sign in with any name, or as {DEMO_ENGINEER} with the password {password}."
    output.say(hint)

    def feed() -> None:
        for number in (number for number in range(boards) if not closed.is_set()):
            inspect(number)
        seen, number = None, boards
        while not closed.wait(0.1):
            # Drawn ahead, so that the board is changed before anyone can start the next scan.
            ahead = drawn(number), drawn(number + 1)
            with suppress(AoiError):
                status = link.ask(GetStatus())
                is_idle = status.state == "ready" and not (status.job and status.job.is_running)
                if is_idle and seen != (now := (status.latest, status.job)):
                    # Odd boards are good, and only those are laid first and for teaching.
                    is_teaching = status.job and status.job.title.startswith("Scanning")
                    skip = bool(is_teaching or not seen) and not number % 2
                    client.load_board(ahead[skip][0], heights=ahead[skip][1])
                    seen, number = now, number + skip + 1

    with link_to(ros.namespace, ros.domain_id) as link:
        feeder = threading.Thread(target=feed, daemon=True)
        feeder.start()
        try:
            show_station(link, lambda window: window.session.say(hint))
        finally:
            closed.set()
            client.cancel()
            feeder.join(30)
