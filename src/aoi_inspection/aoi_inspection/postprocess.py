"""What can be said only once every view of a board is in."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from aoi_core.geometry import Box
from aoi_core.results import Defect, Exclusion, Reason, SubBoardState
from aoi_inspection.collage import Collage
from aoi_recipe.barcodes import read_serial
from aoi_recipe.recipe import Recipe
from aoi_recipe.regions import Region

UNREAD_SCORE = 0.9


def exclusions(recipe: Recipe, skipped: Collection[int]) -> Iterator[Exclusion]:
    """What the recipe or the order leaves out. Parts that went unexamined are named besides."""
    for box in recipe.ignored:
        yield Exclusion("region", "", box, "the recipe ignores it")
    for box in recipe.serials:
        yield Exclusion("barcode", "", box, "it is read, and not compared")
    for number in sorted(skipped):
        yield Exclusion(
            "sub_board", str(number), recipe.sub_boards[number - 1].box, "it is skipped"
        )
    if not recipe.proof:
        return
    for edges in recipe.proof.uncovered:
        yield Exclusion("region", "", Box(*edges), "a part that was planted missing here passed")
    for known in (k for k in recipe.parts if k.part.name in recipe.proof.excluded):
        if not known.seems_absent:
            yield Exclusion("part", known.part.name, known.box, "it could be missing and pass")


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
        Defect(
            place,
            UNREAD_SCORE,
            "unreadable_barcode",
            why=(Reason("unread_barcodes", 1, 0, "codes"),),
        )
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
