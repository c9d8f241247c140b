"""The command that measures this PC."""

import os
import statistics
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from aoi_bringup.cli.arguments import work_folder
from aoi_bringup.cli.output import JsonOption, Output
from aoi_core.errors import AoiError

if TYPE_CHECKING:
    from aoi_core.results import Result

UM_PER_PX, TAUGHT_BOARDS, REPEATS = 15, 5, 3


def benchmark(
    megapixels: Annotated[float, typer.Option(min=2, max=200, help="The board's size.")] = 18,
    files_only: Annotated[bool, typer.Option("--files-only", help="Start no cell.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Measure how fast this PC inspects a rendered board: from a file, and in a whole cell."""
    from aoi_bringup.ros.running import running_cell
    from aoi_bringup.speed import timed_cell, write_boards
    from aoi_core.images import read_image
    from aoi_inference.siamese.model import SiameseModel
    from aoi_inspection.naming import LocalNamer, named
    from aoi_inspection.pictures import PictureInspector
    from aoi_inspection.teaching.options import Listener, TeachOptions
    from aoi_inspection.teaching.teach import teach
    from aoi_recipe.cad.files import CadFiles, read_cad
    from aoi_recipe.store import save_recipe

    with Output(as_json) as output, work_folder(None) as folder:
        output.progress("Rendering boards")
        good, placement, board, _ = write_boards(folder, megapixels, UM_PER_PX, TAUGHT_BOARDS)
        lesson = TeachOptions(um_per_px=UM_PER_PX, cad=read_cad(CadFiles([placement], side="top")))
        recipe = teach(good, lesson, Listener(counter=output.counter))
        mpx, namer = recipe.board.area / 1e6, LocalNamer()
        inspector = PictureInspector(recipe, model := SiameseModel(threads=1))

        def from_a_file() -> "Result":
            return named(inspector.inspect("board", read_image(board)), namer)

        seconds = {"a PNG file": _median_s(from_a_file, output)}
        if not files_only:
            output.progress("Starting a virtual cell")
            with running_cell(timed_cell(save_recipe(recipe, folder / "recipe")), folder) as cell:
                cell.client.load_board(board)
                seconds["the cell"] = _median_s(lambda: cell.client.inspect("board")[0], output)
        output.say(
            f"{mpx:.1f} Mpx at {UM_PER_PX} µm with {len(recipe.parts)} parts, on "
            f"{len(os.sched_getaffinity(0))} cores. The network ran on the {model.device}."
        )
        output.table(
            {
                "from": name,
                "seconds": round(each, 2),
                "mpx_per_s": round(mpx / each, 1),
                "cm2_per_s": round(mpx / each * UM_PER_PX**2 / 100, 1),
            }
            for name, each in seconds.items()
        )


def _median_s(inspect: Callable[[], "Result"], output: Output) -> float:
    """The first board fills the caches, and is not counted."""
    seconds = []
    for _ in output.counted("Inspecting", range(1 + REPEATS)):
        start, result = time.monotonic(), inspect()
        seconds.append(time.monotonic() - start)
        if result.verdict != "fail":
            raise AoiError(f"the defective board gave '{result.verdict}': {result.reason}")
    return statistics.median(seconds[1:])
