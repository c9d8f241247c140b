"""The commands that show and change a recipe. Every change is a new revision."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aoi_bringup.cli.arguments import (
    BOX,
    BackboneOption,
    FewShotOption,
    LabelOption,
    RecipeArgument,
    RevisionArgument,
    SeedOption,
    SupportOption,
    box_from,
)
from aoi_bringup.cli.output import JsonOption, Output
from aoi_core.errors import BadInput, NotInspectable
from aoi_core.revisions import numbered

if TYPE_CHECKING:
    from aoi_recipe.recipe import Recipe

app = typer.Typer(help="Show and change a recipe's revisions.", no_args_is_help=True)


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
    from aoi_inspection.editing import differences
    from aoi_recipe.store import load_recipe

    pair = numbered(recipe, old, default=-2), numbered(recipe, new, default=-1)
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
    from aoi_recipe.store import rolled_back

    _save(rolled_back(recipe, to), recipe, as_json)


@app.command()
def learn(
    recipe: RecipeArgument,
    name: Annotated[str, typer.Argument(metavar="CLASS", help="What to call the defect.")],
    support: SupportOption,
    label: LabelOption = None,
    model: FewShotOption = "resnet18",
    backbone: BackboneOption = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Find a kind of defect on later boards, from a few masks at the recipe's scale."""
    from aoi_recipe.few_shot import MaskLesson, add_class

    with Output(as_json) as output:
        lesson = MaskLesson(name, support, label, model, backbone, seed)
        revision = add_class(recipe, lesson, progress=output.share, say=output.say)
        output.say(f"{revision} is now current. It finds {name}.")


@app.command()
def forget(
    recipe: RecipeArgument,
    name: Annotated[str, typer.Argument(metavar="CLASS", help="One taught by `aoi recipe learn`.")],
    as_json: JsonOption = False,
) -> None:
    """Stop looking for a class that was taught from masks."""
    from aoi_inspection.editing import without_class
    from aoi_recipe.store import load_recipe

    _save(without_class(load_recipe(recipe), name), recipe, as_json)


@app.command()
def foreign_matter(
    recipe: RecipeArgument,
    model: Annotated[Path | None, typer.Argument(help="Trained on pictures of its boards.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Stop looking for it.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Also look for foreign matter in each window, by its three lights."""
    from aoi_inspection.editing import with_matter
    from aoi_recipe.store import load_recipe

    if undo == bool(model):
        raise BadInput("give a model, or --undo")
    _save(with_matter(load_recipe(recipe), model), recipe, as_json)


@app.command()
def ignore(
    recipe: RecipeArgument,
    box: Annotated[str, typer.Argument(metavar=BOX, help="In golden pixels.")],
    undo: Annotated[bool, typer.Option("--undo", help="Inspect this region again.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Stop inspecting a region."""
    from aoi_inspection.editing import with_ignored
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
    from aoi_inspection.editing import with_part_accepted, with_place_accepted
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
    from aoi_inspection.parts.editing import with_tolerance
    from aoi_recipe.store import load_recipe

    changed = with_tolerance(
        load_recipe(recipe), name, offset_mm=offset_mm, rotation_deg=rotation_deg
    )
    _save(changed, recipe, as_json)


@app.command()
def sensitivity(
    recipe: RecipeArgument,
    value: Annotated[
        float | None, typer.Argument(help="From 0.5 to 4; at 2, half as much is a defect.")
    ] = None,
    part: Annotated[str | None, typer.Option(help="Only for this part.")] = None,
    package: Annotated[str | None, typer.Option(help="Only for its parts.")] = None,
    box: Annotated[str | None, typer.Option(metavar=BOX, help="Only in this region.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take that value back.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Make the recipe stricter or more lenient. With no value, list what is set."""
    from aoi_inspection.coverage import effect_of, with_sensitivity
    from aoi_recipe.store import load_recipe

    is_asked = not undo and (value, part, package, box) == (None, None, None, None)
    if not is_asked and undo == (value is not None):
        raise BadInput("give a value, or --undo")
    current, output = load_recipe(recipe), Output(as_json)
    if is_asked:
        facts = current.sensitivity.facts().items()
        output.table({"what": what, "value": float(level)} for what, level in facts)
        return
    region = None if box is None else box_from(box)
    changed = with_sensitivity(current, value, part=part, package=package, box=region)
    _save(changed, recipe, as_json)
    output.say(effect_of(current, changed))


@app.command()
def page(
    recipe: RecipeArgument,
    out: Annotated[Path | None, typer.Option(help="Else RECIPE/teaching.html.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Write the page that shows the recipe's coverage and its expected false calls."""
    from aoi_inspection.teaching.page import PAGE, write_page
    from aoi_recipe.store import MANIFEST, load_recipe

    if out and out.exists() and out.suffix.lower() not in (".html", ".htm"):
        raise BadInput(f"{out}: exists, and is no .html file; name another")
    if ((path := out or recipe / PAGE).parent / MANIFEST).exists():
        raise BadInput(f"{path.parent}: is one revision, which never changes; give --out elsewhere")
    write_page(loaded := load_recipe(recipe), path)
    tell_proof(loaded, path, Output(as_json))


def tell_proof(recipe: "Recipe", page: Path, output: Output) -> None:
    from aoi_inspection.teaching.page import figures_of, summary_of

    doubts = recipe.proof.doubts if recipe.proof else ()
    about = {"revision": recipe.revision, "page": str(page), "boards": len(recipe.taught_from)}
    for line in summary_of(recipe):
        output.say(line)
    if output.as_json:
        output.line(
            {**about, "parts": len(recipe.parts), **figures_of(recipe), "doubts": doubts}, ""
        )
    output.say(f"See {page}" + (f", which has {len(doubts)} thing(s) to check." if doubts else "."))


def _save(changed: "Recipe", folder: Path, as_json: bool) -> None:
    from aoi_inspection.teaching.page import save_with_page

    Output(as_json).say(f"{save_with_page(changed, folder)} is now current. It {changed.change}.")
