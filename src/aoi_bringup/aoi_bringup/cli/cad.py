"""The commands that read CAD files."""

from pathlib import Path
from typing import Annotated

import typer

from aoi_bringup.cli.output import JsonOption, Output

_KEYS = ("part", "x_mm", "y_mm", "rotation_deg", "side", "package", "value")


def placement(
    file: Annotated[Path, typer.Argument(help="Text, CSV or a workbook.", readable=False)],
    as_json: JsonOption = False,
) -> None:
    """Read a pick-and-place file: each part's centre, in mm on the file's own axes."""
    from aoi_recipe.cad.placement import read_placements

    placements = read_placements(file)
    with Output(as_json) as output:
        output.table({key: getattr(placed, key) for key in _KEYS} for placed in placements)
        if not placements:
            output.say(f"{file}: it lists no parts")
