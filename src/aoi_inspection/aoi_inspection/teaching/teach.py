"""Makes a recipe from pictures of good boards."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from aoi_core.errors import BadInput
from aoi_core.geometry import Array
from aoi_inference.siamese.model import PairModel, SiameseModel
from aoi_inspection.parts.teaching import TaughtParts, teach_parts
from aoi_inspection.surface import limits
from aoi_inspection.teaching import proving
from aoi_inspection.teaching.fine_tuning import fine_tuned
from aoi_inspection.teaching.gathering import Unmatched, gather
from aoi_inspection.teaching.held_out import HeldOut, peaks_of
from aoi_inspection.teaching.loose import teach_loose
from aoi_inspection.teaching.odd_boards import doubts_of, odd_places, unlearn
from aoi_inspection.teaching.options import Listener, TeachOptions, check_options
from aoi_inspection.teaching.statistics import with_statistics
from aoi_recipe.proof import Proof
from aoi_recipe.recipe import Recipe
from aoi_recipe.regions import segment
from aoi_stitching.anchors import choose_anchors


def teach(
    paths: Sequence[Path], options: TeachOptions | None = None, listener: Listener | None = None
) -> Recipe:
    options, listener = options or TeachOptions(), listener or Listener()
    check_options(options, len(paths))
    try:
        with gather(paths, options, listener) as (recipe, boards, kept):
            _check_excluded(recipe, options)
            try:
                recipe = _learn(replace(recipe, pictures=tuple(kept)), boards, options, listener)
            except proving.Uncovered as error:
                # Single parts may register, and yet bend too freely to be compared place by place.
                raise Unmatched(str(error), recipe, kept) from None
    except Unmatched as error:
        return teach_loose(error, options, listener)
    return replace(recipe, anchors=tuple(choose_anchors(recipe.golden, recipe.outline)))


def teach_finding(first: Path, um_per_px: float) -> Recipe:
    """From a board's first, blind scan: enough for the cell to find the next ones by."""
    with gather([first], TeachOptions(um_per_px=um_per_px), Listener()) as (recipe, *_):
        if len(recipe.anchors) < 2:
            raise BadInput(f"the board has no two patches to find it by; use --mark on {first}")
        return recipe


def _learn(first: Recipe, boards: Array, options: TeachOptions, listener: Listener) -> Recipe:
    model = options.model or SiameseModel(threads=1)

    def learn_boards() -> Recipe:
        listener.counter("Learning how the boards vary", 0)
        return with_statistics(first, boards)

    parts, doubts = teach_parts(learn_boards(), boards, options, listener), list[str]()
    recipe, peaks = parts.recipe, None
    if len(boards) > 1:
        peaks = _peaks(recipe, parts, model, listener, "Inspecting each board against the others")
        if odd := [*odd_places(peaks, recipe), *parts.misplaced]:
            doubts += doubts_of(odd, boards, [str(path) for path in first.pictures])
            # A list's boxes hold only in the first picture as it was.
            if any(known.part.listed for known in recipe.parts):
                unlearn(boards, odd, [])
                parts = replace(parts, recipe=replace(learn_boards(), parts=recipe.parts))
            else:
                unlearn(boards, odd, [known.extent for known in recipe.parts])
                parts = teach_parts(learn_boards(), boards, options, listener)
            peaks = _peaks(parts.recipe, parts, model, listener, "Inspecting them again")
        network = fine_tuned(parts.recipe, peaks, model, options.seed, listener)
        recipe = replace(parts.recipe, network=network, model_revision=model.revision)
        if network:
            peaks = _peaks(recipe, parts, model, listener, "Setting the limits")
    for doubt in (doubts := [*doubts, *parts.doubts]):
        listener.say(doubt)
    before = options.like.proof.excluded if options.like and options.like.proof else ()
    excluded = (*before, *options.excluded_parts)
    proof = Proof(seed=options.seed, doubts=tuple(doubts), excluded=excluded)
    recipe = replace(recipe, regions=segment(recipe.golden, recipe.scope()), proof=proof)
    return _proven(recipe, parts, peaks, model, listener)


def _proven(
    recipe: Recipe, parts: TaughtParts, peaks: Array | None, model: PairModel, listener: Listener
) -> Recipe:
    """With its limits and the rest of its proof; or refused, if a missing part would pass."""
    assert recipe.proof
    counter, found = partial(listener.counter, "Planting defects"), dict[str, object]()
    boards = _held_out(recipe, parts, model)
    trials = proving.plant_everywhere(boards, recipe, recipe.proof.seed, counter)
    proof = recipe.proof
    if peaks is not None:
        assert recipe.play_px is not None
        ceiling = proving.ceiling_of(trials)
        learned = limits.learn_limits(peaks, ceiling, recipe.play_px)
        recipe = replace(recipe, limits=limits.beside_leaning_parts(learned, recipe))
        found["held_out"] = proving.expected_calls(recipe, peaks, ceiling)
    found["planted"] = planted = (*parts.planted, *proving.planted_of(trials, recipe, model))
    found["uncovered"] = tuple(map(tuple, proving.uncovered_by(planted, recipe)))
    proving.check_covered(proof := proof.model_copy(update=found))
    return replace(recipe, proof=proof)


def _held_out(recipe: Recipe, parts: TaughtParts, model: PairModel) -> list[HeldOut]:
    return [HeldOut(recipe, parts, index, model) for index in range(len(recipe.boards))]


def _peaks(
    recipe: Recipe, parts: TaughtParts, model: PairModel, listener: Listener, phase: str
) -> Array:
    return peaks_of(_held_out(recipe, parts, model), recipe, partial(listener.counter, phase))


def _check_excluded(recipe: Recipe, options: TeachOptions) -> None:
    if unknown := set(options.excluded_parts) - {known.part.name for known in recipe.parts}:
        raise BadInput(f"--exclude {min(unknown)}: the recipe has no part of that name")
