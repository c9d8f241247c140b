"""Draws the parts on the golden image, so that a person can check the fit."""

from collections.abc import Sequence

import cv2
import numpy as np

from aoi_core.geometry import Array, apply, resizing, scale_of
from aoi_core.images import shrunk
from aoi_recipe.part import Part

MAX_SIDE_PX = 3000

BODY, PAD, NOT_FITTED = (255, 235, 0), (0, 235, 255), (255, 60, 220)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_MIN_SIDE_PX = 1600


def draw_overlay(golden: Array, parts: Sequence[Part]) -> Array:
    """Bodies are yellow and pads cyan. A do-not-fit part is magenta and crossed out."""
    picture, picture_from_board = shrunk(golden, MAX_SIDE_PX)
    if (zoom := _MIN_SIDE_PX // max(picture.shape)) > 1:
        picture = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        picture_from_board = resizing(zoom, zoom)
    picture = cv2.convertScaleAbs(picture, alpha=0.8)

    def draw(points: Array, colour: tuple[int, int, int], thickness: int) -> None:
        fixed = np.round(apply(picture_from_board, points) * 16).astype(np.int32)
        cv2.polylines(picture, [fixed], True, colour, thickness, cv2.LINE_AA, shift=4)

    for part in parts:
        x, y = (side / 2 for side in part.size_px)
        body = part.corners((-x, -y, x, y))
        for pad in part.pads:
            draw(part.corners(pad), PAD if part.fitted else NOT_FITTED, 1)
        draw(body, BODY if part.fitted else NOT_FITTED, 2)
        if not part.fitted:
            draw(body[[0, 2, 1, 3]], NOT_FITTED, 2)
    for part in parts:
        _label(picture, part, apply(picture_from_board, part.centre), scale_of(picture_from_board))
    return picture


def _label(picture: Array, part: Part, centre: Array, zoom: float) -> None:
    """Along the part and no longer than it, so that neighbours' names keep apart."""
    left, top, right, bottom = part.courtyard
    (width, height), _ = cv2.getTextSize(part.name, _FONT, 1, 1)
    size = float(np.clip(0.8 * zoom * max(right - left, bottom - top) / max(width, 1), 0.35, 0.9))
    (width, height), below = cv2.getTextSize(part.name, _FONT, size, 1)
    ink: Array = np.zeros((height + below + 4, width + 4), np.uint8)
    cv2.putText(ink, part.name, (2, height + 2), _FONT, size, 255, 1, cv2.LINE_AA)
    if part.box.height > 1.2 * part.box.width:
        ink = cv2.rotate(ink, cv2.ROTATE_90_COUNTERCLOCKWISE)
    room = np.subtract(picture.shape[:2], ink.shape)
    if room.min() < 0:
        return
    y, x = np.clip(centre[::-1] - np.divide(ink.shape, 2), 0, room).astype(int)
    patch = picture[y : y + ink.shape[0], x : x + ink.shape[1]]
    halo = cv2.dilate(ink, np.ones((3, 3), np.uint8))[..., None] / 255
    patch[:] = np.maximum(patch * (1 - halo), ink[..., None])
