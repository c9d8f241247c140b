"""The statistical screen: by how many tolerances each pixel deviates from the golden image."""

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_core.images import blurred

SMOOTHING_PX = 1.0
LOOK_DEVIATION = 3.0
"""From here, the network takes a look."""
SURE_DEVIATION = 6.0
"""From here a place is a defect outright, unless good places get as far."""
MAX_SURE_DEVIATION = 30.0
CALM_DEVIATION = 1.7
"""Noise alone keeps the typical 64 px cell's peak below this."""

NOISE_LEVELS = (1.8, 6.0)
EDGE_SHARE = (0.05, 0.35)
"""Noise, and the error at edges as a share of their contrast, are measured within these bounds."""
BRIGHTNESS_SHARE = 0.015


def outright_deviation(deviation: Array, golden: Array, taught: float) -> float:
    """The deviation from which a place is a defect, whatever the network says.

    Where most of a picture is restless, as against one taught board, so are its worst good places.
    """
    cells = [cell.slices for cell in Box.of(deviation).tiles(64)]
    peaks = [deviation[cell].max() for cell in cells if cv2.meanStdDev(golden[cell])[1].max() > 6]
    unrest = float(np.median(peaks)) - CALM_DEVIATION if len(peaks) >= 16 else 0
    return max(taught, min(SURE_DEVIATION + 12 * unrest, MAX_SURE_DEVIATION))


def smoothed(image: Array) -> Array:
    return blurred(image.astype(np.float32), SMOOTHING_PX)


def spread_from(variance: Array) -> Array:
    """A few boards show only some of the ways a part may lie, so a pixel borrows from the next."""
    deviation = np.sqrt(np.maximum(variance, 0))
    return blurred(cv2.dilate(deviation, np.ones((3, 3), np.uint8)), 1.0)


def deviation(found: Array, golden: Array, spread: Array) -> Array:
    """`found` and `golden` are smoothed. The result is that of the worst colour."""
    difference = cv2.absdiff(found, golden)
    contrast = cv2.morphologyEx(golden, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    noise, edge = _measure(*(a[::5, ::5].ravel() for a in (difference, contrast, spread)))
    tolerance = cv2.magnitude(
        cv2.magnitude(contrast * edge, golden * BRIGHTNESS_SHARE + noise), spread.astype(np.float32)
    )
    red, green, blue = cv2.split(cv2.divide(difference, tolerance))
    return cv2.max(cv2.max(red, green), blue)


def _measure(difference: Array, contrast: Array, spread: Array) -> tuple[float, float]:
    """This picture's own noise and edge error, beyond what the spread explains."""
    excess = np.maximum(difference - spread, 0)
    flat, edges = excess[contrast < 8], (excess / np.maximum(contrast, 1))[contrast > 25]
    noise = np.percentile(flat, 80) if len(flat) > 50 else 0
    edge = np.percentile(edges, 85) if len(edges) > 50 else 0
    return float(np.clip(noise, *NOISE_LEVELS)), float(np.clip(edge, *EDGE_SHARE))
