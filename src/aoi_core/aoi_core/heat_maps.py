"""Draws a call's heat map for people."""

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, resizing, translation
from aoi_core.images import decode_image
from aoi_core.results import CROP_MARGIN_PX, HeatMap

SIDE_PX = 192
_LEVELS = (0, 127, 128, 255)
_COLOURS = ((12, 12, 28), (60, 110, 220), (255, 120, 0), (255, 250, 190))
"""Blue under the limit, and orange to white from it."""


def coloured(heat_map: HeatMap, call: Box) -> Array:
    """An RGB picture of the place that the call's crops show."""
    levels, covered = decode_image(heat_map.png)[..., 0], heat_map.box
    frame = Box.around(np.vstack([call.grown(CROP_MARGIN_PX).corners, covered.corners]))
    zoom = SIDE_PX / max(frame.size)
    picture_from_levels = (
        resizing(zoom, zoom)
        @ translation(*covered.within(frame)[:2])
        @ resizing(covered.width / levels.shape[1], covered.height / levels.shape[0])
    )
    size = [max(1, round(zoom * side)) for side in frame.size]
    placed = cv2.warpAffine(levels, picture_from_levels[:2], size, flags=cv2.INTER_NEAREST)
    channels = [np.interp(placed, _LEVELS, channel) for channel in zip(*_COLOURS, strict=True)]
    return np.dstack(channels).astype(np.uint8)
