"""The commands that show and change a recipe. Every change is a new revision."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aoi_bringup.cli.arguments import BOX, RecipeArgument, box_from
from aoi_bringup.cli.output import JsonOption, Output
from aoi_core.errors import BadInput, NotInspectable

if TYPE_CHECKING:
    from aoi_recipe.recipe import Recipe

app = typer.Typer(help="Show and change a recipe's revisions.", no_args_is_help=True)
RevisionArgument = Annotated[int | None, typer.Argument(help="A revision's number.")]


@app.command()
def log(recipe: RecipeArgument, as_json: JsonOption = False) -> None:
    """List the revisions. The last is current."""
    from aoi_recipe.store import read_manifest, revisions_of

    manifests = {int(path.name): read_manifest(path) for path in revisions_of(recipe)}
    Output(as_json).table(
        {"revision": number, "boards": len(manifest.taught_from), "change": manifest.change}
        for number, manifest in manifests.items()
    )


@app.command()
def diff(
    recipe: RecipeArgument,
    old: RevisionArgument = None,
    new: RevisionArgument = None,
    as_json: JsonOption = False,
) -> None:
    """Show what differs between two revisions; by default, the last two."""
    from aoi_recipe.history import differences
    from aoi_recipe.store import load_recipe

    pair = _numbered(recipe, old, default=-2), _numbered(recipe, new, default=-1)
    rows = [{"what": w, "old": a, "new": b} for w, a, b in differences(*map(load_recipe, pair))]
    output = Output(as_json)
    output.table(rows)  # type: ignore[arg-type]
    if not rows:
        output.say(f"{pair[0]} and {pair[1]} do not differ.")


@app.command()
def rollback(
    recipe: RecipeArgument, to: RevisionArgument = None, as_json: JsonOption = False
) -> None:
    """Make an earlier revision current again; by default, one step further back."""
    from dataclasses import replace

    from aoi_recipe.store import load_recipe, read_manifest

    restored = re.fullmatch(
        r"goes back to (\d+)", read_manifest(_numbered(recipe, None, default=-1)).change
    )
    if to is None and restored:
        to = int(restored[1]) - 1
    earlier = _numbered(recipe, to, default=-2)
    _save(
        replace(load_recipe(earlier), change=f"goes back to {int(earlier.name)}"), recipe, as_json
    )


@app.command()
def ignore(
    recipe: RecipeArgument,
    box: Annotated[str, typer.Argument(metavar=BOX, help="In golden pixels.")],
    undo: Annotated[bool, typer.Option("--undo", help="Inspect this region again.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Stop inspecting a region."""
    from aoi_recipe.history import with_ignored
    from aoi_recipe.store import load_recipe

    _save(with_ignored(load_recipe(recipe), box_from(box), again=undo), recipe, as_json)


@app.command()
def accept(
    recipe: RecipeArgument,
    image: Annotated[Path, typer.Argument(help="A board that shows the variant.")],
    part: Annotated[
        str | None, typer.Option(help="Also for parts of its package and value.")
    ] = None,
    box: Annotated[str | None, typer.Option(metavar=BOX, help="A place, such as a call's.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Accept another look of a part or a place, besides the taught one."""
    from aoi_core.images import read_image
    from aoi_recipe.history import with_part_accepted, with_place_accepted
    from aoi_recipe.store import load_recipe

    if bool(part) == bool(box):
        raise BadInput("give --part or --box")
    current, picture = load_recipe(recipe), read_image(image)
    try:
        if part:
            changed = with_part_accepted(current, picture, part)
        else:
            changed = with_place_accepted(current, picture, box_from(box or ""))
    except NotInspectable as error:
        raise BadInput(f"{image}: {error}") from None
    _save(changed, recipe, as_json)


@app.command()
def tolerance(
    recipe: RecipeArgument,
    name: Annotated[str, typer.Argument(help="A part, or a package.")],
    offset_mm: Annotated[float | None, typer.Option(help="Along either of its axes.")] = None,
    rotation_deg: Annotated[float | None, typer.Option(help="To either side.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Set how far a part may lie from its place."""
    from aoi_recipe.history import with_tolerance
    from aoi_recipe.store import load_recipe

    changed = with_tolerance(
        load_recipe(recipe), name, offset_mm=offset_mm, rotation_deg=rotation_deg
    )
    _save(changed, recipe, as_json)


def _numbered(recipe: Path, number: int | None, *, default: int) -> Path:
    from aoi_recipe.store import revisions_of

    revisions = revisions_of(recipe)
    if number is None and len(revisions) < -default:
        raise BadInput(f"{recipe}: it has only one revision")
    if number is None:
        return revisions[default]
    if (named := recipe / f"{number:04d}") not in revisions:
        raise BadInput(f"{recipe}: no revision {number}; see `aoi recipe log`")
    return named


def _save(changed: "Recipe", folder: Path, as_json: bool) -> None:
    from aoi_recipe.store import save_recipe

    Output(as_json).say(f"{save_recipe(changed, folder)} is now current. It {changed.change}.")
