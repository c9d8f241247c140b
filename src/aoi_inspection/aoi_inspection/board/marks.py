"""A recipe's fiducial marks: teaching them, and finding a board by them."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import combinations

import numpy as np

from aoi_core.correlation import BLANK_LEVELS, detail, likeness
from aoi_core.errors import BadInput, NotInspectable
from aoi_core.geometry import Array, Box, Transform, translation
from aoi_core.images import blurred, resampled
from aoi_inference.cross.model import CrossModel
from aoi_recipe.recipe import Recipe
from aoi_stitching.anchors import within_reach
from aoi_stitching.marks.constellation import fitting_choices, similarity
from aoi_stitching.marks.disc import find_discs
from aoi_stitching.marks.mark import Mark, MarkKind
from aoi_stitching.registration import Registrar

MarkHint = tuple[MarkKind, float, float]
"""A kind of mark, and a pixel on it."""
MAX_MARKS = 8
SIZE_TOLERANCE = 1.25
MIN_LIKENESS = 0.4
_TEACHING_REACH_PX = 220


@cache
def _cross_model() -> CrossModel:
    return CrossModel()


def _find(picture: Array, kind: MarkKind, radius_px: float = 0) -> list[Mark]:
    low, high = (
        (radius_px / SIZE_TOLERANCE, radius_px * SIZE_TOLERANCE) if radius_px else (0, math.inf)
    )
    if kind == "disc":
        return find_discs(picture, (low, high))
    # SciPy's optimisers take a while to load, and most recipes have no cross.
    from aoi_stitching.marks.cross import find_crosses

    crosses = find_crosses(picture, _cross_model(), arm_px=radius_px)
    return [cross for cross in crosses if low <= cross.radius_px <= high]


def teach_marks(golden: Array, hints: Sequence[MarkHint]) -> tuple[Mark, ...]:
    if hints and not 2 <= len(hints) <= MAX_MARKS:
        raise BadInput(f"a board is found by 2 to {MAX_MARKS} marks, not {len(hints)}")
    marks = []
    for kind, x, y in hints:
        region = Box.around([(x, y)]).grown(_TEACHING_REACH_PX).intersection(Box.of(golden))
        place = np.subtract((x, y), region[:2])
        found = _find(golden[region.slices], kind) if min(region.size) >= 16 else []
        if not (hits := [m for m in found if math.dist(m.centre, place) <= m.radius_px + 8]):
            raise BadInput(f"there is no {kind} at ({x:g}, {y:g}) of the first picture")
        u, v = hits[0].centre
        marks.append(
            Mark(
                kind,
                (round(u + region.x0, 3), round(v + region.y0, 3)),
                round(hits[0].radius_px, 2),
            )
        )
    for one, other in combinations(marks, 2):
        if math.dist(one.centre, other.centre) < 0.1 * min(golden.shape[:2]):
            raise BadInput("two of the marks are too close together; choose them in far corners")
    return tuple(marks)


def locate_board(
    image: Array, recipe: Recipe, registrar: Registrar, *, alone: bool = True
) -> Transform:
    """`image_from_board` for a whole picture: features tell where to look for any marks."""
    rough = registrar.locate(image, alone=alone)
    if not recipe.marks:
        return rough
    return rough @ displacement(recipe.marks, recipe.golden, [(image, rough)] * len(recipe.marks))


def surroundings(mark: Mark, board: Box) -> Box:
    return Box.around([mark.centre]).grown(round(max(2 * mark.radius_px, 100))).intersection(board)


def displacement(
    marks: Sequence[Mark], golden: Array, pictures: Sequence[tuple[Array, Transform]]
) -> Transform:
    """From golden pixels to where the pictures' rough `image_from_board` truly shows them."""
    sighted = [
        _sight(mark, golden, *picture) for mark, picture in zip(marks, pictures, strict=True)
    ]
    taught = np.array([mark.centre for mark in marks])
    candidates = [places for places, _ in sighted]
    merits = {
        choice: sum(alike[n] for (_, alike), n in zip(sighted, choice, strict=True)) - 0.3 * strain
        for choice, strain in fitting_choices(taught, candidates)
    }
    if not merits:
        raise NotInspectable(
            "the marks that were found do not lie to each other as the taught ones do; "
            "check the product and the recipe's --um-per-px"
        )
    best = max(merits, key=merits.__getitem__)
    pose, _ = similarity(taught, np.array([c[n] for c, n in zip(candidates, best, strict=True)]))
    # Any two things at the right distance have the shape of two marks.
    for mark, (image, image_from_board) in zip(marks, pictures, strict=True):
        if not _is_in_its_place(mark, golden, image, image_from_board @ pose):
            raise _lost(mark)
    return pose


def _is_in_its_place(mark: Mark, golden: Array, image: Array, image_from_board: Transform) -> bool:
    """Whether the board round the mark, as far as it has any detail, is the taught one."""
    around = surroundings(mark, Box.of(golden).grown(-10))
    y, x = np.mgrid[around.slices]
    outer = np.hypot(x - mark.centre[0], y - mark.centre[1]) > 2.5 * mark.radius_px
    seen, taught = (
        detail(blurred(picture, 1.5))[outer]
        for picture in (resampled(image, image_from_board, around), golden[around.slices])
    )
    return (
        outer.mean() < 0.2 or taught.std() < BLANK_LEVELS or likeness(seen, taught) > MIN_LIKENESS
    )


def _lost(mark: Mark) -> NotInspectable:
    x, y = mark.centre
    return NotInspectable(
        f"no {mark.kind} mark was found near ({x:.0f}, {y:.0f}); "
        "check that the board is there and is the right product, and that the mark is clean"
    )


def _sight(
    mark: Mark, golden: Array, image: Array, image_from_board: Transform
) -> tuple[Array, list[float]]:
    """Each thing that could be the mark: its place in golden pixels, and its likeness."""
    extent = Box.around([mark.centre]).grown(round(2 * mark.radius_px))
    around = within_reach(extent, image, image_from_board)
    near = Box.around([mark.centre]).grown(round(3 * mark.radius_px)).intersection(Box.of(golden))
    looks, places, alike = detail(golden[near.slices]), list[Array](), list[float]()
    if min(around.size) <= 2 * mark.radius_px:
        raise _lost(mark)
    for found in _find(resampled(image, image_from_board, around), mark.kind, mark.radius_px):
        place = np.add(found.centre, around[:2])
        there = resampled(image, image_from_board @ translation(*place - mark.centre), near)
        if (score := likeness(detail(there), looks)) >= MIN_LIKENESS:
            places.append(place)
            alike.append(score)
    if not places:
        raise _lost(mark)
    return np.array(places), alike
