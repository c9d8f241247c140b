"""Brings one region of a picture into the golden image's pixels and light, or refuses it."""

from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.correlation import BLANK_LEVELS, detail, likeness
from aoi_core.errors import NotInspectable
from aoi_core.geometry import Array, Box, Transform, apply
from aoi_core.images import LIGHTS, shrunk
from aoi_recipe.outline import outline_mask
from aoi_recipe.photometry import extra_blur_px, fit_light, softened, undo_light
from aoi_stitching.alignment import Alignment, refine

TILE_PX = 1024
CONTEXT_PX = 24
RIM_PX = 3
"""Blur mixes the golden image's outermost pixels with whatever lies beyond, so none is judged."""
FRAMING_PX = 8
"""This much of the golden image's edge may be out of a picture."""
MIN_LIKENESS = 0.3
MAX_GAIN = 2.5
MAX_BLUR_PX = 1.7


class CutOff(NotInspectable):
    """Some of the board is outside the picture."""


@dataclass(frozen=True)
class View:
    region: Box
    """The golden pixels that the arrays cover: the core, and some context."""
    core: Box
    golden: Array
    found: Array
    """Equal to `golden` outside `judged`."""
    judged: Array
    on_board: Array
    blur_px: float
    """How much softer `found` is than `golden`; negative if it is sharper."""
    image_from_board: Transform

    def equally_sharp(self) -> tuple[Array, Array]:
        """`found` and `golden`, with the sharper one blurred to match."""
        found, golden = softened(self.found, -self.blur_px), softened(self.golden, self.blur_px)
        found[~self.judged] = golden[~self.judged]
        return found, golden


def take_view(
    image: Array,
    image_from_board: Transform,
    core: Box,
    *,
    golden: Array,
    outline: Array,
    search_px: int,
) -> View:
    """Raise `NotInspectable` unless the picture shows all of the board in `core`, and well."""
    board = Box.of(golden)
    region = core.grown(CONTEXT_PX).intersection(board)
    wanted, on_board = golden[region.slices], outline_mask(outline, region)
    place = f"round ({core.centre[0]:.0f}, {core.centre[1]:.0f})"
    # Background may change freely, so it is no guide to the alignment and no reason to refuse.
    is_board = on_board.mean() > 0.25
    guide = Box.around(outline).intersection(region)
    alignment = Alignment(image_from_board, guide)
    if min(guide.size) >= 24:
        refined = refine(image, image_from_board, golden, guide, search_px=search_px)
        moved = apply(np.linalg.inv(image_from_board) @ refined.image_from_board, guide.corners)
        if np.abs(moved - guide.corners).max() <= 2 * search_px:
            alignment = refined
    image_from_board = alignment.image_from_board

    if alignment.warp is None:
        seen = _seen(image, image_from_board, region)
    else:
        seen = (
            cv2.inRange(alignment.places(region), (0.5, 0.5), np.subtract(Box.of(image).size, 1.5))
            > 0
        )
    _check_seen(on_board & ~seen, region, core.intersection(board.grown(-FRAMING_PX)))
    judged = np.zeros_like(seen)
    inner = board.grown(-RIM_PX).intersection(region).within(region).slices
    judged[inner] = seen[inner]

    raw = alignment.resampled(image, region)
    usable = judged & on_board if is_board else judged
    gain, offset = fit_light(raw, wanted, usable)
    if is_board:
        _check_likeness(raw, wanted, usable, place)
        _check_light(raw, wanted, usable, place)
    found = undo_light(raw, wanted, np.clip(gain, 1 / MAX_GAIN, MAX_GAIN), offset)
    found[~judged] = wanted[~judged]
    blur_px = extra_blur_px(found, wanted)
    if is_board and blur_px > MAX_BLUR_PX:
        raise NotInspectable(
            f"the picture is too blurred {place}; check the focus and the resolution"
        )
    blur_px = float(min(blur_px, MAX_BLUR_PX))
    return View(region, core, wanted, found, judged, on_board, blur_px, image_from_board)


def check_whole(image: Array, image_from_board: Transform, board: Box, outline: Array) -> None:
    """Raise `CutOff` unless all of the board is in the picture."""
    for core in board.grown(-FRAMING_PX).tiles(TILE_PX):
        _check_seen(outline_mask(outline, core) & ~_seen(image, image_from_board, core), core, core)


def _check_seen(unseen: Array, region: Box, needed: Box) -> None:
    if (missing := unseen[needed.within(region).slices]).any():
        y, x = np.argwhere(missing).mean(axis=0) + needed[1::-1]
        raise CutOff(f"the picture shows only part of the board: ({x:.0f}, {y:.0f}) is cut off")


def _seen(image: Array, image_from_board: Transform, region: Box) -> Array:
    # Interpolation reaches a pixel beyond its place.
    inner = Box.of(image).grown(-1)
    corners = apply(np.linalg.inv(image_from_board), inner.corners) - region[:2]
    mask = np.zeros(region.size[::-1], np.uint8)
    return cv2.fillConvexPoly(mask, corners.round().astype(np.int32), 1) > 0


def _check_likeness(found: Array, golden: Array, usable: Array, place: str) -> None:
    longest = max(32, max(usable.shape) // 3)
    seen, wanted, share = (shrunk(a, longest)[0] for a in (found, golden, usable.astype("f4")))
    kept = cv2.erode(share, np.ones((7, 7), np.uint8)) > 0.99
    a, b = detail(seen)[kept], detail(wanted)[kept]
    if kept.any() and b.std() > 2 * BLANK_LEVELS and likeness(a, b) < MIN_LIKENESS:
        raise NotInspectable(
            f"the picture does not match the taught board {place}; "
            "check that the board is whole, uncovered and the right product"
        )


def _check_light(found: Array, golden: Array, usable: Array, place: str) -> None:
    seen, wanted = (np.array(cv2.mean(a, usable.astype(np.uint8))[:3]) for a in (found, golden))
    # The added levels keep a colour that the board hardly has from deciding.
    for light, share in zip(LIGHTS, (seen + 3) / (wanted + 3), strict=True):
        if not 1 / MAX_GAIN <= share <= MAX_GAIN:
            raise NotInspectable(
                f"{light} is at {share:.0%} of its taught brightness {place}; "
                "check the lights and the exposure, and that the board is uncovered"
            )
