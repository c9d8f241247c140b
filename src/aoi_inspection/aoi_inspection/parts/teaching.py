"""Teaches a recipe its parts, sets their limits, and proves them on planted defects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from aoi_core.geometry import Array, Box
from aoi_inspection.parts.cad import limits as cad_limits
from aoi_inspection.parts.cad.learning import learn_parts
from aoi_inspection.parts.cad.presence import presence_doubts
from aoi_inspection.parts.listed import limits as listed_limits
from aoi_inspection.parts.listed.learning import learn_part, mask_colour_of
from aoi_inspection.teaching.options import Listener, TeachOptions
from aoi_recipe.parts.known import KnownPart
from aoi_recipe.proof import PlantedDefect
from aoi_recipe.recipe import Recipe


@dataclass(frozen=True)
class TaughtParts:
    recipe: Recipe
    planted: tuple[PlantedDefect, ...] = ()
    """A missing part at every fitted one, and a reversed one at every polarised one."""
    doubts: tuple[str, ...] = ()
    misplaced: tuple[tuple[int, Box], ...] = ()
    """Each board and part that is unlike the other boards', and was learned all the same."""
    held_out: Callable[[KnownPart, int], KnownPart] = lambda known, _: known

    def without(self, index: int) -> Recipe:
        """With the parts as they would be had that board not been taught. Its limits stay."""
        parts = tuple(self.held_out(known, index) for known in self.recipe.parts)
        return replace(self.recipe, parts=parts)


def teach_parts(
    recipe: Recipe, boards: Array, options: TeachOptions, listener: Listener
) -> TaughtParts:
    """`boards` are aligned, and the recipe's parts are placed on them."""
    if not recipe.parts:
        return TaughtParts(recipe)
    teach = _teach_listed if recipe.parts[0].part.listed else _teach_cad
    return teach(recipe, boards, options.seed, listener)


def _teach_listed(recipe: Recipe, boards: Array, seed: int, listener: Listener) -> TaughtParts:
    advance = listener.counter("Learning the parts", 2 * len(recipe.parts))
    colour, trials, defects = mask_colour_of(recipe), [], list[PlantedDefect]()
    for known in recipe.parts:
        trials.append(
            listed_limits.held_out(learn_part(known.part, recipe, boards, colour), boards)
        )
        advance()
    learned = {
        each.known.part.name: each for each in listed_limits.with_limits(trials, len(boards))
    }
    for number, each in enumerate(learned.values(), start=seed):
        defects += listed_limits.planted(each, boards, number)
        advance()
    parts = tuple(each.known for each in learned.values())
    odd = [
        (index, trial.learned.known, how) for trial in trials for index, how in trial.odd.items()
    ]
    names = recipe.taught_from or [f"picture {index + 1}" for index in range(len(boards))]
    doubts = [
        f"In {names[index]}, {known.part.name} seems {how}, and was not learned from it; "
        "check that it is a good board."
        for index, known, how in odd
    ]
    return TaughtParts(
        replace(recipe, parts=parts),
        tuple(defects),
        (*_absent(parts), *doubts),
        held_out=lambda known, index: learned[known.part.name].without(index).known,
    )


def _absent(parts: Sequence[KnownPart]) -> list[str]:
    names = ", ".join(known.part.name for known in parts if known.seems_absent)
    return [
        f"These parts seem absent from the taught boards, so their absence passes: {names}"
    ] * bool(names)


def _teach_cad(recipe: Recipe, boards: Array, seed: int, listener: Listener) -> TaughtParts:
    listener.counter("Learning the parts", 0)
    parts = [known.part for known in recipe.parts]
    learned = learn_parts(parts, boards, um_per_px=recipe.um_per_px or 1)
    known, odd = cad_limits.with_limits(learned, boards)
    doubts = tuple(presence_doubts(known, boards[0]))
    fitted = [each for each in known if each.part.fitted]
    advance, defects = listener.counter("Proving the parts", len(fitted)), list[PlantedDefect]()
    for number, each in enumerate(fitted, start=seed):
        defects += cad_limits.planted(each, learned, boards, number % len(boards))
        advance()
    return TaughtParts(
        replace(recipe, parts=known),
        tuple(defects),
        doubts,
        tuple(dict.fromkeys([*learned.misplaced, *odd])),
        lambda each, index: learned.without(each, index, boards[index]),
    )
