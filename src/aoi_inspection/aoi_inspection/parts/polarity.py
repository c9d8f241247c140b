"""Tells which way round a part lies, from small patches of its body.

The top of a tall part moves against its base, so no turned copy of the whole fits. Each patch
is matched alone, as a histogram of oriented gradients, with those near it in the taught looks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from aoi_core.geometry import Array, Box, rotation
from aoi_core.images import blurred, grey
from aoi_inspection.parts.colours import logarithm
from aoi_inspection.parts.rasters import bounds, pooled

SIZE_PX = 88
"""A part should be shown at about the area of a square of this side."""
TELLING_SHARE = 0.2
"""Of a body's patches. Most of any part is alike both ways round."""
CONTEXT_PX = 14
_STEP_PX, _BIN_STEPS, _BINS = 2, 3, 3
_ASKEW_DEG, _DOUBTFUL = (30, -30, 60, -60, 90, -90), 0.05
_TURNS = np.arange(8) * np.pi / 4
_DIRECTIONS = np.column_stack([np.cos(_TURNS), np.sin(_TURNS), np.full(8, -0.5)]).astype("f4")
_FAINT_SLOPE, _BLANK, _BRIGHTNESS_WEIGHT, _DISTANCE_COST, _NOISE = 0.03, 0.2, 0.15, 0.4, 0.03


@dataclass(frozen=True)
class Gradients:
    """Of a body with some context, at every second pixel."""

    bins: Array
    body: Array

    @classmethod
    def of(cls, picture: Array, body: Array) -> "Gradients":
        levels = blurred(logarithm(grey(np.ascontiguousarray(picture))), 0.9)
        dx, dy = (cv2.Sobel(levels, cv2.CV_32F, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1)))
        slope = cv2.magnitude(dx, dy)
        edges = cv2.merge([each / (slope + _FAINT_SLOPE) for each in (dx, dy, slope)])
        inner = levels[body]
        bright = (levels - inner.mean()) * (_BRIGHTNESS_WEIGHT / (inner.std() + 0.1)) * body
        bins = np.maximum(np.dstack([edges @ _DIRECTIONS.T, bright, -bright]), 0)
        on_body = pooled(body.astype(np.float32), _STEP_PX) > 0.6
        return cls(blurred(pooled(bins, _STEP_PX), 1.1), on_body)

    def patches(self, y: Array, x: Array) -> tuple[Array, Array]:
        """Unit vectors, and their places from the body's middle."""
        reach = (_BINS - 1) * _BIN_STEPS
        padded = np.pad(self.bins, ((reach // 2, reach - reach // 2),) * 2 + ((0, 0),))
        windows = sliding_window_view(padded, (reach + 1, reach + 1), (0, 1))
        windows = windows[..., ::_BIN_STEPS, ::_BIN_STEPS].transpose(0, 1, 3, 4, 2)
        vectors = windows[y, x].reshape(len(y), _BINS**2 * self.bins.shape[2])
        vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + _BLANK**2)[:, None]
        places = (np.column_stack([x, y]) - bounds(self.body).centre) * _STEP_PX / SIZE_PX
        return vectors, places.astype(np.float32)


def _around(body: Array) -> Box:
    box = bounds(body).grown(CONTEXT_PX).intersection(Box.of(body))
    return Box(box.x0, box.y0, box.x1 - box.width % _STEP_PX, box.y1 - box.height % _STEP_PX)


class Look:
    """A taught body, made ready to be compared with as it lies and turned."""

    def __init__(self, picture: Array, body: Array, turns_deg: Sequence[int] = (180,)) -> None:
        """`turns_deg` are the faults to look for, in multiples of 90."""
        where = _around(body).slices
        self._picture, self._body = picture[where].copy(), body[where].copy()
        self.gradients = {
            turn: Gradients.of(
                *(np.rot90(each, turn // 90) for each in (self._picture, self._body))
            )
            for turn in (0, *turns_deg)
        }

    def askew(self, degrees: float) -> Gradients:
        whole = Box.of(self._body)
        turn = rotation(degrees, about=bounds(self._body).centre)[:2]
        picture = cv2.warpAffine(self._picture, turn, whole.size, borderMode=cv2.BORDER_REPLICATE)
        return Gradients.of(
            picture, cv2.warpAffine(self._body.view(np.uint8), turn, whole.size) > 0
        )


def reversal(
    picture: Array, body: Array, hidden: Array, looks: Sequence[Look], *, is_round: bool = False
) -> tuple[float, int, Array]:
    """How much better its most telling patches fit when turned, as a logarithm; by how many
    degrees; and the same as a picture. The best fitting of the `looks` comes first.
    """
    box, heat = _around(body), np.zeros(body.shape, np.float32)
    seen = Gradients.of(picture[box.slices], body[box.slices])
    rows, columns = np.nonzero(seen.body)
    # A slanted lattice, since a square one could miss a groove along the body.
    on_lattice = (columns + 5 * rows) % 13 == 0
    telling = max(3, round(TELLING_SHARE * np.count_nonzero(on_lattice)))
    y, x = box.y0 + _STEP_PX * rows, box.x0 + _STEP_PX * columns
    if not (tested := on_lattice & ~hidden[y, x]).any():
        return 0, 180, heat
    vectors, places = seen.patches(rows[tested], columns[tested])
    misfits = {turn: np.full(len(vectors), np.inf) for turn in looks[0].gradients}

    def best_lead() -> tuple[float, int]:
        leads = {turn: np.log(misfits[0] / misfits[turn]) for turn in misfits if turn}
        return max((float(np.sort(each)[-telling:].mean()), turn) for turn, each in leads.items())

    for look in looks:
        for turn, gradients in look.gradients.items():
            misfits[turn] = np.minimum(misfits[turn], _misfits(vectors, places, gradients))
        if best_lead()[0] < 0:
            break
    # The vent and the print of a can face any way, and would fit the turned look by chance.
    for look, degrees in product(looks, _ASKEW_DEG if is_round else ()):
        if best_lead()[0] > _DOUBTFUL:
            misfits[0] = np.minimum(misfits[0], _misfits(vectors, places, look.askew(degrees)))
    lead, turn = best_lead()
    heat[y[tested], x[tested]] = np.maximum(np.log(misfits[0] / misfits[turn]), 0)
    return max(lead, 0), turn, cv2.dilate(heat, np.ones((4 * _STEP_PX,) * 2))


def _misfits(vectors: Array, places: Array, look: Gradients) -> Array:
    """Of each patch, with the best of the look's. One that lies further off counts as worse."""
    theirs, their_places = look.patches(*np.nonzero(look.body))
    likeness = vectors @ theirs.T
    likeness += (2 * _DISTANCE_COST * places) @ their_places.T
    likeness -= _DISTANCE_COST * np.square(their_places).sum(axis=1)
    best = likeness.max(axis=1) - _DISTANCE_COST * np.square(places).sum(axis=1)
    return np.asarray(1 + _NOISE - best)
