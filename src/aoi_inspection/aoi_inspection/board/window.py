"""Brings one region of a picture into the golden image's pixels and light, or refuses it."""

import statistics
from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.errors import NotInspectable
from aoi_core.geometry import Array, Box, Transform, apply
from aoi_core.images import is_grey, overlaid
from aoi_inspection.board.labels import label_mask
from aoi_inspection.board.photometry import extra_blur_px, fit_light, undo_light
from aoi_inspection.board.quality import CellMatch, check_light, match_cells, no_colour
from aoi_recipe.barcodes import play_px
from aoi_recipe.inspection_mask import InspectionMask
from aoi_recipe.recipe import Recipe
from aoi_stitching.alignment import Alignment

TILE_PX = 1024
CONTEXT_PX = 24
RIM_PX = 3
"""Blur mixes the golden image's outermost pixels with whatever lies beyond, so none is judged."""
FRAMING_PX = 8
"""This much of the golden image's edge may be out of a picture."""
MAX_GAIN, CALIBRATED_GAIN = 2.5, 1.5


class PoorPicture(NotInspectable):
    """It may well show the right board, but not well enough."""


class CutOff(PoorPicture):
    """Some of the board is outside the picture."""


@dataclass(frozen=True)
class AlignedWindow:
    region: Box
    """The golden pixels that the arrays cover: the core, and some context."""
    core: Box
    golden: Array
    found: Array
    """Equal to `golden` outside `judged`."""
    seen: Array
    """The same, but also with what is not judged."""
    judged: Array
    on_board: Array
    blur_px: float
    """How much softer `found` is than `golden`; negative if it is sharper."""
    image_from_board: Transform


def align_window(
    image: Array,
    image_from_board: Transform,
    core: Box,
    *,
    recipe: Recipe,
    scope: InspectionMask,
    search_px: int,
    region: Box | None = None,
    by_copper: bool = False,
    calibrated: bool = False,
) -> AlignedWindow:
    """Raise `NotInspectable` unless the picture shows all of the board in `core`, and well.

    The light of a `calibrated` cell is known, so less of a change in it is evened out.
    """
    board, golden = recipe.board, recipe.golden
    region = (region or core.grown(CONTEXT_PX)).intersection(board)
    wanted, on_board = golden[region.slices], scope.on_board(region)
    guide = Box.around(scope.outline).intersection(region)
    alignment = Alignment(image_from_board, guide)
    if min(guide.size) >= 24 and search_px:
        refined = recipe.guide(guide, scope, by_copper=by_copper).refine(
            image, image_from_board, search_px=search_px
        )
        moved = apply(np.linalg.inv(image_from_board) @ refined.image_from_board, guide.corners)
        if np.abs(moved - guide.corners).max() <= 2 * search_px:
            alignment = refined
    rough, image_from_board = image_from_board, alignment.image_from_board

    seen = alignment.seen(image, region)
    if not seen.all():
        needed = core.intersection(_framed(board, scope))
        _check_seen(on_board, seen, region, needed)
    judged = np.zeros_like(seen)
    inner = board.grown(-RIM_PX).slices_in(region)
    judged[inner] = (seen & scope.judged(region))[inner]
    for label in recipe.serials:
        if label.grown(2 * play_px(label)).overlaps(region):
            judged &= ~label_mask(image, image_from_board, golden, label, region)

    raw, usable = alignment.resampled(image, region), judged & on_board
    if is_grey(raw) and not is_grey(wanted) and raw.any():
        raise no_colour()
    max_gain = CALIBRATED_GAIN if calibrated else MAX_GAIN
    # What is wrong with one corner of a large view would be lost in the rest.
    pieces = core.tiles(TILE_PX) if max(core.size) > TILE_PX else [region]
    places, gains, alike = {}, [], np.zeros_like(usable)
    for piece in pieces:
        at = piece.slices_in(region)
        place = "round ({:.0f}, {:.0f})".format(*(piece if len(pieces) > 1 else core).centre)
        cells = match_cells(raw[at], wanted[at], usable[at])
        if cells.is_dark or not cells.is_same_board:
            gains.append(_gain_round(image, alignment, recipe, piece, cells, place))
            usable[at] = False
        elif cells.on_board.any():
            gains.append(cells.gain)
            alike[at] = usable[at] & cells.pixels(cells.matching, piece)
            if cells.matching.sum() < 0.7 * cells.detailed.sum():
                usable[at] = alike[at]
            if cells.matching.sum() >= 2:
                places[piece] = place
        if cells.detailed.any() or cells.on_board.mean() > 0.25:
            check_light(gains[-1], max_gain, place)

    if gains and not usable.any() and search_px:
        # What matches nowhere has misled the refinement.
        return align_window(
            image,
            rough,
            core,
            recipe=recipe,
            scope=scope,
            search_px=0,
            region=region,
            calibrated=calibrated,
        )
    gain, offset = fit_light(raw, wanted, usable, np.median(gains, axis=0) if gains else 1)
    evened = undo_light(raw, wanted, np.clip(gain, 1 / max_gain, max_gain), offset)
    evened, found = overlaid(wanted, evened, seen), overlaid(wanted, evened, judged)
    blurs_px = []
    for piece, place in places.items():
        at = piece.slices_in(region)
        blurs_px.append(_blur_px(found[at], wanted[at], alike[at]))
        if blurs_px[-1] > recipe.max_blur_px:
            raise PoorPicture(
                f"the picture is too blurred {place}; check the focus and the resolution"
            )
    blur_px = statistics.median(blurs_px or [0.0])
    return AlignedWindow(
        region, core, wanted, found, evened, judged, on_board, blur_px, image_from_board
    )


def check_whole(
    image: Array, image_from_board: Transform, board: Box, scope: InspectionMask
) -> None:
    """Raise `CutOff` unless all of the board is in the picture."""
    for core in _framed(board, scope).tiles(TILE_PX):
        seen = Alignment(image_from_board, core).seen(image, core)
        _check_seen(scope.on_board(core), seen, core, core)


def _framed(board: Box, scope: InspectionMask) -> Box:
    """What a picture must show of the golden one. A board that was seen whole gets less slack."""
    is_whole_picture = Box.around(scope.outline) == board
    return board.grown(
        -(FRAMING_PX if is_whole_picture else min(FRAMING_PX, max(board.size) // 250))
    )


def _check_seen(on_board: Array, seen: Array, region: Box, needed: Box) -> None:
    # An outline runs through the blur round the board, and `seen` lacks the picture's last pixel.
    unseen = cv2.erode(on_board.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool) & ~seen
    if (missing := unseen[needed.within(region).slices]).any():
        y, x = np.argwhere(missing).mean(axis=0) + needed[1::-1]
        raise CutOff(f"the picture shows only part of the board: ({x:.0f}, {y:.0f}) is cut off")


def _gain_round(
    image: Array, alignment: Alignment, recipe: Recipe, piece: Box, cells: CellMatch, place: str
) -> Array:
    """The gain in which to judge a piece that is unlike the taught one, or `NotInspectable`.

    A large part may be missing from it. Then the board further round it still matches.
    """
    around = piece.grown(TILE_PX).intersection(recipe.board)
    rough = Alignment(alignment.image_from_board, around)
    usable = rough.seen(image, around) & recipe.scope().on_board(around)
    usable[piece.slices_in(around)] = False
    wider = match_cells(rough.resampled(image, around), recipe.golden[around.slices], usable)
    is_sliver = cells.on_board.mean() <= 0.25 and wider.on_board.sum() > 0
    if wider.matching.sum() >= 4 and wider.is_same_board and (is_sliver or not cells.is_dark):
        return wider.gain
    under = sum(known.extent.intersection(piece).area for known in recipe.parts_in(piece))
    is_one_part = len(recipe.parts_in(piece)) <= 3 and under > 0.5 * piece.area
    is_edge = cells.on_board.mean() <= 0.25 and Box.around(recipe.outline).area > piece.area
    if (is_one_part or is_edge) and not cells.is_dark:
        return np.ones(3)
    raise NotInspectable(
        f"the picture does not match the taught board {place}; "
        "check that the board is whole, uncovered, lit and the right product"
    )


def _blur_px(found: Array, golden: Array, usable: Array) -> float:
    x, y, width, height = cv2.boundingRect(usable.view(np.uint8))
    at = Box(x, y, x + width, y + height).grown(8).intersection(Box.of(usable)).slices
    return extra_blur_px(found[at], golden[at], usable[at])
