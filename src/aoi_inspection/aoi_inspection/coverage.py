"""What a recipe catches of the defects that teaching planted, and setting its sensitivity."""

from dataclasses import dataclass, replace
from typing import TypeVar

from aoi_core.errors import BadInput
from aoi_core.geometry import Box
from aoi_recipe.proof import PlantedDefect
from aoi_recipe.recipe import Recipe
from aoi_recipe.sensitivity import LEAST, MOST, Sensitivity

MISSING = "missing"
_NAMED = 5
Key = TypeVar("Key")


@dataclass(frozen=True)
class Outcome:
    planted: PlantedDefect
    evidence: float
    """At the recipe's sensitivity."""

    @property
    def is_caught(self) -> bool:
        return self.evidence >= 1


def outcomes_of(recipe: Recipe) -> list[Outcome]:
    """Of the planted defects, but for those in regions that have since been ignored.

    The proof does not say which pixel of a defect gave its evidence, so the lowest sensitivity
    within its box counts.
    """
    parts, sensitivity = {known.part.name: known.part for known in recipe.parts}, recipe.sensitivity
    overridden = [part for part in parts.values() if sensitivity.override_of(part)]

    def level_at(planted: PlantedDefect) -> float:
        box = Box(*planted.box)
        if part := parts.get(planted.part or ""):
            return sensitivity.override_of(part) or sensitivity.least_over(box, [])
        return sensitivity.least_over(box, overridden)

    return [
        Outcome(planted, planted.evidence * level_at(planted))
        for planted in (recipe.proof.planted if recipe.proof else ())
        if not any(box.intersection(Box(*planted.box)) == planted.box for box in recipe.ignored)
    ]


def with_sensitivity(
    recipe: Recipe,
    level: float | None,
    *,
    part: str | None = None,
    package: str | None = None,
    box: Box | None = None,
) -> Recipe:
    """For the whole recipe, or for one of the three. None takes a value back."""
    if level is not None and not LEAST <= level <= MOST:
        raise BadInput(f"the sensitivity must be from {LEAST:g} to {MOST:g}, not {level:g}")
    if sum(each is not None for each in (part, package, box)) > 1:
        raise BadInput("give one of --part, --package and --box")
    _check_place(recipe, part, package, box)
    old = recipe.sensitivity
    regions, packages, parts = dict(old.regions), dict(old.packages), dict(old.parts)
    if part is not None:
        where, before = f"of part {part}", _put(parts, part, level)
    elif package is not None:
        where, before = f"of package {package}", _put(packages, package.lower(), level)
    elif box is not None:
        where, before = f"in {tuple(box)}", _put(regions, (box.x0, box.y0, box.x1, box.y1), level)
    else:
        where, before = "of the recipe", None if old.recipe == 1 else old.recipe
    if level is None and before is None:
        raise BadInput(f"the sensitivity {where} is not set; `aoi recipe sensitivity` lists them")
    overall = (level or 1) if (part, package, box) == (None, None, None) else old.recipe
    new = Sensitivity(
        recipe=overall, regions=tuple(regions.items()), packages=packages, parts=parts
    )
    change = f"takes back the sensitivity {where}"
    if level is not None:
        change = f"sets the sensitivity {where} to {level:g}"
    changed = replace(recipe, sensitivity=new, change=change)
    if level is not None and level < 1 and not (recipe.proof and recipe.proof.planted):
        raise BadInput(
            "the recipe has no planted defects to show that it would still catch a missing part "
            "at a sensitivity under 1; teach it again first"
        )
    check_covered(changed)
    return changed


def check_covered(recipe: Recipe) -> None:
    """Refuse a sensitivity at which a missing part that teaching caught would pass."""
    excluded = recipe.proof.excluded if recipe.proof else ()
    lost = [
        each.planted
        for each in outcomes_of(recipe)
        if each.planted.kind == MISSING and each.planted.evidence >= 1 and not each.is_caught
        if each.planted.part not in excluded
    ]
    if lost:
        places = list(dict.fromkeys(planted.part or str(planted.box) for planted in lost))
        more = f" and {len(places) - _NAMED} more" * (len(places) > _NAMED)
        needed = min(1, 1 / min(planted.evidence for planted in lost) + 0.005)
        raise BadInput(
            f"at that sensitivity, a missing part would pass at {', '.join(places[:_NAMED])}"
            f"{more}; keep it at {needed:.2f} or more there"
        )


def effect_of(old: Recipe, new: Recipe) -> str:
    """What a change of sensitivity does, as far as the proof can tell."""
    if not new.proof or not (outcomes := outcomes_of(new)):
        return "The recipe has no planted defects to show what that changes."
    before, now = (sum(not o.is_caught for o in each) for each in (outcomes_of(old), outcomes))
    words = f"{now} of {len(outcomes)} planted defects would now escape; before, {before} did."
    level, held_out = new.sensitivity.recipe, new.proof.held_out
    if held_out and new.sensitivity == Sensitivity(recipe=level):
        failed = sum(board.evidence * level >= 1 for board in held_out)
        words += f" {failed} of {len(held_out)} held-out good boards would fail."
    return words


def _check_place(recipe: Recipe, part: str | None, package: str | None, box: Box | None) -> None:
    parts = [known.part for known in recipe.parts]
    if (part, package) != (None, None) and not parts:
        raise BadInput("the recipe knows no parts; use --box, or teach it with --parts or CAD data")
    if part is not None and part not in {each.name for each in parts}:
        raise BadInput(f"the recipe has no part '{part}'; its teaching page lists them")
    packages = sorted({each.package for each in parts} - {""})
    if package is not None and package.lower() not in map(str.lower, packages):
        known = ", ".join(packages) or "none"
        raise BadInput(f"the recipe has no package '{package}'; it has {known}")
    if box is not None and not box.overlaps(recipe.board):
        size = "x".join(map(str, recipe.board.size))
        raise BadInput(f"{tuple(box)} is outside the golden image, which has {size} px")


def _put(levels: dict[Key, float], key: Key, level: float | None) -> float | None:
    """Gives the value that was there."""
    before = levels.pop(key, None)
    if level is not None:
        levels[key] = level
    return before
