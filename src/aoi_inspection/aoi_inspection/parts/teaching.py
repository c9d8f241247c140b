"""Teaches a recipe its parts, sets their limits, and proves them on planted defects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from aoi_core.geometry import Array, Box
from aoi_inspection.parts.cad import limits as cad_limits
from aoi_inspection.parts.cad.learning import learn_parts
from aoi_inspection.parts.cad.presence import seems_fitted_against_bom, with_site
from aoi_inspection.parts.listed import limits as listed_limits
from aoi_inspection.parts.listed.learning import learn_part
from aoi_inspection.parts.solder_mask import mask_colour_of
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
    taught = teach(recipe, boards, options.seed, listener)
    missed = {each.part for each in taught.planted if each.kind == "reversed" and each.evidence < 1}
    plain = [k for k in taught.recipe.parts if k.part.name in missed and not k.seems_absent]
    doubts = _naming("These parts show no polarity mark, so they would pass if reversed", plain)
    return replace(taught, doubts=(*taught.doubts, *doubts))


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
    if not any(known.part.polarised for known in parts):
        doubts.append("The list marks no part as polarised, so none is tested for being reversed.")
    return TaughtParts(
        replace(recipe, parts=parts),
        tuple(defects),
        (*_absent(parts), *doubts),
        held_out=lambda known, index: learned[known.part.name].without(index).known,
    )


def _absent(parts: Sequence[KnownPart]) -> list[str]:
    absent = [known for known in parts if known.seems_absent]
    return _naming(
        "These parts seem absent from the taught boards, so their absence passes", absent
    )


def _naming(doubt: str, parts: Sequence[KnownPart]) -> list[str]:
    return [f"{doubt}: {', '.join(known.part.name for known in parts)}"] if parts else []


def _teach_cad(recipe: Recipe, boards: Array, seed: int, listener: Listener) -> TaughtParts:
    listener.counter("Learning the parts", 0)
    parts = [known.part for known in recipe.parts]
    learned = learn_parts(parts, boards, um_per_px=recipe.um_per_px or 1)
    colour = mask_colour_of(recipe)
    sited = tuple(with_site(each, recipe.golden, colour) for each in learned.known)
    known, odd = cad_limits.with_limits(learned := replace(learned, known=sited), boards)
    spare = [each for each in known if seems_fitted_against_bom(each, recipe.golden, colour)]
    doubts = (
        *_absent(known),
        *_naming("These parts seem fitted against the BOM, and are learned as they are", spare),
    )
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
