"""Puts pictures of any size to the network, in pieces."""

from collections.abc import Sequence

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_core.images import places_of
from aoi_inference.siamese.model import CELL_PX, Answer, Comparer

SPOT_PX, PATCH_PX, BLOCK_PX = 32, 64, 704
CONTEXT_PX, BLOCK_CONTEXT_PX = 16, 40
_UNASKED, _BEYOND_PX = -20, BLOCK_CONTEXT_PX + PATCH_PX


def compare_whole(
    model: Comparer, golden: Array, found: Array, variation: Array | None = None
) -> Answer:
    """One pair of any size."""
    return compare_where(model, golden, found, np.ones(golden.shape[:2], bool), variation)


def compare_where(
    model: Comparer, golden: Array, found: Array, flagged: Array, variation: Array | None = None
) -> Answer:
    """The network looks only where it is flagged: at spots, patches, or a block full of them."""
    whole = Box.of(flagged)
    patches, blocks = list[Box](), list[Box]()
    y, x = (axis // PATCH_PX for axis in places_of(flagged))
    is_flagged = np.zeros((whole.height // PATCH_PX + 1, whole.width // PATCH_PX + 1), bool)
    is_flagged[y, x] = True
    wanted = [
        Box(0, 0, PATCH_PX, PATCH_PX).moved(x, y)
        for y, x in (np.argwhere(is_flagged) * PATCH_PX).tolist()
    ]
    for block in _squares(whole, BLOCK_PX):
        inside = list(filter(block.overlaps, wanted))
        patched_px = len(inside) * (PATCH_PX + 2 * CONTEXT_PX) ** 2
        # A box that the network has learned may be larger than a patch.
        if inside and (len(model.classes) > 1 or patched_px > block.grown(BLOCK_CONTEXT_PX).area):
            blocks.append(block)
        else:
            patches += inside
    rows, columns = (-(-side // PATCH_PX) * PATCH_PX for side in flagged.shape)
    answer = Answer(
        np.full((rows, columns), _UNASKED, np.float32),
        np.zeros((rows // CELL_PX, columns // CELL_PX, len(model.classes)), np.float32),
    )

    def fill(boxes: Sequence[Box], size: tuple[int, int], context: int) -> None:
        boxes = [Box(box.x0, box.y0, box.x0 + size[0], box.y0 + size[1]) for box in boxes]
        shape = -1, size[1] + 2 * context, size[0] + 2 * context, 3
        golden_crops, found_crops, *rest = (
            np.array([_cut(picture, box.grown(context)) for box in boxes], "u1").reshape(shape)
            for picture in (golden, found, variation)
            if picture is not None
        )
        for box, log_odds, shares in zip(
            boxes, *model.compare(golden_crops, found_crops, context, *rest), strict=True
        ):
            answer.log_odds[box.slices], answer.shares[_cells(box).slices] = log_odds, shares

    smaller = {patch: _spot_in(patch, flagged, Box.of(answer.log_odds)) for patch in patches}
    spots = [spot for spot in smaller.values() if spot]
    patches = [patch for patch, spot in smaller.items() if not spot]
    # Asking even with nothing flagged means that a clean board cannot pass a dead service.
    if spots or not patches:
        fill(spots, (SPOT_PX, SPOT_PX), CONTEXT_PX)
    if patches:
        fill(patches, (PATCH_PX, PATCH_PX), CONTEXT_PX)
    for block in blocks:
        width, height = (-(-side // CELL_PX) * CELL_PX for side in block.size)
        fill([block], (width, height), BLOCK_CONTEXT_PX)
    return Answer(answer.log_odds[whole.slices], answer.shares)


def _spot_in(patch: Box, flagged: Array, whole: Box) -> Box | None:
    """A smaller square of whole cells that holds all that is flagged in the patch, with a rim."""
    x, y, width, height = cv2.boundingRect(flagged[patch.slices].view(np.uint8))
    if max(width, height) > SPOT_PX - 2 * CELL_PX:
        return None
    left, top = (
        min(max(round((start + (side - SPOT_PX) / 2) / CELL_PX) * CELL_PX, 0), end - SPOT_PX)
        for start, side, end in ((patch.x0 + x, width, whole.x1), (patch.y0 + y, height, whole.y1))
    )
    return Box(left, top, left + SPOT_PX, top + SPOT_PX)


def _cut(picture: Array, box: Box) -> Array:
    """Beyond its edges, the picture is mirrored."""
    if box.intersection(whole := Box.of(picture)) == box:
        return picture[box.slices]
    rows, columns = (
        np.pad(np.arange(side), _BEYOND_PX, "symmetric")[start + _BEYOND_PX : stop + _BEYOND_PX]
        for side, start, stop in ((whole.height, box.y0, box.y1), (whole.width, box.x0, box.x1))
    )
    return picture[rows].take(columns, axis=1)


def _squares(box: Box, side: int) -> list[Box]:
    return [
        Box(x, y, x + side, y + side).intersection(box)
        for y in range(box.y0, box.y1, side)
        for x in range(box.x0, box.x1, side)
    ]


def _cells(box: Box) -> Box:
    return Box(*(edge // CELL_PX for edge in box))
