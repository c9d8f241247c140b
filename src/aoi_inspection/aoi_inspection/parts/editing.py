"""Changes to a recipe's parts: another look, and a tolerance."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import cv2
import numpy as np

from aoi_core.errors import BadInput
from aoi_core.geometry import translation
from aoi_inspection.board.window import AlignedWindow
from aoi_inspection.parts.cad import checks as cad_checks
from aoi_inspection.parts.cad.body import body_half
from aoi_inspection.parts.cad.pose import cut, half_of, middle, turned_round
from aoi_inspection.parts.finding import Finding, Scene
from aoi_inspection.parts.listed import checks as listed_checks
from aoi_inspection.parts.listed.learning import cut_specimen, room_for
from aoi_recipe.part import Part
from aoi_recipe.parts.known import KnownPart
from aoi_recipe.recipe import Recipe

if TYPE_CHECKING:
    from aoi_core.desk.recipes import DrawnPart

MAX_LOOKS = 8


def parts_named(parts: "Sequence[Part | DrawnPart]", name: str) -> set[str]:
    """The part of this name, or else those of this package."""
    own = {part.name for part in parts if part.name == name}
    return own or {part.name for part in parts if part.package.lower() == name.lower()}


def with_tolerance(
    recipe: Recipe, name: str, *, offset_mm: float | None, rotation_deg: float | None
) -> Recipe:
    """`name` is a part, or else a package."""
    chosen = parts_named([known.part for known in recipe.parts], name)
    if not chosen:
        packages = ", ".join(sorted({known.part.package for known in recipe.parts} - {""}))
        hint = f"its packages are {packages}" if packages else "see `aoi teach --placement`"
        raise BadInput(f"the recipe has no part or package '{name}'; {hint}")
    if offset_mm is not None and not recipe.um_per_px:
        raise BadInput("the recipe has no scale for --offset-mm; teach it again with --um-per-px")
    mm_per_px, changes = (recipe.um_per_px or 0) / 1000, {}
    if offset_mm is not None:
        changes["max_offset_px"] = round(offset_mm / mm_per_px, 2)
    if rotation_deg is not None:
        changes["max_rotation_deg"] = rotation_deg
    if (
        not changes
        or not 0.3 <= changes.get("max_offset_px", 1) <= 200
        or not 0 < changes.get("max_rotation_deg", 1) <= 45
    ):
        offsets = f"--offset-mm, from {0.3 * mm_per_px:.3g} to {200 * mm_per_px:.3g}, or "
        raise BadInput(f"give {offsets * bool(mm_per_px)}--rotation-deg, up to 45")
    parts = tuple(replace(k, **changes) if k.part.name in chosen else k for k in recipe.parts)  # type: ignore[arg-type]
    return replace(recipe, parts=parts, change=f"sets the tolerance of {name}")


def fitted_part(recipe: Recipe, name: str) -> KnownPart:
    known = next((k for k in recipe.parts if k.part.name == name and k.is_learned), None)
    if not known:
        raise BadInput(
            f"the recipe has no fitted part '{name}'; without CAD data or a part list, use --box"
        )
    return known


def with_look_accepted(recipe: Recipe, name: str, window: AlignedWindow) -> Recipe:
    """Every part of this package and value may from now on look as this one does in `window`.

    A listed part keeps the look to itself, since its twins may lie in any quarter turn.
    """
    shown, scene = fitted_part(recipe, name), Scene(window.found, window.region)
    if max(len(shown.looks), 1 + sum(each.accepted for each in shown.specimens)) >= MAX_LOOKS:
        raise BadInput(f"{name} already has {MAX_LOOKS} looks, which is the limit")
    checks = listed_checks if shown.specimens else cad_checks
    finding = checks.examine(shown, scene, 1, 1)
    if {"missing", "reversed"} & set(finding.faults):
        raise BadInput(
            f"{name} seems missing or reversed there; if that is right, accept its --box"
        )

    def accepting(known: KnownPart) -> KnownPart:
        if known.specimens:
            return _with_specimen(known, finding, scene) if known is shown else known
        kinds = {(each.part.package or each.part.name, each.part.value) for each in (known, shown)}
        if not known.is_learned or len(kinds) > 1:
            return known
        return _with_look(known, finding, scene)

    return replace(
        recipe, parts=tuple(map(accepting, recipe.parts)), change=f"accepts a variant of {name}"
    )


def _with_specimen(known: KnownPart, finding: Finding, scene: Scene) -> KnownPart:
    # Where the new look is unlike all the old ones, their fit says nothing of where it lies.
    room = known.box if "wrong_part" in finding.faults else room_for(finding)
    specimen = replace(cut_specimen(known, scene, room, ()), accepted=True)
    return replace(known, specimens=(*known.specimens, specimen))


def _with_look(known: KnownPart, finding: Finding, scene: Scene) -> KnownPart:
    shown, half = finding.known, half_of(known.looks[0])
    place = translation(-scene.region.x0, -scene.region.y0) @ shown.part.board_from_part
    look = cut(scene.picture, place @ finding.part_from_body, half)
    # A twin may lie the other way round in its own axes.
    x, y = np.minimum(body_half(known.part), body_half(shown.part)).tolist()
    own, theirs = (middle(each.looks[0], (x, y)) for each in (known, shown))
    is_turned = cv2.norm(own, turned_round(theirs)) < cv2.norm(own, theirs)
    return replace(known, looks=(*known.looks, turned_round(look) if is_turned else look))
