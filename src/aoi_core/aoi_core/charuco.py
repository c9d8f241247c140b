"""The ChArUco calibration target."""

from typing import Any

import cv2

from aoi_core.geometry import Array


def charuco_board(squares: int) -> Any:
    """Square, with one square as its unit of length."""
    markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_1000)
    return cv2.aruco.CharucoBoard((squares, squares), 1.0, 2 / 3, markers)


def draw_target(squares: int, square_px: int) -> Array:
    """Black and white, with a white margin of one square."""
    side = (squares + 2) * square_px
    return charuco_board(squares).generateImage((side, side), marginSize=square_px)
