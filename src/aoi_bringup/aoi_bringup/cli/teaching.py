"""`aoi teach`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aoi_bringup.cli.arguments import (
    BOX,
    ModelOption,
    RecipeArgument,
    SeedOption,
    box_from,
    in_panel,
)
from aoi_bringup.cli.output import JsonOption, Output
from aoi_bringup.cli.recipes import tell_proof
from aoi_core.errors import BadInput

if TYPE_CHECKING:
    from aoi_core.geometry import Array
    from aoi_inspection.board.marks import MarkHint
    from aoi_recipe.cad.files import Cad
    from aoi_recipe.recipe import Recipe

_CAD, _CELL, _PANEL = "CAD data", "Scanning the boards with a running cell", "Panels"


def teach(
    recipe: RecipeArgument,
    images: Annotated[
        list[Path] | None, typer.Argument(help="Pictures of good boards.", readable=False)
    ] = None,
    um_per_px: Annotated[float | None, typer.Option(help="The first image's scale.")] = None,
    mark: Annotated[
        list[str] | None,
        typer.Option(metavar="disc|cross:X,Y", help="A fiducial in the first image; give 2 to 8."),
    ] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar=BOX, help="Not inspected.")] = None,
    outline: Annotated[
        str | None, typer.Option(metavar='"X,Y X,Y ..."', help="The board's corners, in turn.")
    ] = None,
    parts: Annotated[
        Path | None, typer.Option(help="A CSV file of part,x0,y0,x1,y1,type,polarised.")
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="PART", help="A part that need not be covered.")
    ] = None,
    whole_picture: Annotated[
        bool, typer.Option("--whole-picture", help="Take none of it for background.")
    ] = False,
    serials: Annotated[bool, typer.Option(help="Read barcodes, or else compare them.")] = True,
    model: ModelOption = None,
    seed: SeedOption = 0,
    backbone: Annotated[
        Path | None, typer.Option(help="The pretrained weights, where the hub is out of reach.")
    ] = None,
    placement: Annotated[list[Path] | None, in_panel(_CAD, "A pick-and-place file.")] = None,
    bom: Annotated[Path | None, in_panel(_CAD, "Says which parts are not fitted.")] = None,
    gerber: Annotated[list[Path] | None, in_panel(_CAD, "A file, a folder or a zip.")] = None,
    side: Annotated[
        str | None, in_panel(_CAD, "Else the picture tells.", metavar="top|bottom")
    ] = None,
    sub_board: Annotated[
        str | None, in_panel(_PANEL, "Round one; its repeats are found.", metavar=BOX)
    ] = None,
    bad_mark: Annotated[
        str | None, in_panel(_PANEL, "Inked to skip that sub-board.", metavar=BOX)
    ] = None,
    cell: Annotated[Path | None, in_panel(_CELL, "Its file. A virtual one is laid IMAGES.")] = None,
    size_mm: Annotated[
        str | None, in_panel(_CELL, "The board's size.", metavar="WIDTHxHEIGHT")
    ] = None,
    boards: Annotated[int | None, in_panel(_CELL, "How many you will lay; else 5.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Make a recipe, or its next revision, from good boards."""
    from aoi_core.revisions import newest_revision
    from aoi_inference.siamese.model import SiameseModel
    from aoi_inspection.teaching import teach as teaching
    from aoi_inspection.teaching.options import Listener, TeachOptions, check_options
    from aoi_inspection.teaching.page import PAGE, save_with_page
    from aoi_recipe.cad.part_list import read_part_list
    from aoi_recipe.store import check_writable, read_manifest, revision_id

    check_writable(recipe)
    if bool(cell) != bool(size_mm) or (boards is not None and (images or not cell)):
        raise BadInput("--cell and --size-mm go together, with --boards in place of images")
    if cell and (um_per_px or mark or ignore or sub_board or outline or parts):
        raise BadInput(
            "a scan sets the pixels and the scale; teach again from the pictures it keeps"
        )
    lesson = TeachOptions(
        um_per_px=um_per_px,
        marks=[_mark_hint(text) for text in mark or ()],
        cad=_cad(placement or [], bom, gerber or [], side),
        parts=read_part_list(parts) if parts else (),
        excluded_parts=exclude or (),
        outline=None if outline is None else _outline(outline),
        ignored=[box_from(text) for text in ignore or ()],
        sub_board=box_from(sub_board) if sub_board else None,
        bad_mark=box_from(bad_mark) if bad_mark else None,
        whole_picture=whole_picture,
        serials=serials,
        model=SiameseModel(model, threads=1),
        backbone=backbone,
        seed=seed,
    )
    paths = images or []
    to_lay = 5 if boards is None else boards
    count = to_lay if cell and not paths else len(paths)
    check_options(lesson, count)
    with Output(as_json) as output:
        if cell and size_mm:
            from aoi_bringup.cli.scanned import scan_good_boards

            paths, scale = scan_good_boards(cell, _size(size_mm), count, paths, output)
            lesson = replace(lesson, um_per_px=scale)
        taught = teaching.teach(paths, lesson, Listener(output.say, output.counter))
        if earlier := newest_revision(recipe):
            taught = _with_classes_of(earlier, taught, output)
        output.progress("Saving the recipe")
        revision = save_with_page(taught, recipe)
        _describe(taught, revision, output)
        if earlier and read_manifest(earlier).change != taught.change:
            output.say(
                f"What was ignored, accepted or set by hand in {earlier} is not carried over; "
                "`aoi recipe diff` lists it."
            )
        tell_proof(replace(taught, revision=revision_id(revision)), recipe / PAGE, output)


def _with_classes_of(earlier: Path, taught: "Recipe", output: Output) -> "Recipe":
    from aoi_recipe.store import load_recipe, read_manifest

    try:
        if not read_manifest(earlier).classes:
            return taught
        old = load_recipe(earlier)
        scales = old.um_per_px, taught.um_per_px
        ratio = (
            scales[0] / scales[1]
            if scales[0] and scales[1]
            else taught.board.width / old.board.width
        )
        if taught.is_loose or not 0.75 < ratio < 1.33:
            raise BadInput("these pictures have another scale, or match too little")
    except BadInput as error:
        output.say(f"Classes learned from masks are not carried over: {error}")
        return taught
    return replace(taught, classes=old.classes)


def _mark_hint(text: str) -> "MarkHint":
    number = r"\s*(\d{1,6}(?:\.\d*)?)\s*"
    if not (parts := re.fullmatch(rf"(disc|cross):{number},{number}", text.strip().lower())):
        raise BadInput(f"--mark {text}: expected a kind and a pixel on it, such as disc:72,80")
    return "disc" if parts[1] == "disc" else "cross", float(parts[2]), float(parts[3])


def _outline(text: str) -> "Array":
    import numpy as np

    number = r"-?[0-9]{1,5}(?:\.[0-9]*)?"
    points = re.sub(r"\s*,\s*", ",", text).split()
    if len(points) < 2 or not all(re.fullmatch(f"{number},{number}", each) for each in points):
        raise BadInput(
            f"--outline {text}: expected the board's corners in pixels of the first image, such "
            'as "40,30 900,30 900,620 40,620"'
        )
    return np.array([point.split(",") for point in points], float)


def _size(text: str) -> tuple[float, float]:
    if not (sides := re.fullmatch(r"(\d{1,4}(?:\.\d*)?) ?x ?(\d{1,4}(?:\.\d*)?)", text.lower())):
        raise BadInput(f"--size-mm {text}: expected a width and a height, such as 100x80")
    return float(sides[1]), float(sides[2])


def _cad(
    placements: Sequence[Path], bom: Path | None, gerbers: Sequence[Path], side: str | None
) -> "Cad | None":
    if not (placements or bom or gerbers or side):
        return None
    from aoi_recipe.cad.files import CadFiles, read_cad

    if side and side.lower() not in ("top", "bottom"):
        raise BadInput(f"--side {side}: expected top or bottom")
    chosen = None if not side else "top" if side.lower() == "top" else "bottom"
    return read_cad(CadFiles(placements, bom, gerbers, chosen))  # type: ignore[arg-type]


def _describe(recipe: "Recipe", revision: Path, output: Output) -> None:
    from aoi_core.geometry import Box
    from aoi_recipe.store import OVERLAY

    size = "x".join(map(str, recipe.board.size))
    output.say(f"Taught {revision} from {len(recipe.taught_from)} image(s) of {size} px.")
    if (extent := Box.around(recipe.outline)).area < 0.95 * recipe.board.area:
        output.say(
            f"The board lies within {tuple(extent)}. The rest is background, and not "
            "inspected; correct that with --outline or --whole-picture."
        )
    if recipe.parts:
        output.say(f"It knows {len(recipe.parts)} parts; check them in {revision / OVERLAY}.")
    for place in recipe.serials:
        output.say(f"The barcode in {tuple(place)} is read as a serial number, and not compared.")
    if recipe.sub_boards:
        output.say(f"The panel has {len(recipe.sub_boards)} sub-boards, numbered in reading order.")
    if len(recipe.anchors) < 2 and not recipe.marks and not recipe.is_loose:
        output.say("It has no two unmistakable patches, so a scan needs --mark to find it.")
