"""Sees the ChArUco target: its corners, each known by its number, and how sharp it is."""

from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.charuco import charuco_board
from aoi_core.errors import DeviceFault
from aoi_core.geometry import Array
from aoi_core.images import blurred, grey

MIN_CORNERS = 12
_UNSEEN = (
    "calibration: the ChArUco target is not in clear view; "
    "check the focus, cell.target_mm and cell.target_squares"
)


@dataclass(frozen=True)
class Sighting:
    squares: Array
    """The corners on the target, in squares."""
    pixels: Array
    """The same corners under each ring: rings, corners, x and y."""


def sight_target(picture: Array, squares: int) -> Sighting:
    board, rings = charuco_board(squares), cv2.split(picture)
    settings = cv2.aruco.CharucoParameters()
    # Needing only one of a corner's two markers reaches nearer the frame's edges.
    settings.minMarkers = 1
    rough, numbers, _, _ = cv2.aruco.CharucoDetector(board, settings).detectBoard(rings[1])
    if numbers is None or len(numbers) < MIN_CORNERS:
        raise DeviceFault(_UNSEEN)
    places = np.asarray(board.getChessboardCorners())[
        np.asarray(numbers, np.intp).ravel(), :2
    ].astype(float)
    # The window must stay clear of the markers inside the white squares.
    reach = max(3, round(0.11 * abs(pixels_from_squares(places, rough.reshape(-1, 2)))))
    until = cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 30, 0.002
    exact = [
        cv2.cornerSubPix(
            blurred(ring.astype("f4"), 1.0), rough.copy(), (reach, reach), (-1, -1), until
        )
        for ring in rings
    ]
    pixels = np.array(exact, float).reshape(3, -1, 2)
    is_inside = (
        (pixels > reach + 4) & (pixels < np.subtract(picture.shape[1::-1], reach + 5))
    ).all((0, 2))
    if is_inside.sum() < MIN_CORNERS:
        raise DeviceFault(_UNSEEN)
    return Sighting(places[is_inside], pixels[:, is_inside])


def pixels_from_squares(squares: Array, pixels: Array) -> complex:
    """The best rotation and scale, as a complex factor."""
    there, here = ((points - points.mean(axis=0)) @ (1, 1j) for points in (squares, pixels))
    return complex(np.vdot(there, here) / np.vdot(there, there))


def focus_score(picture: Array) -> float:
    """The steepness of edges over their height. Smoothing first keeps noise out of it."""
    levels = blurred(grey(picture).astype(np.float32), 0.8)
    slopes = (cv2.Sobel(levels, -1, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1)))
    return 1000 * float(sum(np.square(slope).mean() for slope in slopes) / (levels.var() + 25))
