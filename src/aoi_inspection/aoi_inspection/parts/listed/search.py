"""Finds where a listed part's looks fit best, also under a neighbour that leans over it."""

from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, Transform, angle_of, apply, translation
from aoi_core.images import blurred, grey
from aoi_inspection.parts.colours import is_like, logarithm, palette_of
from aoi_inspection.parts.listed.frame import CELL_PX, REACH_CELLS
from aoi_inspection.parts.listed.specimens import Look, Looks
from aoi_inspection.parts.rasters import bounds, pooled
from aoi_inspection.parts.solder_mask import is_bare

LEAN_COST = 0.1
"""What a part at the end of the search along one axis adds to its mismatch."""
LEAST_SHOWN = 0.25
"""Of a body. With less, nothing says that the part is there."""
_PLAIN_LEVELS = 25
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-3)


@dataclass(frozen=True)
class Fit:
    mismatch: float
    """The share of the body that is unlike the look, with the cost of its lean."""
    look: int
    """Each is followed by itself turned round."""
    cells: Box
    lean_cost: float


def fits_of(field: Array, looks: Looks, shown: Array | None = None) -> list[Fit]:
    """One for each look, the best first. `shown` is the share of each cell that is in view."""
    field = field * looks.credit if shown is None else field * looks.credit * shown[..., None]
    fits = []
    for number, look in enumerate(looks.looks):
        both = []
        for is_turned in (0, 1):
            side = -1 if is_turned else 1
            likeness = _correlated(field, look.field[::side, ::side])
            if shown is not None:
                seen = _correlated(shown[..., None], look.weights[::side, ::side, None])
                likeness /= np.maximum(seen, LEAST_SHOWN)
            both.append(_best(likeness, look, 2 * number + is_turned))
        fits.append(min(both, key=lambda fit: fit.mismatch))
    return sorted(fits, key=lambda fit: fit.mismatch)


def _correlated(field: Array, look: Array) -> Array:
    """A matrix product over the look's rows and colours, and then a sum along its diagonals."""
    height, width, colours = look.shape
    rows, columns = field.shape[0] - height + 1, field.shape[1] - width + 1
    bands = np.lib.stride_tricks.sliding_window_view(field, height, axis=0)
    products = bands.reshape(-1, colours * height) @ look.transpose(2, 0, 1).reshape(-1, width)
    products = products.reshape(rows, field.shape[1], width)
    by_row, by_column, by_cell = products.strides
    diagonals = np.lib.stride_tricks.as_strided(
        products, (rows, columns, width), (by_row, by_column, by_column + by_cell)
    )
    return np.asarray(diagonals.sum(axis=2))


def _best(likeness: Array, look: Look, number: int) -> Fit:
    y, x = np.ogrid[: likeness.shape[0], : likeness.shape[1]]
    dx, dy = (x - look.cells.x0) / REACH_CELLS, (y - look.cells.y0) / REACH_CELLS
    cost = LEAN_COST * (np.square(dx) + np.square(dy))
    row, column = divmod(int((likeness - cost).argmax()), likeness.shape[1])
    cells = Box(column, row, column + look.cells.width, row + look.cells.height)
    lean = float(cost[row, column])
    return Fit(max(1 - float(likeness[row, column]), 0) + lean, number, cells, lean)


def mismatches(field: Array, look: Look) -> tuple[Array, Array]:
    """Per cell of the look at its own place, from 0 to 1; and the body's weights."""
    likeness = (field[look.cells.slices] * look.field).sum(axis=2)
    return (1 - likeness / np.maximum(look.weights, 1e-9)) * (look.weights > 0), look.weights


def covering(colours: Array, looks: Looks) -> Array | None:
    """Over `colours`: something that comes in from beside the part, and lies over its site."""
    site = looks.looks[0].body[::2, ::2]
    own = sum(
        np.square(each.field).sum(axis=(0, 1)) / np.square(each.weights).sum()
        for each in looks.looks
    )
    is_foreign = ~is_bare(colours, looks.mask_colour)
    for colour in looks.palette[np.asarray(own)[:-1] > 0.15 * len(looks.looks)]:
        is_foreign &= ~is_like(colours, colour)
    if (is_foreign & site).sum() < 0.2 * site.sum():
        return None
    is_cover = is_like(colours, palette_of(colours[is_foreign & site], 1)[0], in_any_light=True)
    solid = cv2.morphologyEx(
        (is_cover & is_foreign).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5))
    )
    labels = cv2.connectedComponents(solid, connectivity=4)[1]
    counts = np.bincount(labels[site], minlength=2)
    cover = labels == counts[1:].argmax() + 1
    near = cv2.dilate(
        np.max([each.body[::2, ::2] for each in looks.looks], axis=0).view(np.uint8),
        np.ones((9, 9)),
    )
    # A wrong part lies on the site. A neighbour lies mostly beside it.
    if not cover.any() or (cover & (near == 0)).sum() < (cover & site).sum():
        return None
    return cv2.dilate(cover.view(np.uint8), np.ones((5, 5))) > 0


def shape_mismatch(picture: Array, looks: Looks, middle: Array) -> float:
    """1 less the best correlation of any look's grey, either way round, close to `middle`.

    It counts for less on a plain body, where it is that of glare and of date codes.
    """
    levels, least = blurred(grey(picture), 1.5), 1.0
    for look in looks.looks:
        reach = np.divide(look.levels.shape[::-1], 2) + 2 * CELL_PX
        near = Box.around([middle - reach, middle + reach]).intersection(Box.of(picture))
        wanted, seen = pooled(blurred(look.levels, 1.5), 2), pooled(levels[near.slices], 2)
        if Box.of(wanted).intersection(Box.of(seen)) == Box.of(wanted):
            both_ways = wanted, cv2.flip(wanted, -1)
            best = max(cv2.matchTemplate(seen, w, cv2.TM_CCOEFF_NORMED).max() for w in both_ways)
            least = min(least, float((1 - best) / (1 + _PLAIN_LEVELS**2 / (wanted.var() + 1))))
    return least


def settled(picture: Array, looks: Looks, fit: Fit, most_turn_deg: float) -> Transform:
    """From the middle of the look's body, as it is turned in the fit, to the frame."""
    look, side = looks.looks[fit.look // 2], -1 if fit.look % 2 else 1
    box, cells = bounds(look.body), (np.array(look.cells.centre), np.array(fit.cells.centre))
    own, there = ((each + 0.5) * CELL_PX - 0.5 for each in cells)
    start = translation(*there + side * (box.centre - own))
    corner = translation(*-(np.array(box.size) - 1) / 2)
    near = Box.around(apply(start @ corner, Box.of(look.levels).corners)).grown(16)
    near = near.intersection(Box.of(picture))
    wanted, seen = (
        blurred(logarithm(np.ascontiguousarray(each)), 1.5)
        for each in (look.levels[::side, ::side], grey(picture[near.slices]))
    )
    guess = (translation(-near.x0, -near.y0) @ start @ corner)[:2].astype(np.float32)
    try:
        _, warp = cv2.findTransformECC(wanted, seen, guess, cv2.MOTION_EUCLIDEAN, _STOP, None, 1)  # type: ignore[call-overload]
    except cv2.error:
        return start
    place = translation(near.x0, near.y0) @ np.vstack([warp, (0, 0, 1)]) @ np.linalg.inv(corner)
    has_strayed = np.abs(place - start)[:2, 2].max() > 2 * CELL_PX
    return start if has_strayed or abs(angle_of(place)) > most_turn_deg else place
