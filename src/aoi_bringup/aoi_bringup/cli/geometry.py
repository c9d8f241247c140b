"""The commands that measure on image files: stitching, and finding marks."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from aoi_bringup.cli.output import JsonOption, Output, board_name
from aoi_core.errors import AoiError, BadInput


class Shape(StrEnum):
    cross = "cross"
    disc = "disc"


def stitch(
    folder: Annotated[Path, typer.Argument(help="Where the tiles are.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The mosaic, a pyramidal TIFF.")],
    pattern: Annotated[str, typer.Option(help="The tiles' names.")] = "tile_{row}_{col}.png",
    overlap: Annotated[float, typer.Option(help="About how much neighbours share.")] = 0.15,
    as_json: JsonOption = False,
) -> None:
    """Stitch a grid of pictures. Rows run down and columns right."""
    from aoi_stitching.grid_files import find_grid, stitch_grid

    with Output(as_json) as output:
        grid = find_grid(folder, pattern)
        layout = stitch_grid(grid, out, overlap=overlap, progress=output.progress, warn=output.say)
        places = zip(
            grid.values(), layout.positions_px.tolist(), layout.measured.tolist(), strict=True
        )
        output.table(
            {"file": board_name(path), "x": round(x, 4), "y": round(y, 4), "measured": measured}
            for path, (x, y), measured in places
        )
        output.say(f"Wrote {out}.")


def locate(
    images: Annotated[list[Path], typer.Argument(help="Pictures of marks.", readable=False)],
    mark: Annotated[Shape, typer.Option(case_sensitive=False, help="What to look for.")],
    model: Annotated[Path | None, typer.Option(help="For crosses; else the shipped model.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Find the centre of the clearest mark in each picture."""
    from aoi_core.images import read_pixels
    from aoi_inference.cross.model import CrossModel
    from aoi_stitching.marks.cross import find_crosses
    from aoi_stitching.marks.disc import find_discs

    if model and mark != Shape.cross:
        raise BadInput("--model is for crosses; discs are found without one")
    network = CrossModel(model) if mark == Shape.cross else None
    rows = list[dict[str, object]]()
    with Output(as_json) as output:
        for done, path in enumerate(images):
            output.progress(f"Looking at {board_name(path)}", done, len(images))
            rows.append({"file": board_name(path), "found": False, "x": None, "y": None})
            try:
                image = read_pixels(path)
            except AoiError as error:
                rows[-1] |= output.refused(error)
                continue
            marks = find_crosses(image, network) if network else iter(find_discs(image))
            if found := next(marks, None):
                rows[-1] |= {
                    "found": True,
                    "x": round(found.centre[0], 4),
                    "y": round(found.centre[1], 4),
                }
        output.table(rows)
    raise typer.Exit(output.status)
