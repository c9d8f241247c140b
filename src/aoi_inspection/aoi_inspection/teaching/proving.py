"""Plants defects all over held-out boards, and says which the recipe would catch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.errors import BadInput
from aoi_core.geometry import Array, Box
from aoi_core.threads import in_threads
from aoi_inference.siamese.model import PairModel
from aoi_inspection.surface import limits
from aoi_inspection.surface.bare_sites import is_bare
from aoi_inspection.surface.planting import Planter
from aoi_inspection.surface.scoring import AREA
from aoi_inspection.teaching.examples import BLOCK_PX, held_out_at
from aoi_inspection.teaching.held_out import HeldOut
from aoi_recipe.proof import HeldOutBoard, PlantedDefect, Proof
from aoi_recipe.recipe import Recipe

PART_MM, PART_SHARE, PART_PX = 1.6, 1 / 30, (24, 110)
"""The size of a planted missing part: as an 0603, or with no scale as a share of the board."""
MOST_BLOCKS = 1200
MOST_ESCAPES = 1 / 3
_OTHERS = ("wrong_part", "turned", "bridge", "blob")


class Uncovered(BadInput):
    """Too many missing parts would pass the surface detector."""


@dataclass(frozen=True)
class Trial:
    kind: str
    box: Box
    places: Array
    values: Array
    """By check, the measures at those golden pixels, which are rows and columns."""

    def evidence(self, learned: Array | None, model: PairModel) -> float:
        return float((self.values / limits.at(learned, model, *self.places)).max(initial=0))


def plant_everywhere(
    boards: Sequence[HeldOut],
    recipe: Recipe,
    seed: int,
    counter: Callable[[int], Callable[[], object]],
) -> list[Trial]:
    """In each block a missing part and one other defect, on the board that was held out there."""
    mask, extent = recipe.scope(), Box.around(recipe.outline).intersection(recipe.board)
    size_px = (
        1000 * PART_MM / recipe.um_per_px if recipe.um_per_px else PART_SHARE * max(extent.size)
    )
    size_px = float(np.clip(size_px, *PART_PX))
    blocks = [
        Box(x, y, x + BLOCK_PX, y + BLOCK_PX).intersection(recipe.board)
        for y in range(extent.y0 // BLOCK_PX * BLOCK_PX, extent.y1, BLOCK_PX)
        for x in range(extent.x0 // BLOCK_PX * BLOCK_PX, extent.x1, BLOCK_PX)
    ]
    blocks = [block for block in blocks if mask.on_board(block)[::2, ::2].sum() > size_px**2 / 2]
    chosen = np.random.default_rng(seed).permutation(len(blocks))[:MOST_BLOCKS]

    def try_in(number: int) -> list[Trial]:
        block, rng = blocks[number], np.random.default_rng([seed, 1, number])
        held_out = boards[int(held_out_at(np.array(block.x0), np.array(block.y0), len(boards)))]
        core = block.grown(round(size_px / 3)).intersection(recipe.board)
        region = held_out.region_for(core)
        picture = np.array(held_out.board[region.slices])
        good = picture[core.slices_in(region)]
        planter = Planter(good, mask.on_board(core), rng, is_bare(good, recipe.mask_colour))
        planter.plant("missing", size_px * rng.uniform(0.9, 1.3))
        planter.plant(str(rng.choice(_OTHERS)), size_px * rng.uniform(0.5, 1))
        if not planter.planted:
            return []
        picture[core.slices_in(region)] = planter.picture
        scores = held_out.measure(core, picture, parts=False)
        y, x = places = np.array(scores.places) + np.array([[region.y0], [region.x0]])
        trials = []
        for each in planter.planted:
            box = each.box.moved(*core[:2])
            own = (box.x0 <= x) & (x < box.x1) & (box.y0 <= y) & (y < box.y1)
            trials.append(Trial(each.kind, box, places[:, own], scores.values[:, own]))
        return trials

    advance, trials = counter(len(chosen)), list[Trial]()
    for some in in_threads(try_in, sorted(chosen.tolist())):
        trials += some
        advance()
    return trials


def ceiling_of(trials: Sequence[Trial]) -> float:
    """What three in four of the missing parts reach. The network's general limit lies no higher."""
    reached = [each.values[AREA].max(initial=0) for each in trials if each.kind == "missing"]
    return float(np.quantile(reached, 0.25)) if reached else 0


def expected_calls(recipe: Recipe, peaks: Array, ceiling: float) -> tuple[HeldOutBoard, ...]:
    """Each board meets limits that the others set."""
    boards = []
    for index, name in enumerate(recipe.taught_from):
        assert recipe.play_px is not None
        learned = limits.learn_limits(np.delete(peaks, index, axis=0), ceiling, recipe.play_px)
        evidence = (peaks[index] / limits.beside_leaning_parts(learned, recipe)).max(axis=0)
        stats = cv2.connectedComponentsWithStats(np.uint8(1) * (evidence >= 1))[2]
        calls = [(x, y, x + w, y + h) for x, y, w, h in (limits.CELL_PX * stats[1:, :4]).tolist()]
        boards.append(HeldOutBoard(picture=name, evidence=round(evidence.max(), 3), calls=calls))
    return tuple(boards)


def planted_of(trials: Sequence[Trial], recipe: Recipe, model: PairModel) -> list[PlantedDefect]:
    return [
        PlantedDefect(
            kind=each.kind, box=each.box, evidence=round(each.evidence(recipe.limits, model), 3)
        )
        for each in trials
    ]


def uncovered_by(planted: Sequence[PlantedDefect], recipe: Recipe) -> tuple[Box, ...]:
    """Where a missing part passed the surface detector, and no known part answers for the place."""
    escapes = (
        Box(*p.box) for p in planted if p.kind == "missing" and not p.part and p.evidence < 1
    )
    # Each planted part stands for the square round it.
    return tuple(
        Box.around([box.centre]).grown(BLOCK_PX // 2).intersection(recipe.board)
        for box in escapes
        if not any(known.box.overlaps(box) for known in recipe.parts_in(box))
    )


def check_covered(proof: Proof) -> None:
    missing = [each for each in proof.planted if each.kind == "missing"]
    escaped = {each.part for each in missing if each.part and each.evidence < 1}
    if names := sorted(escaped - set(proof.excluded)):
        raise BadInput(
            f"the recipe would pass a board without {', '.join(names)}. Check that each is fitted "
            "on the taught boards, teach from more or sharper pictures, or accept that with "
            + " ".join(f"--exclude {name}" for name in names[:3])
            + " ..." * (len(names) > 3)
        )
    tried = sum(not each.part for each in missing)
    # One or two on a small board may be chance, but not if they are all that were planted.
    if len(proof.uncovered) > max(MOST_ESCAPES * tried, min(2, tried - 1), 0):
        raise Uncovered(
            f"the recipe would pass {len(proof.uncovered)} of {tried} planted missing parts, as "
            f"at {proof.uncovered[0]}. The pictures differ too much; take them in steadier light "
            "and focus, or leave the restless regions out with --ignore"
        )
