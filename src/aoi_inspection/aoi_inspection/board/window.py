"""Brings one region of a picture into the golden image's pixels and light, or refuses it."""

import statistics
from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.correlation import BLANK_LEVELS, detail, likeness
from aoi_core.errors import NotInspectable
from aoi_core.geometry import Array, Box, Transform, apply
from aoi_core.images import LIGHTS, grey, levels_of, overlaid, thumbnail_of
from aoi_inspection.board.photometry import extra_blur_px, fit_light, softened, undo_light
from aoi_recipe.inspection_mask import InspectionMask
from aoi_recipe.recipe import Recipe
from aoi_stitching.alignment import Alignment

TILE_PX = 1024
CONTEXT_PX = 24
RIM_PX = 3
"""Blur mixes the golden image's outermost pixels with whatever lies beyond, so none is judged."""
FRAMING_PX = 8
"""This much of the golden image's edge may be out of a picture."""
MIN_LIKENESS, LENIENT_LIKENESS = 0.3, 0.12
MAX_GAIN = 2.5
MAX_BLUR_PX, LENIENT_BLUR_PX = 1.7, 3.4


class CutOff(NotInspectable):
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

    def equally_sharp(self) -> tuple[Array, Array]:
        """`found` and `golden`, with the sharper one blurred to match."""
        found, golden = softened(self.found, -self.blur_px), softened(self.golden, self.blur_px)
        return overlaid(golden, found, self.judged), golden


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
    lenient: bool = False,
) -> AlignedWindow:
    """Raise `NotInspectable` unless the picture shows all of the board in `core`, and well.

    It is `lenient` with boards that vary so much that they are judged by their appearance.
    """
    board, golden = recipe.board, recipe.golden
    region = (region or core.grown(CONTEXT_PX)).intersection(board)
    wanted, on_board = golden[region.slices], scope.on_board(region)
    guide = Box.around(scope.outline).intersection(region)
    alignment = Alignment(image_from_board, guide)
    if min(guide.size) >= 24:
        refined = recipe.guide(guide, scope, by_copper=by_copper).refine(
            image, image_from_board, search_px=search_px
        )
        moved = apply(np.linalg.inv(image_from_board) @ refined.image_from_board, guide.corners)
        if np.abs(moved - guide.corners).max() <= 2 * search_px:
            alignment = refined
    image_from_board = alignment.image_from_board

    seen = alignment.seen(image, region)
    if not seen.all():
        needed = core.intersection(board.grown(-FRAMING_PX))
        _check_seen(scope.needed(region) & ~seen, region, needed)
    judged = np.zeros_like(seen)
    inner = board.grown(-RIM_PX).slices_in(region)
    judged[inner] = (seen & scope.judged(region))[inner]

    raw = alignment.resampled(image, region)
    usable = judged & on_board if _is_board(on_board, scope) else seen
    gain, offset = fit_light(raw, wanted, usable)
    evened = undo_light(raw, wanted, np.clip(gain, 1 / MAX_GAIN, MAX_GAIN), offset)
    evened, found = overlaid(wanted, evened, seen), overlaid(wanted, evened, judged)
    # What is wrong with one corner of a large view would be lost in the rest.
    pieces, blurs_px = core.tiles(TILE_PX) if max(core.size) > TILE_PX else [region], []
    for piece in pieces:
        at, place = piece.slices_in(region), (piece if len(pieces) > 1 else core).centre
        if _is_board(on_board[at], scope):
            where, mask = "round ({:.0f}, {:.0f})".format(*place), judged[at] & on_board[at]
            least = LENIENT_LIKENESS if lenient else MIN_LIKENESS
            _check_likeness(raw[at], wanted[at], mask, where, least)
            _check_light(raw[at], wanted[at], mask, where)
            blurs_px.append(extra_blur_px(found[at], wanted[at]))
            if blurs_px[-1] > (LENIENT_BLUR_PX if lenient else MAX_BLUR_PX):
                raise NotInspectable(
                    f"the picture is too blurred {where}; check the focus and the resolution"
                )
    blur_px = min(statistics.median(blurs_px or [extra_blur_px(found, wanted)]), MAX_BLUR_PX)
    return AlignedWindow(
        region, core, wanted, found, evened, judged, on_board, blur_px, image_from_board
    )


def check_whole(
    image: Array, image_from_board: Transform, board: Box, scope: InspectionMask
) -> None:
    """Raise `CutOff` unless all of the board is in the picture."""
    for core in board.grown(-FRAMING_PX).tiles(TILE_PX):
        seen = Alignment(image_from_board, core).seen(image, core)
        _check_seen(scope.needed(core) & ~seen, core, core)


def _is_board(on_board: Array, scope: InspectionMask) -> bool:
    """Background may change freely, so it is no reason to refuse."""
    whole = min(on_board.size, Box.around(scope.outline).area)
    return bool(np.count_nonzero(on_board) > 0.25 * whole)


def _check_seen(unseen: Array, region: Box, needed: Box) -> None:
    if (missing := unseen[needed.within(region).slices]).any():
        y, x = np.argwhere(missing).mean(axis=0) + needed[1::-1]
        raise CutOff(f"the picture shows only part of the board: ({x:.0f}, {y:.0f}) is cut off")


def _check_likeness(found: Array, golden: Array, usable: Array, place: str, least: float) -> None:
    longest = max(32, max(usable.shape) // 3)
    pictures = grey(found), grey(golden), levels_of(usable)
    seen, wanted, share = (thumbnail_of(picture, longest) for picture in pictures)
    kept = cv2.erode(share, np.ones((7, 7), np.uint8)) > 252
    a, b = detail(seen)[kept], detail(wanted)[kept]
    if kept.any() and b.std() > 2 * BLANK_LEVELS and likeness(a, b) < least:
        raise NotInspectable(
            f"the picture does not match the taught board {place}; "
            "check that the board is whole, uncovered and the right product"
        )


def _check_light(found: Array, golden: Array, usable: Array, place: str) -> None:
    rows = slice(None, None, len(usable) // 200 + 1)
    mask = usable[rows].view(np.uint8)
    seen, wanted = (np.array(cv2.mean(picture[rows], mask)[:3]) for picture in (found, golden))
    # The added levels keep a colour that the board hardly has from deciding.
    for light, share in zip(LIGHTS, (seen + 3) / (wanted + 3), strict=True):
        if not 1 / MAX_GAIN <= share <= MAX_GAIN:
            raise NotInspectable(
                f"{light} is at {share:.0%} of its taught brightness {place}; "
                "check the lights and the exposure, and that the board is uncovered"
            )
