"""The commands that commission a cell."""

from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from aoi_bringup.cli.arguments import CellArgument
from aoi_bringup.cli.output import JsonOption, Output
from aoi_core.errors import BadInput

TARGET_SQUARE_PX = 180


def calibrate(cell_file: CellArgument, as_json: JsonOption = False) -> None:
    """Home a running cell, measure its light, lens and stage, and store the result."""
    from aoi_bringup.ros.running import cell_started_from
    from aoi_camera.calibration.stored import RESIDUALS

    with Output(as_json) as output, cell_started_from(cell_file) as client:
        revision, measurements = client.calibrate(output.scan_progress("Calibrating"))
        output.table(
            {"name": name, "value": value, "unit": unit} for name, value, unit in measurements
        )
        output.say(f"The cell is ready. Its residuals are drawn in {revision / RESIDUALS}.")


def focus(
    cell_file: CellArgument,
    shots: Annotated[int, typer.Option(min=0, help="Stop after so many; 0 is never.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Show a live focus score, for setting the camera's height. Ctrl-C ends it."""
    from aoi_bringup.ros.running import cell_started_from

    best = 0.0
    with (
        suppress(KeyboardInterrupt),
        Output(as_json) as output,
        cell_started_from(cell_file) as client,
    ):
        for _ in range(shots) if shots else count():
            score = round(client.focus(), 2)
            best = max(best, score)
            bar = "#" * round(40 * score / max(best, 0.01))
            output.line({"score": score, "best": best}, f"{score:7.2f}  best {best:7.2f}  {bar}")


def target(
    cell_file: CellArgument,
    out: Annotated[Path, typer.Argument(help="A PDF, or a PNG that knows its resolution.")],
    as_json: JsonOption = False,
) -> None:
    """Draw the cell's ChArUco target, to be printed at full size."""
    from PIL import Image

    from aoi_bringup.cell_file import read_cell_file
    from aoi_core.charuco import draw_target

    config = read_cell_file(cell_file).cell
    if out.suffix.lower() not in (".pdf", ".png"):
        raise BadInput(f"{out}: end its name with .pdf or .png")
    dpi = TARGET_SQUARE_PX * 25.4 / config.target_square_mm
    picture = Image.fromarray(draw_target(config.target_squares, TARGET_SQUARE_PX) > 127)
    picture.save(out, dpi=(dpi, dpi))
    side_mm = config.target_squares * config.target_square_mm
    Output(as_json).say(f"Wrote {out}. Printed, its squares must span {side_mm:g} mm.")
