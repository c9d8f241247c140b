"""Has a running cell take the pictures to teach from."""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from aoi_bringup.cell_file import read_cell_file
from aoi_bringup.cli.output import Output
from aoi_bringup.ros.running import cell_started_from
from aoi_core.errors import BadInput
from aoi_inspection.teaching.teach import teach_finding
from aoi_recipe.store import save_recipe


def scan_good_boards(
    cell_file: Path,
    size_mm: tuple[float, float],
    count: int,
    to_lay: Sequence[Path],
    output: Output,
) -> tuple[list[Path], float]:
    """The pictures and their scale. The first board is scanned twice, once to learn to find it."""
    if to_lay and not read_cell_file(cell_file).virtual:
        raise BadInput(f"{cell_file}: only a virtual cell can be laid pictures; use --boards")
    pictures = list[Path]()
    # The cell must be able to read the recipe, and its own folder is known to be shared.
    with (
        cell_started_from(cell_file) as client,
        tempfile.TemporaryDirectory(prefix=".teaching-", dir=cell_file.parent.absolute()) as finder,
    ):
        for number in range(count):
            if to_lay:
                heights = to_lay[number].with_suffix(".heights.png")
                client.load_board(to_lay[number], heights=heights if heights.exists() else None)
            else:
                output.say(f"Lay good board {number + 1} of {count}, then press Enter.")
                if not sys.stdin.readline():
                    raise BadInput(f"the input ended after {number} of {count} boards")
            progress = output.scan_progress(f"Good board {number + 1}")
            if not number:
                first, um_per_px = client.photograph(size_mm=size_mm, progress=progress)
                save_recipe(teach_finding(first, um_per_px), Path(finder))
                first.unlink()
            pictures.append(client.photograph(recipe=finder, progress=progress)[0])
            output.say(f"Scanned {pictures[-1]}.")
    return pictures, um_per_px
