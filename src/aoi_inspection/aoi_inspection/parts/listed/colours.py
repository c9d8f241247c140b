"""Distribution fields: each cell of a picture is a histogram over a part's few colours.

Two fields are compared by the Bhattacharyya coefficient. No cell can weigh more than its area,
and what has moved by a cell still matches, so a part that leans is still like itself.
"""

import cv2
import numpy as np

from aoi_core.geometry import Array
from aoi_inspection.parts.listed.frame import CELL_PX, DARK_LEVELS, logarithm, pooled

_BRIGHTNESS, _HUE = 0.45, 0.17
"""Differences of the logarithm that count as one unit of colour."""
_AXES = np.array(
    [[1 / 3 / _BRIGHTNESS] * 3, [1 / _HUE, -1 / _HUE, 0], [0, -1 / _HUE, 1 / _HUE]], np.float32
)
_IN_ANY_LIGHT = np.array([0.5, 0.8, 0.8], np.float32)
SAME_COLOUR = 1.5
_SOFTNESS, _OTHER = 1.2, 0.03
_MOST_COLOURS, _SAMPLES = 14, 400


def colours_of(picture: Array) -> Array:
    """Brightness and two hues, at half the size."""
    return cv2.transform(logarithm(pooled(picture, 2)), _AXES)


def colour_of(rgb: Array) -> Array:
    """Of each row."""
    return logarithm(np.reshape(rgb, (-1, 3)).round().astype(np.uint8)) @ _AXES.T


def rgb_of(colour: Array) -> Array:
    return np.clip(np.exp(np.linalg.solve(_AXES, colour)) - DARK_LEVELS, 0, 255)


def is_like(colours: Array, colour: Array, *, in_any_light: bool = False) -> Array:
    """A solder mask is lighter over copper, and darker in a shadow."""
    apart = (colours - colour) * (_IN_ANY_LIGHT if in_any_light else 1)
    return np.asarray(np.einsum("...i,...i", apart, apart) < SAME_COLOUR**2)


def palette_of(colours: Array, most: int = _MOST_COLOURS) -> Array:
    """The commonest first."""
    colours = colours[:: len(colours) // _SAMPLES + 1]
    is_near, left = _distances(colours, colours) < SAME_COLOUR**2, np.ones(len(colours), bool)
    palette = list[Array]()
    while len(palette) < most and left.mean() > 0.02:
        cluster = is_near[np.count_nonzero(is_near & left, axis=1).argmax()] & left
        palette.append(colours[cluster].mean(axis=0))
        left &= ~cluster
    return np.array(palette)


def shares_of(colours: Array, palette: Array) -> Array:
    """Per pixel, of each colour of the palette, and last of any other."""
    flat = np.full((len(palette) + 1, colours[..., 0].size), _OTHER, np.float32)
    flat[:-1] = np.exp(np.maximum(_distances(palette, colours.reshape(-1, 3)) / -_SOFTNESS, -20))
    return np.ascontiguousarray((flat / flat.sum(axis=0)).T).reshape(*colours.shape[:2], -1)


def field_of(colours: Array, palette: Array) -> Array:
    cells = pooled(shares_of(colours, palette), CELL_PX // 2)
    return np.sqrt(cv2.GaussianBlur(cells, (3, 3), 0.6))


def _distances(some: Array, others: Array) -> Array:
    """Squared, with a row for each of `some`."""
    lengths = np.square(some).sum(axis=1)[:, None] + np.square(others).sum(axis=1)
    return np.maximum(lengths - 2 * some @ others.T, 0)
