"""Measures where a part's body lies. Pictures of a part have its own axes, and it in the middle."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from aoi_core.geometry import (
    Array,
    Box,
    Transform,
    affine,
    angle_of,
    resizing,
    rotation,
    translation,
)
from aoi_core.images import blurred, grey, overlaid

Half = tuple[int, int]
"""A picture reaches this far to each side of its middle pixel."""
MARGIN_PX = 2
"""Round a body's picture, so that its own edges are in it."""
_COARSE_PX, _FINE_PX, _OTHER_LEVELS = 32, 110, 35
_ALIKE_LEVELS, _TURNS_SETTLED = 8, 2
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 2e-4)


@dataclass(frozen=True)
class Pose:
    part_from_body: Transform
    look: int
    """Which of the looks fitted best."""
    misfits: tuple[float, ...]
    """Per look, the root mean square difference in levels."""

    @property
    def offset_px(self) -> Array:
        return self.part_from_body[:2, 2]

    @property
    def rotation_deg(self) -> float:
        return angle_of(self.part_from_body)


def half_of(picture: Array) -> Half:
    return picture.shape[1] // 2, picture.shape[0] // 2


def cut(image: Array, image_from_part: Transform, half: Half) -> Array:
    return cv2.warpAffine(
        image,
        (image_from_part @ translation(-half[0], -half[1]))[:2],
        (2 * half[0] + 1, 2 * half[1] + 1),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )


def middle(picture: Array, half: Half) -> Array:
    x, y = half_of(picture)
    return picture[Box(x - half[0], y - half[1], x + half[0] + 1, y + half[1] + 1).slices]


def turned_round(picture: Array) -> Array:
    return cv2.flip(picture, -1)


class Bodies:
    """Equally large looks of one body, made ready to be looked for on many boards."""

    def __init__(self, looks: Sequence[Array], reach_px: int) -> None:
        self.looks, self._reach_px, self._half = looks, reach_px, half_of(looks[0])
        self._coarse = _coarseness(looks[0], reach_px)
        self._small = [reduced(look, self._coarse) for look in looks]
        self._differ = [[_misfit(one, other) > _ALIKE_LEVELS for one in looks] for other in looks]
        self._fine = max(1, round(2 * math.sqrt(math.prod(self._half)) / _FINE_PX))
        self._soft = [_softened(look, self._fine) for look in looks]

    def pose_in(self, image: Array, image_from_part: Transform) -> Pose:
        """Where, within reach of its place, one of them fits best."""
        (x, y), reach_px = self._half, self._reach_px
        around = cut(image, image_from_part, (x + reach_px, y + reach_px))
        small, fits = reduced(around, self._coarse), list[tuple[float, Array]]()
        for look, body in enumerate(self._small):
            twin = self._differ[look].index(False)
            fits.append(
                _best_shift(small, body) if twin == look else _at(small, body, fits[twin][1])
            )
        misfits = [misfit for misfit, _ in fits]
        first = misfits.index(min(misfits))
        # Only a fine look tells a marking from its upside-down self.
        rivals = [
            look
            for look, differs in enumerate(self._differ[first])
            if look == first or (differs and misfits[look] < 1.6 * misfits[first])
        ]
        soft = _softened(around, self._fine)
        places = {n: self._settled(around, soft, n, fits[n][1] * self._coarse) for n in rivals}
        for n in rivals if len(rivals) > 1 else ():
            misfits[n] = _misfit(cut(around, places[n], self._half), self.looks[n])
        look = min(rivals, key=misfits.__getitem__)
        return Pose(translation(-x - reach_px, -y - reach_px) @ places[look], look, tuple(misfits))

    def _settled(self, around: Array, soft: Array, look: int, corner: Array) -> Transform:
        """From the body's own axes to `around`, given roughly where its corner lies."""
        (x, y), body, start = self._half, self.looks[look], translation(*corner)
        place = _refined(soft, self._soft[look], start, self._fine)
        # A part that has moved far lies on other things, which must not pull at it.
        seen = cut(around, place @ translation(x, y), (x, y))
        is_other = grey(cv2.absdiff(seen, body)) > _OTHER_LEVELS
        middle(is_other, (x - MARGIN_PX - 1, y - MARGIN_PX - 1))[:] = False
        if np.count_nonzero(is_other) >= x + y:
            patched = _softened(overlaid(body, seen, is_other), self._fine)
            place = _refined(soft, patched, place, self._fine)
        has_strayed = np.abs(place[:2, 2] - corner).max() > 3 * self._coarse + 0.15 * max(x, y)
        return (start if has_strayed else place) @ translation(x, y)


def find_pose(
    image: Array, image_from_part: Transform, bodies: Sequence[Array], *, reach_px: int
) -> Pose:
    return Bodies(bodies, reach_px).pose_in(image, image_from_part)


def _coarseness(body: Array, reach_px: int) -> int:
    size_px = 2 * math.sqrt(math.prod(half_of(body)))
    return max(1, min(round(size_px / _COARSE_PX), reach_px // 3))


def _misfit(a: Array, b: Array) -> float:
    return cv2.norm(a, b) / math.sqrt(a.size)


def best_turn(image: Array, image_from_part: Transform, body: Array, *, reach_px: int) -> Pose:
    """For a part that may lie at any angle."""
    turns = [rotation(degrees) for degrees in range(-165, 181, 15)]
    half, coarse = half_of(body), _coarseness(body, reach_px)
    wide, small = (half[0] + reach_px, half[1] + reach_px), reduced(body, coarse)

    def rough_misfit(turn: Transform) -> float:
        return _best_shift(reduced(cut(image, image_from_part @ turn, wide), coarse), small)[0]

    turns = sorted(turns, key=rough_misfit)[:_TURNS_SETTLED]
    poses = [find_pose(image, image_from_part @ turn, [body], reach_px=reach_px) for turn in turns]
    turn, pose = min(zip(turns, poses, strict=True), key=lambda pair: pair[1].misfits)
    return Pose(turn @ pose.part_from_body, 0, pose.misfits)


def reduced(picture: Array, factor: int) -> Array:
    if factor == 1:
        return picture
    rows, columns = (max(side // factor, 1) for side in picture.shape[:2])
    whole = picture[: rows * factor, : columns * factor]
    return cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)


def _softened(picture: Array, factor: int) -> Array:
    return blurred(reduced(grey(picture), factor).astype("f4"), 0.8)


@lru_cache(maxsize=256)
def _from_the_middle(rows: int, columns: int) -> Array:
    y, x = (np.linspace(-1, 1, side, dtype=np.float32) ** 2 for side in (rows, columns))
    return 0.5 * (y[:, None] + x)


def _best_shift(around: Array, body: Array) -> tuple[float, Array]:
    misfit = np.sqrt(np.maximum(cv2.matchTemplate(around, body, cv2.TM_SQDIFF), 0) / body.size)
    # A body with no edges in its picture stays where it belongs.
    column, row = cv2.minMaxLoc(misfit + _from_the_middle(*misfit.shape))[2]
    return float(misfit[row, column]), np.array([column, row], float)


def _at(around: Array, body: Array, corner: Array) -> tuple[float, Array]:
    return _misfit(around[Box.of(body).moved(*map(int, corner)).slices], body), corner


def _refined(seen: Array, wanted: Array, start: Transform, factor: int) -> Transform:
    """Both pictures are softened, and shrunk by `factor`."""
    shrink, grow = resizing(1 / factor, 1 / factor), resizing(factor, factor)
    guess = (shrink @ start @ grow)[:2].astype(np.float32)
    try:
        _, fit = cv2.findTransformECC(wanted, seen, guess, cv2.MOTION_EUCLIDEAN, _STOP, None, 1)  # type: ignore[call-overload]
    except cv2.error:
        return start
    return grow @ affine(fit[:, :2], fit[:, 2]) @ shrink
