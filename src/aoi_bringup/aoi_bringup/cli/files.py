"""The commands that work on image files, without the graph."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import typer

from aoi_bringup.cli.arguments import (
    ClassifierOption,
    ImagesArgument,
    ModelOption,
    RecipeArgument,
    SkipOption,
    skipped_from,
)
from aoi_bringup.cli.output import JsonOption, Output, board_name
from aoi_core.errors import AoiError, BadInput


def inspect(
    recipe: RecipeArgument,
    images: ImagesArgument,
    model: ModelOption = None,
    classifier: ClassifierOption = None,
    skip: SkipOption = "",
    as_json: JsonOption = False,
) -> None:
    """Inspect pictures against a recipe."""
    from aoi_core.images import read_image
    from aoi_core.results import Result
    from aoi_inference.siamese.model import SiameseModel
    from aoi_inspection.naming import LocalNamer, named
    from aoi_inspection.pictures import PictureInspector
    from aoi_recipe.store import load_recipe

    with Output(as_json, boards=map(board_name, images)) as output, ThreadPoolExecutor(1) as reader:
        skipped = skipped_from(skip)
        reading = reader.submit(read_image, images[0])
        # The tiles have a thread each already.
        inspector = PictureInspector(load_recipe(recipe), SiameseModel(model, threads=1))
        namer = LocalNamer(classifier)
        for done, path in enumerate(images):
            name, image = board_name(path), reading
            if done + 1 < len(images):
                reading = reader.submit(read_image, images[done + 1])
            output.progress(f"Inspecting {name}", done, len(images))
            try:
                result = named(inspector.inspect(name, image.result(), skipped=skipped), namer)
            except AoiError as error:
                result = Result.error(name, str(error))
            output.result(result)
    raise typer.Exit(output.status)


def compare(
    images: Annotated[list[Path], typer.Argument(metavar="GOLDEN TEST ...", readable=False)],
    model: ModelOption = None,
    classifier: ClassifierOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare pairs of pictures, with no recipe."""
    from aoi_core.images import read_image
    from aoi_core.results import Result
    from aoi_inference.siamese.model import SiameseModel
    from aoi_inspection.comparison import compare_pair
    from aoi_inspection.naming import LocalNamer, named
    from aoi_inspection.teaching.first_picture import recipe_of

    if len(images) % 2:
        raise BadInput(f"{images[-1]} has no partner; give pairs of GOLDEN TEST")
    with Output(as_json, boards=map(board_name, images[1::2])) as output:
        network, namer = SiameseModel(model), LocalNamer(classifier)
        for done, (golden, test) in enumerate(zip(images[::2], images[1::2], strict=True)):
            name = board_name(test)
            output.progress(f"Comparing {name}", done, len(images) // 2)
            try:
                recipe = recipe_of(read_image(golden))
                result = named(compare_pair(name, recipe, read_image(test), network), namer)
            except AoiError as error:
                result = Result.error(name, str(error))
            output.result(result)
    raise typer.Exit(output.status)
