"""Changes to a recipe, each of which makes a new revision, and what differs between two."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from aoi_core.errors import BadInput
from aoi_core.geometry import Array, Box, Transform
from aoi_core.images import is_grey, without_colour
from aoi_inference.foreign_matter.model import MatterFiles, MatterModel
from aoi_inspection.board.marks import locate_board
from aoi_inspection.board.window import AlignedWindow, align_window
from aoi_inspection.parts.editing import fitted_part, with_look_accepted
from aoi_recipe.recipe import Recipe, Variant
from aoi_stitching.registration import Registrar

MAX_VARIANT_PX = 800
_CHANGED_LEVELS, _PLACES_SHOWN, _PLACED_PX = 30, 8, 8


def with_ignored(recipe: Recipe, box: Box, *, again: bool = False) -> Recipe:
    """With `again`, a region that was ignored is inspected again."""
    if again:
        if box not in recipe.ignored:
            raise BadInput(f"{tuple(box)} is not ignored; the recipe has {_boxes(recipe.ignored)}")
        rest = tuple(each for each in recipe.ignored if each != box)
        return replace(recipe, ignored=rest, change=f"inspects {tuple(box)} again")
    changed = replace(recipe, ignored=(*recipe.ignored, box), change=f"ignores {tuple(box)}")
    check_ignored(changed)
    return changed


def check_ignored(recipe: Recipe) -> None:
    if outside := [box for box in recipe.ignored if not box.overlaps(recipe.board)]:
        raise BadInput(f"the region to ignore, {tuple(outside[0])}, is outside the golden image")
    if recipe.ignored and not recipe.scope().on_board(recipe.board.grown(-8)).any():
        raise BadInput("the regions to ignore leave nothing of the board to inspect")


def with_matter(recipe: Recipe, model: Path | None) -> Recipe:
    if model is None:
        return replace(recipe, matter=None, change="no longer looks for foreign matter")
    if (loaded := MatterModel(model)).bands != 3 or recipe.is_loose:
        raise BadInput(
            f"{model}: it has {loaded.bands} bands; a recipe needs a model of its three lights, "
            "and boards that match in detail"
        )
    change = f"looks for foreign matter with model {loaded.revision}"
    return replace(recipe, matter=MatterFiles.read(loaded.folder), change=change)


def without_class(recipe: Recipe, name: str) -> Recipe:
    if not recipe.classes or not (gone := recipe.classes.named(name)):
        raise BadInput(f"the recipe was taught no class '{name}' from masks")
    rest = tuple(each for each in recipe.classes.classes if each is not gone)
    classes = replace(recipe.classes, classes=rest) if rest else None
    return replace(recipe, classes=classes, change=f"forgets {gone.about.name}")


def with_part_accepted(
    recipe: Recipe, image: Array, name: str, image_from_board: Transform | None = None
) -> Recipe:
    """Every part of this package and value may from now on look as this one does in `image`."""
    window = _view_of(recipe, image, fitted_part(recipe, name).extent, image_from_board)
    return with_look_accepted(recipe, name, window)


def with_place_accepted(
    recipe: Recipe, image: Array, box: Box, image_from_board: Transform | None = None
) -> Recipe:
    box = box.grown(8).intersection(recipe.board)
    if not box.area or max(box.size) > MAX_VARIANT_PX:
        raise BadInput(
            f"the box must be on the golden image, and within {MAX_VARIANT_PX} px a side"
        )
    view = _view_of(recipe, image, box, image_from_board)
    variant = Variant(box, view.found[box.within(view.region).slices].copy())
    change = f"accepts a variant at {tuple(box)}"
    return replace(recipe, variants=(*recipe.variants, variant), change=change)


def _view_of(
    recipe: Recipe, image: Array, box: Box, image_from_board: Transform | None
) -> AlignedWindow:
    if recipe.is_loose:
        raise BadInput("this recipe knows no places; teach it again with the picture added")
    image = without_colour(image) if is_grey(recipe.golden) else image
    search_px = _PLACED_PX
    if image_from_board is None:
        registrar = Registrar(recipe.golden, outline=recipe.outline)
        image_from_board, search_px = locate_board(image, recipe, registrar), registrar.error_px
    return align_window(
        image,
        image_from_board,
        box.grown(300).intersection(recipe.board),
        recipe=recipe,
        scope=recipe.scope(),
        search_px=search_px,
    )


def differences(old: Recipe, new: Recipe) -> Iterator[tuple[str, str, str]]:
    """What differs, with how it was and how it is."""
    before, after = _facts(old), _facts(new)
    for key in before | after:
        if before.get(key) != after.get(key):
            yield key, before.get(key, "none"), after.get(key, "none")
    if old.board == new.board and (places := _changed_places(old.golden, new.golden)):
        more = f" and {len(places) - _PLACES_SHOWN} more" * (len(places) > _PLACES_SHOWN)
        yield "golden image", "", f"differs at {_boxes(places[:_PLACES_SHOWN])}{more}"


def _facts(recipe: Recipe) -> dict[str, str]:
    facts = {
        "taught from": ", ".join(recipe.taught_from),
        "size": "x".join(map(str, recipe.board.size)),
        "µm a pixel": f"{recipe.um_per_px:.5g}" if recipe.um_per_px else "none",
        "board": _boxes([Box.around(recipe.outline)]),
        "marks": ", ".join(f"{m.kind} ({m.centre[0]:.0f}, {m.centre[1]:.0f})" for m in recipe.marks)
        or "none",
        "mean spread": f"{recipe.spread[::7, ::7].mean():.2f}",
        "surface limit": "the model's"
        if recipe.limits is None
        else f"{recipe.limits[0].min():.2f}",
        "model": recipe.model_revision or "any",
        "judged by": "appearance" if recipe.is_loose else "surface and parts",
        **recipe.sensitivity.facts(),
        "ignored": _boxes(recipe.ignored),
        "variants": _boxes([variant.box for variant in recipe.variants]),
        "barcodes": _boxes(recipe.serials),
        "foreign matter": recipe.matter.model.revision if recipe.matter else "not looked for",
        "sub-boards": _boxes([each.box for each in recipe.sub_boards]),
    }
    for each in recipe.classes.classes if recipe.classes else ():
        facts[f"class {each.about.name}"] = f"{len(each.examples)} example(s)"
    for known in recipe.parts:
        part, mm = known.part, known.max_offset_px * (recipe.um_per_px or 0) / 1000
        x, y = part.centre
        state = (
            f"{len(known.looks) or len(known.specimens)} look(s)"
            if part.fitted
            else "not to be fitted"
        )
        facts[f"part {part.name}"] = (
            f"{part.package} {part.value} at ({x:.0f}, {y:.0f}), {part.angle_deg:.0f}°; "
            f"±{mm:.3f} mm, ±{known.max_rotation_deg:g}°; {state}"
        )
    return facts


def _boxes(boxes: Sequence[Box]) -> str:
    return " ".join(",".join(map(str, box)) for box in boxes) or "none"


def _changed_places(old: Array, new: Array) -> list[Box]:
    """Largest first."""
    change = cv2.blur(cv2.absdiff(old, new), (7, 7))[::4, ::4].max(axis=2) > _CHANGED_LEVELS
    _, _, stats, _ = cv2.connectedComponentsWithStats(
        cv2.dilate(change.astype("u1"), np.ones((3, 3)))
    )
    boxes = [Box(x, y, x + w, y + h) for x, y, w, h in (4 * stats[1:, :4]).tolist()]
    return sorted(boxes, key=lambda box: -box.area)
