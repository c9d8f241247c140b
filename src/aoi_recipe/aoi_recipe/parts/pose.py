"""Measures where a part's body lies. Pictures of a part have its own axes, and it in the middle."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, Transform, angle_of, resizing, rotation, translation
from aoi_core.images import blurred, grey, overlaid

Half = tuple[int, int]
"""A picture reaches this far to each side of its middle pixel."""
MARGIN_PX = 2
"""Round a body's picture, so that its own edges are in it."""
_COARSE_PX, _FINE_PX, _OTHER_LEVELS = 32, 110, 35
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
    return np.ascontiguousarray(picture[::-1, ::-1])


def find_pose(
    image: Array, image_from_part: Transform, bodies: Sequence[Array], *, reach_px: int
) -> Pose:
    """Where, within `reach_px` of its place, one of these equally large bodies fits best."""
    half = half_of(bodies[0])
    around = cut(image, image_from_part, (half[0] + reach_px, half[1] + reach_px))
    size_px = 2 * math.sqrt(half[0] * half[1])
    coarse = max(1, min(round(size_px / _COARSE_PX), reach_px // 3))
    small = _reduced(around, coarse)
    fits = [_best_shift(small, _reduced(body, coarse)) for body in bodies]
    misfits = [misfit for misfit, _ in fits]
    first = int(np.argmin(misfits))
    # Only a fine look tells a marking from its upside-down self.
    rivals = [
        look
        for look, body in enumerate(bodies)
        if look == first
        or (misfits[look] < 1.6 * misfits[first] and _misfit(body, bodies[first]) > 8)
    ]
    places = {
        n: _settled(around, bodies[n], translation(*fits[n][1] * coarse), coarse) for n in rivals
    }
    for n in rivals if len(rivals) > 1 else ():
        misfits[n] = _misfit(cut(around, places[n], half), bodies[n])
    look = min(rivals, key=misfits.__getitem__)
    centring = translation(-half[0] - reach_px, -half[1] - reach_px)
    return Pose(centring @ places[look], look, tuple(misfits))


def _misfit(a: Array, b: Array) -> float:
    return cv2.norm(a, b) / math.sqrt(a.size)


def _settled(around: Array, body: Array, corner: Transform, coarse: int) -> Transform:
    """From the body's own axes to `around`, given roughly where its corner lies."""
    half, place = half_of(body), corner
    factor = max(1, round(2 * math.sqrt(half[0] * half[1]) / _FINE_PX))
    for is_last in (False, True):
        place = _refined(around, body, place, factor)
        # A part that has moved far lies on other things, which must not pull at it.
        seen = cut(around, place @ translation(*half), half)
        is_other = grey(cv2.absdiff(seen, body)) > _OTHER_LEVELS
        middle(is_other, (half[0] - MARGIN_PX - 1, half[1] - MARGIN_PX - 1))[:] = False
        if is_last or is_other.sum() < half[0] + half[1]:
            break
        body = overlaid(body, seen, is_other)
    has_strayed = np.abs(place[:2, 2] - corner[:2, 2]).max() > 3 * coarse + 0.15 * max(half)
    return (corner if has_strayed else place) @ translation(*half)


def best_turn(image: Array, image_from_part: Transform, body: Array, *, reach_px: int) -> Pose:
    """For a part that may lie at any angle."""
    turns = [rotation(degrees) for degrees in range(-165, 181, 15)]
    poses = [find_pose(image, image_from_part @ turn, [body], reach_px=reach_px) for turn in turns]
    turn, pose = min(zip(turns, poses, strict=True), key=lambda pair: pair[1].misfits)
    return Pose(turn @ pose.part_from_body, 0, pose.misfits)


def _reduced(picture: Array, factor: int) -> Array:
    rows, columns = (max(side // factor, 1) for side in picture.shape[:2])
    whole = picture[: rows * factor, : columns * factor]
    return cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)


def _best_shift(around: Array, body: Array) -> tuple[float, Array]:
    misfit = np.sqrt(np.maximum(cv2.matchTemplate(around, body, cv2.TM_SQDIFF), 0) / body.size)
    # A body with no edges in its picture stays where it belongs.
    y, x = (np.linspace(-1, 1, side) ** 2 for side in misfit.shape)
    row, column = np.unravel_index(np.argmin(misfit + 0.5 * (y[:, None] + x)), misfit.shape)
    return float(misfit[row, column]), np.array([column, row], float)


def _refined(around: Array, body: Array, start: Transform, factor: int) -> Transform:
    shrink = resizing(1 / factor, 1 / factor)
    seen, wanted = (blurred(_reduced(grey(p), factor).astype("f4"), 0.8) for p in (around, body))
    guess = (shrink @ start @ np.linalg.inv(shrink))[:2].astype(np.float32)
    try:
        _, fit = cv2.findTransformECC(wanted, seen, guess, cv2.MOTION_EUCLIDEAN, _STOP, None, 1)  # type: ignore[call-overload]
    except cv2.error:
        return start
    return np.linalg.inv(shrink) @ np.vstack([fit, (0, 0, 1)]) @ shrink
