"""A colour space for parts and solder masks: brightness and two hues, from logarithms."""

import cv2
import numpy as np

from aoi_core.geometry import Array

SAME_COLOUR = 1.5
_BRIGHTNESS, _HUE = 0.45, 0.17
"""Differences of the logarithm that count as one unit of colour."""
_AXES = np.array(
    [[1 / 3 / _BRIGHTNESS] * 3, [1 / _HUE, -1 / _HUE, 0], [0, -1 / _HUE, 1 / _HUE]], np.float32
)
_IN_ANY_LIGHT = np.array([0.5, 0.8, 0.8], np.float32)
_DARK_LEVELS = 10
"""Added before a logarithm is taken, or noise would rule the shadows."""
_LOGARITHM = np.log(np.arange(256, dtype=np.float32) + _DARK_LEVELS)
_MOST_COLOURS, _SAMPLES = 14, 400


def logarithm(picture: Array) -> Array:
    """In it, dim print on a black body is as clear as any, and a shadow changes no hue."""
    return cv2.LUT(picture, _LOGARITHM)


def colours_of(pixels: Array | tuple[int, int, int]) -> Array:
    """Of RGB levels along the last axis."""
    return np.asarray(_LOGARITHM[np.asarray(pixels)] @ _AXES.T)


def rgb_of(colour: Array) -> tuple[int, int, int]:
    levels = np.exp(np.linalg.solve(_AXES, colour)) - _DARK_LEVELS
    red, green, blue = np.clip(levels, 0, 255).round().astype(int).tolist()
    return red, green, blue


def is_like(colours: Array, colour: Array, *, in_any_light: bool = False) -> Array:
    """A solder mask is lighter over copper, and darker in a shadow."""
    apart = (colours - colour) * (_IN_ANY_LIGHT if in_any_light else 1)
    return np.asarray(np.einsum("...i,...i", apart, apart) < SAME_COLOUR**2)


def palette_of(colours: Array, most: int = _MOST_COLOURS) -> Array:
    """The commonest first."""
    colours = colours[:: len(colours) // _SAMPLES + 1]
    is_near, left = distances(colours, colours) < SAME_COLOUR**2, np.ones(len(colours), bool)
    palette = list[Array]()
    while len(palette) < most and left.mean() > 0.02:
        cluster = is_near[np.count_nonzero(is_near & left, axis=1).argmax()] & left
        palette.append(colours[cluster].mean(axis=0))
        left &= ~cluster
    return np.array(palette)


def distances(some: Array, others: Array) -> Array:
    """Squared, with a row for each of `some`."""
    lengths = np.square(some).sum(axis=1)[:, None] + np.square(others).sum(axis=1)
    return np.maximum(lengths - 2 * some @ others.T, 0)
