"""A cell that this process starts, uses and stops."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from aoi_bringup.cell_file import CellFile
from aoi_bringup.graph import cell_graph
from aoi_bringup.ros.client import CellClient
from aoi_bringup.supervisor import Supervisor

START_S = 180


@dataclass(frozen=True)
class RunningCell:
    supervisor: Supervisor
    client: CellClient


@contextmanager
def running_cell(cell: CellFile, folder: Path) -> Iterator[RunningCell]:
    """Enters once the cell is active. The nodes' output goes to `nodes.log` in the folder."""
    with (
        (folder / "nodes.log").open("a", encoding="utf-8") as log,
        Supervisor(cell_graph(cell, folder), log) as supervisor,
        # While the cell node lives, it answers for the others.
        CellClient(cell.ros, check=lambda: supervisor.check("cell")) as client,
    ):
        client.wait_until_active("cell", START_S, supervisor.check)
        yield RunningCell(supervisor, client)
