"""The pictures of a CAD part's body, and the measures by which two of them differ."""

import math

import cv2
import numpy as np

from aoi_core.correlation import likeness, quantile
from aoi_core.geometry import Array
from aoi_core.images import blurred, strongest
from aoi_inspection.parts.cad.pose import MARGIN_PX, Half, half_of, middle, reduced
from aoi_recipe.part import Part

SURE_LENGTH = 0.92
DIFFERING_SHARE = 1 / 3
"""Print, lint and glare cover less of a body than this."""
_MEASURED_PX = 24


def along_rows(part: Part) -> Array:
    """By axis, whether two rows of leads run along it."""
    reach = np.abs(np.reshape([(0, 0, 0, 0), *part.pads], (-1, 2))).max(axis=0)
    return (2 * reach < 0.95 * np.array(part.size_px)) & (len(part.pads) > 6)


def body_half(part: Part, margin_px: int = MARGIN_PX) -> Half:
    """A package with two rows of leads comes in many lengths, so its ends are left out."""
    size = np.where(along_rows(part), SURE_LENGTH, 1) * part.size_px
    x, y = (max(round(side / 2), 2) + margin_px for side in size.tolist())
    return x, y


def simplified(body: Array) -> Array:
    """Small and soft, so that a large body costs no more to measure than a chip."""
    factor = max(1, round(math.sqrt(body.shape[0] * body.shape[1]) / _MEASURED_PX))
    return cv2.blur(reduced(body, min(factor, min(body.shape[:2]) // 5 or 1)), (3, 3))


def differences(seen: Array, look: Array) -> Array:
    """Per pixel, in the worst colour."""
    return strongest(cv2.absdiff(seen, look))


def unlikeness(seen: Array, look: Array, judged: Array | None = None) -> tuple[float, float]:
    """Of simplified bodies: the levels by which a third differs, and 1 less their correlation."""
    levels = differences(seen, look)[1:-1, 1:-1]
    if judged is not None and (kept := judged[1:-1, 1:-1]).any():
        levels = levels[kept]
    correlation = float(cv2.matchTemplate(seen, look, cv2.TM_CCOEFF_NORMED)[0, 0])
    return quantile(levels.ravel(), 1 - DIFFERING_SHARE), max(1 - correlation, 0)


def resemblance(seen: Array, look: Array) -> tuple[float, float]:
    """The correlations of their colours and of their edges."""
    return likeness(_colours(seen), _colours(look)), likeness(edges_of(seen), edges_of(look))


def _colours(picture: Array) -> Array:
    """Of the inside, since a package's size is known only roughly."""
    x, y = (round(0.88 * side) for side in half_of(picture))
    soft = middle(blurred(picture.astype(np.float32), 1.0), (x, y))
    return soft - soft.mean()


def edges_of(picture: Array) -> Array:
    soft = blurred(picture.astype(np.float32), 1.0)
    slopes = (cv2.Sobel(soft, cv2.CV_32F, *axis) for axis in ((1, 0), (0, 1)))
    edges = np.sqrt(sum(np.square(slope).sum(axis=2) for slope in slopes))
    return edges - edges.mean()
