"""Pictures that show no edge of a board, and that are not all framed alike."""

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_core.images import blurred, grey, shrunk

MAX_TRIM_SHARE = 0.15
_WORKING_PX, _STRETCHES = 256, 4
_PLAIN_LEVELS, _TWIN_NCC, _STRONG_CORNER = 6, 0.7, 60
_CORNERS_OF_A_PART = 125
"""Photos of whole boards have 250 to 750."""


def without_margins(picture: Array, drifts_px: Array) -> Box:
    """The picture, less the margins that later ones may lack and that hold nothing to inspect.

    `drifts_px` is how much of the left, top, right and bottom the other taught pictures lack.
    """
    frame = Box.of(picture)
    sides = _sides(picture)
    px = max(frame.size) / max(sides[0].shape)
    most = MAX_TRIM_SHARE * min(frame.size)
    spare = most if is_one_part(picture) else px * np.array([_plain_depth(side) for side in sides])
    # The next picture may lie further out than any so far, on any side.
    wanted = drifts_px + 0.6 * (drifts_px[:2] + drifts_px[2:]).max() + 4
    left, top, right, bottom = np.minimum(spare, np.minimum(wanted, most)).astype(int).tolist()
    return Box(left, top, frame.x1 - right, frame.y1 - bottom)


def is_one_part(picture: Array) -> bool:
    """With what it stands on."""
    return _strong_corners(_sides(picture)[1]) < _CORNERS_OF_A_PART or is_lattice(picture)


def is_lattice(picture: Array) -> bool:
    """Whether a coarse pattern repeats all round, as the holes of a perfboard do."""
    sides = _sides(picture)
    return sum(map(_repeats, sides)) >= 3 and _strong_corners(sides[1]) < 2 * _CORNERS_OF_A_PART


def _sides(picture: Array) -> list[Array]:
    """In grey, with the left, top, right and bottom side uppermost."""
    levels = blurred(grey(shrunk(picture, _WORKING_PX)[0]).astype(np.float32), 1)
    return [np.ascontiguousarray(side) for side in (levels.T, levels, levels.T[::-1], levels[::-1])]


def _plain_depth(levels: Array) -> int:
    """A straight line along the side, such as a board's edge, counts as plain."""
    is_plain = np.abs(levels - cv2.blur(levels, (21, 1))).max(axis=1) < _PLAIN_LEVELS
    return int(np.argmin([*is_plain, False]))


def _strong_corners(levels: Array) -> int:
    strength = cv2.cornerMinEigenVal(levels, 3)
    peaks = strength == cv2.dilate(strength, np.ones((5, 5), np.uint8))
    return int((peaks & (strength > _STRONG_CORNER)).sum())


def _repeats(levels: Array) -> bool:
    depth = max(4, round(MAX_TRIM_SHARE * len(levels)))
    strip, twins = levels[: depth + depth // 4], 0
    [stretches] = Box(0, 0, levels.shape[1], depth).grid(levels.shape[1] / _STRETCHES + 1, depth)
    for box in stretches:
        patch = levels[box.slices]
        scores = cv2.matchTemplate(strip, patch, cv2.TM_CCOEFF_NORMED)
        scores[:, max(box.x0 - box.width // 3, 0) : box.x0 + box.width // 3] = 0
        twins += bool(patch.std(axis=1).mean() > _PLAIN_LEVELS and scores.max() > _TWIN_NCC)
    return twins >= _STRETCHES - 1
