"""What can be said only once every view of a board is in."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, apply
from aoi_core.results import Defect, SubBoardState
from aoi_inspection.collage import Collage
from aoi_inspection.defects import find_spots, joined, score_of, with_crops
from aoi_recipe.appearance.model import Appearance
from aoi_recipe.barcodes import read_serial
from aoi_recipe.inspection_mask import InspectionMask
from aoi_recipe.recipe import Recipe
from aoi_recipe.regions import Region

UNREAD_SCORE = 0.9
HALO_PX = 49


def judged_when_small(scope: InspectionMask, recipe: Recipe) -> Array:
    assert recipe.appearance
    return scope.moved(recipe.appearance.small_from_board).on_board(
        Box.of(recipe.appearance.golden)
    )


def by_appearance(
    appearance: Appearance, small: Array, judged: Array
) -> tuple[list[Defect], float]:
    """The defects, in golden pixels, and the peak of the evidence."""
    evidence = appearance.evidence(small) * judged
    # Features reach far, so a strong defect would swallow its neighbours in a halo.
    crest = cv2.dilate(evidence, np.ones((HALO_PX, HALO_PX), np.uint8))
    spots, mask = find_spots(evidence * (evidence >= 0.55 * crest))
    defects = [Defect(spot.box, score_of(spot.peak)) for spot in spots]
    board_from_small = np.linalg.inv(appearance.small_from_board)
    return [
        replace(defect, box=Box.around(np.maximum(apply(board_from_small, defect.box.corners), 0)))
        for defect in with_crops(defects, Box.of(small), appearance.golden, small, mask)
    ], float(evidence.max())


def merged(fine: Sequence[Defect], coarse: Sequence[Defect]) -> list[Defect]:
    """A coarse defect takes in the fine ones that it overlaps, unless a part accounts for it."""
    defects = list(fine)
    for defect in coarse:
        pieces = [each for each in defects if each.box.overlaps(defect.box)]
        if not any(piece.part for piece in pieces):
            defects = [each for each in defects if each not in pieces] + [joined([defect, *pieces])]
    return defects


def located(defect: Defect, recipe: Recipe) -> Defect:
    """With the region that it lies on, and a part that it is centred on."""
    box = defect.box.intersection(recipe.board)
    if recipe.regions is None or not box.area:
        return defect
    region = Region(int(np.bincount(recipe.regions[box.slices].ravel()).argmax())).name.lower()
    if defect.part and defect.kind in ("bridge", "fillet"):
        region = "pad"
    elif defect.part:
        region = "part"
    under = (
        known.part.name
        for known in recipe.parts_in(box)
        if cv2.pointPolygonTest(
            known.part.corners(known.part.courtyard).astype("f4"), box.centre, False
        )
        > 0
    )
    return replace(defect, box=box, region=region, part=defect.part or next(under, None))


def read_serials(
    recipe: Recipe, pictures: Sequence[Collage], skipped: Collection[int]
) -> tuple[tuple[str, ...], list[Defect]]:
    """A board that cannot be traced is not a good one."""
    serials = tuple(read_serial(each.picture) or "" for each in pictures)
    gone = [recipe.sub_boards[number - 1].box for number in skipped]
    return serials, [
        Defect(place, UNREAD_SCORE, "unreadable_barcode")
        for place, serial in zip(recipe.serials, serials, strict=True)
        if not serial and not any(Box.around([place.centre]).overlaps(box) for box in gone)
    ]


def sub_board_states(
    recipe: Recipe, defects: Sequence[Defect], skipped: Collection[int]
) -> tuple[SubBoardState, ...]:
    return tuple(
        "skipped"
        if number in skipped
        else "fail"
        if any(each.box.overlaps(defect.box) for defect in defects)
        else "pass"
        for number, each in enumerate(recipe.sub_boards, start=1)
    )
