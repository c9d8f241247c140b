"""`aoi demo --station`: lays boards in the virtual cell while the station is shown."""

import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from aoi_bringup.cli.output import Output
from aoi_bringup.cli.virtual_run import VirtualRun
from aoi_cell.desk.engineers import set_engineer
from aoi_core.desk.live import GetStatus
from aoi_core.errors import AoiError
from aoi_rqt.ros.link import link_to
from aoi_rqt.window import show_station

ENGINEER = "engineer"


def show_demo(
    run: VirtualRun,
    folder: Path,
    output: Output,
    *,
    boards: int,
    inspect: Callable[[int], object],
    drawn: Callable[[int], tuple[Path, Path, object]],
) -> None:
    """Inspects so many boards by itself. Then it lays another after each scan that is ordered."""
    ros, password, closed = run.cell.ros, secrets.token_hex(3), threading.Event()
    set_engineer(folder / run.cell.desk.engineers, ENGINEER, password)
    client = run.client()
    hint = f"Sign in with any name, or as {ENGINEER} with the password {password}."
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
