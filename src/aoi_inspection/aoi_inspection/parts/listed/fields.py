"""Distribution fields: each cell of a picture is a histogram over a part's few colours.

Two fields are compared by the Bhattacharyya coefficient. No cell can weigh more than its area,
and what has moved by a cell still matches, so a part that leans is still like itself.
"""

import cv2
import numpy as np

from aoi_core.geometry import Array
from aoi_inspection.parts.colours import colours_of, distances
from aoi_inspection.parts.listed.frame import CELL_PX
from aoi_inspection.parts.rasters import pooled

_SOFTNESS, _OTHER = 1.2, 0.03


def halved_colours(picture: Array) -> Array:
    return colours_of(pooled(picture, 2))


def shares_of(colours: Array, palette: Array) -> Array:
    """Per pixel, of each colour of the palette, and last of any other."""
    flat = np.full((len(palette) + 1, colours[..., 0].size), _OTHER, np.float32)
    flat[:-1] = np.exp(np.maximum(distances(palette, colours.reshape(-1, 3)) / -_SOFTNESS, -20))
    return np.ascontiguousarray((flat / flat.sum(axis=0)).T).reshape(*colours.shape[:2], -1)


def field_of(colours: Array, palette: Array) -> Array:
    """Of a frame's halved colours."""
    cells = pooled(shares_of(colours, palette), CELL_PX // 2)
    return np.sqrt(cv2.GaussianBlur(cells, (3, 3), 0.6))
