"""Tells bare solder mask from what stands on it. A part that leans still covers its foot."""

from collections.abc import Sequence

import cv2
import numpy as np

from aoi_core.geometry import Array

LEAST_BOARDS = 3
"""Fewer cannot show what is always covered."""
SITE_CELLS = 31
_DARK_LEVELS = 4
"""Added to every colour, so that black has no hue."""
_SAME_HUE, _OWN_HUE = np.cos(0.17), np.cos(0.09)
_COLOURLESS, _LEAST_SHARE = np.cos(0.21), 0.15
_DEEPEST_CELLS, _SLIVER = 12, 300


def mask_colour_of(pixels: Array) -> Array | None:
    """From a sample of the board: the commonest hue as a unit vector, its least and most level.

    A black, white or grey mask has none, since parts are of those colours too.
    """
    colours = pixels.astype(np.float32) + _DARK_LEVELS
    levels = np.linalg.norm(colours, axis=1)
    hues = colours / levels[:, None]
    tried = hues[hues.sum(axis=1) / np.sqrt(3) < _COLOURLESS]
    tried = tried[:: len(tried) // 300 + 1]
    shares = (tried @ hues.T > _OWN_HUE).mean(axis=1)
    if shares.max(initial=0) < _LEAST_SHARE:
        return None
    hue = tried[shares.argmax()]
    least, most = np.quantile(levels[hues @ hue > _OWN_HUE], [0.05, 0.95])
    return np.array([*hue, 0.7 * least, 1.5 * most], np.float32)


def is_bare(picture: Array, mask_colour: Array | None) -> Array:
    """Thin things, such as legend, count as bare too."""
    if mask_colour is None:
        return np.zeros(picture.shape[:2], bool)
    colours = picture.astype(np.float32) + _DARK_LEVELS
    levels = np.sqrt(cv2.transform(colours * colours, np.ones((1, 3))))
    bare = cv2.transform(colours, mask_colour[None, :3]) > _SAME_HUE * levels
    bare &= (mask_colour[3] < levels) & (levels < mask_colour[4])
    return cv2.morphologyEx(bare.view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)) > 0


def bare_share(found: Array, goods: Sequence[Array], mask_colour: Array) -> Array:
    """Per cell, in percent, how much of what all good boards cover round it is bare now."""
    covered = ~np.any([is_bare(good, mask_colour) for good in goods], axis=0)
    covered = cv2.morphologyEx(covered.view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    # A part's middle tells more than its rim, which any lean uncovers.
    depth = np.minimum(cv2.distanceTransform(covered, cv2.DIST_L2, 3), _DEEPEST_CELLS)
    bare, whole = (
        cv2.boxFilter(each, -1, (SITE_CELLS, SITE_CELLS), normalize=False)
        for each in (depth * is_bare(found, mask_colour), depth)
    )
    return 100 * covered * bare / (whole + _SLIVER)
