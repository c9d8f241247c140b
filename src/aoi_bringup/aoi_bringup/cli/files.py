"""The commands that work on image files, without the graph."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aoi_bringup.cli.output import JsonOption, Output, board_name
from aoi_core.errors import AoiError, BadInput

if TYPE_CHECKING:
    from aoi_recipe.marks import MarkHint

RecipeArgument = Annotated[Path, typer.Argument(help="The recipe's folder.", readable=False)]
ImagesArgument = Annotated[list[Path], typer.Argument(help="Pictures of boards.", readable=False)]
ModelOption = Annotated[Path | None, typer.Option(help="A model folder; else the shipped model.")]


def _mark_hint(text: str) -> "MarkHint":
    number = r"\s*(\d{1,6}(?:\.\d*)?)\s*"
    if not (parts := re.fullmatch(rf"(disc|cross):{number},{number}", text.strip().lower())):
        raise BadInput(f"--mark {text}: expected a kind and a pixel on it, such as disc:72,80")
    return "disc" if parts[1] == "disc" else "cross", float(parts[2]), float(parts[3])


def teach(
    recipe: RecipeArgument,
    images: ImagesArgument,
    um_per_px: Annotated[float | None, typer.Option(help="The first image's scale.")] = None,
    mark: Annotated[
        list[str] | None,
        typer.Option(metavar="disc|cross:X,Y", help="A fiducial in the first image; give 2 to 8."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Make a recipe, or its next revision, from pictures of good boards."""
    from aoi_core.geometry import Box
    from aoi_recipe import teaching
    from aoi_recipe.recipe import check_writable, save_recipe

    check_writable(recipe)
    hints = [_mark_hint(text) for text in mark or ()]
    with Output(as_json) as output:
        advance = output.counter("Teaching", len(images) + 1)
        taught = teaching.teach(
            images, um_per_px=um_per_px, marks=hints, on_step=advance, warn=output.say
        )
        revision = save_recipe(taught, recipe)
        size = "x".join(map(str, taught.board.size))
        output.say(f"Taught {revision} from {len(images)} image(s) of {size} px.")
        if (extent := Box.around(taught.outline)).area < 0.95 * taught.board.area:
            output.say(f"The board lies within {tuple(extent)}; the rest need not be in a picture.")
        if len(taught.anchors) < 2 and not taught.marks:
            output.say("It has no two unmistakable patches, so a scan needs --mark to find it.")


def inspect(
    recipe: RecipeArgument,
    images: ImagesArgument,
    model: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Inspect pictures against a recipe."""
    from aoi_cell.inspection import PictureInspector
    from aoi_core.images import read_image
    from aoi_core.results import Result
    from aoi_inference.siamese.model import SiameseModel
    from aoi_recipe.recipe import load_recipe

    with Output(as_json, boards=map(board_name, images)) as output:
        inspector = PictureInspector(load_recipe(recipe), SiameseModel(model))
        for done, path in enumerate(images):
            name = board_name(path)
            output.progress(f"Inspecting {name}", done, len(images))
            try:
                result = inspector.inspect(name, read_image(path))
            except AoiError as error:
                result = Result.error(name, str(error))
            output.result(result)
    raise typer.Exit(output.status)


def compare(
    images: Annotated[list[Path], typer.Argument(metavar="GOLDEN TEST ...", readable=False)],
    model: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare pairs of pictures, with no recipe."""
    from aoi_cell.comparison import compare_pair
    from aoi_core.errors import NotInspectable
    from aoi_core.images import read_image
    from aoi_core.results import Result
    from aoi_inference.siamese.model import SiameseModel
    from aoi_recipe.teaching import recipe_of

    if len(images) % 2:
        raise BadInput(f"{images[-1]} has no partner; give pairs of GOLDEN TEST")
    with Output(as_json, boards=map(board_name, images[1::2])) as output:
        network = SiameseModel(model)
        for done, (golden, test) in enumerate(zip(images[::2], images[1::2], strict=True)):
            name = board_name(test)
            output.progress(f"Comparing {name}", done, len(images) // 2)
            try:
                try:
                    recipe = recipe_of(read_image(golden))
                except NotInspectable as error:
                    raise BadInput(f"{golden}: {error}") from None
                result = compare_pair(name, recipe, read_image(test), network)
            except AoiError as error:
                result = Result.error(name, str(error))
            output.result(result)
    raise typer.Exit(output.status)
