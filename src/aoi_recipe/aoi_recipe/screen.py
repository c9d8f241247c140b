"""The statistical screen: by how many tolerances each pixel deviates from the golden image."""

from collections.abc import Sequence

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_core.images import blurred

SMOOTHING_PX = 1.0
LOOK_DEVIATION = (3.0, 18.0)
SURE_DEVIATION = 6.0
"""From here a place is a defect outright, unless good places get as far."""
MAX_SURE_DEVIATION = 30.0
OUTRIGHT_LEVELS = 30
"""Anything fainter, such as the grain of plating, is for the network alone to call."""
CALM, ROUGH = 1.7, 4.8
"""The unrest that noise alone stays below, and that a second board of a steady process does."""
SPECKLED = (5.8, 7.3)
"""Over this range of roughness, the network is shown ever fewer faint places."""

NOISE_LEVELS = (1.8, 6.0)
EDGE_SHARE = (0.05, 0.35)
"""Noise, and the error at edges as a share of their contrast, are measured within these bounds."""
BRIGHTNESS_SHARE = 0.015
SLIP_PX, SLIP_SHARE = 2, 0.3


def typical_peaks(deviations: Sequence[Array], golden: Array, judged: Array) -> list[float]:
    """Of each, the peak of the typical 64 px cell. A few defects, however large, do not move it."""
    cells = [cell.slices for cell in Box.of(golden).tiles(64) if judged[cell.slices].all()]
    busy = [cell for cell in cells if cv2.meanStdDev(golden[cell])[1].max() > 6]
    return [
        float(np.median([d[c].max() for c in busy])) if len(busy) >= 16 else 0 for d in deviations
    ]


def outright_deviation(unrest: float, least: float) -> float:
    """From here a place is a defect, whatever the network says.

    Where most of a picture is restless, as against one taught board, so are its worst good places.
    """
    return max(least, min(SURE_DEVIATION + 12 * (unrest - CALM), MAX_SURE_DEVIATION))


def look_deviation(roughness: float) -> float:
    """From here the network takes a look. A rough picture is full of faint specks."""
    return float(np.interp(roughness, SPECKLED, LOOK_DEVIATION))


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


def beyond_a_slip(deviation: Array, found: Array, golden: Array) -> Array:
    """The deviation, less most of what an edge that has slipped a little explains."""
    y, x = np.nonzero(deviation > CALM)
    kernel, rest = np.ones((2 * SLIP_PX + 1,) * 2, np.uint8), np.zeros((len(x), 3), np.float32)
    found, golden = cv2.convertScaleAbs(found), cv2.convertScaleAbs(golden)
    for one, other in ((found, golden), (golden, found)):
        low, high = (extreme(other, kernel)[y, x] for extreme in (cv2.erode, cv2.dilate))
        levels = one[y, x].astype(np.float32)
        rest = np.maximum(rest, np.abs(levels - np.clip(levels, low, high)))
    whole = np.abs(levels - found[y, x]).max(axis=1) + 0.5
    share, reduced = np.clip(1.5 * rest.max(axis=1) / whole, SLIP_SHARE, 1), deviation.copy()
    reduced[y, x] = np.maximum(deviation[y, x] * share, CALM)
    return reduced


def is_black_and_white(found: Array, golden: Array) -> bool:
    at_an_extreme = np.abs(golden[::8, ::8, 1] - 127.5) > 120
    return bool(at_an_extreme.mean() > 0.8 and np.ptp(found[::2, ::2, 1]) > 240)


def contrast(found: Array, golden: Array) -> Array:
    """The difference in the worst colour, over a few pixels."""
    red, green, blue = cv2.split(cv2.absdiff(found, golden))
    return cv2.boxFilter(cv2.max(cv2.max(red, green), blue), cv2.CV_32F, (3, 3))


def _measure(difference: Array, contrast: Array, spread: Array) -> tuple[float, float]:
    """This picture's own noise and edge error, beyond what the spread explains."""
    excess = np.maximum(difference - spread, 0)
    flat, edges = excess[contrast < 8], (excess / np.maximum(contrast, 1))[contrast > 25]
    noise = np.percentile(flat, 80) if len(flat) > 50 else 0
    edge = np.percentile(edges, 85) if len(edges) > 50 else 0
    return float(np.clip(noise, *NOISE_LEVELS)), float(np.clip(edge, *EDGE_SHARE))
