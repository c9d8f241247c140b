"""Tests the print on top of a CAD part, which is all that tells two ICs of one package apart."""

import cv2
import numpy as np

from aoi_core.geometry import Array
from aoi_core.images import blurred, grey, shrunk
from aoi_inspection.parts.cad.pose import half_of, middle

_TOP_SHARE, _LEAST_HALF_PX, _LONGEST_PX = 0.75, 14, 64
_PLAIN_LEVELS, _PLAY_PX = 3, 2


def print_of(body: Array) -> Array | None:
    """The detail of its top. None for a body that is too small for print."""
    x, y = (round(_TOP_SHARE * side) for side in half_of(body))
    if min(x, y) < _LEAST_HALF_PX:
        return None
    top = shrunk(grey(np.ascontiguousarray(middle(body, (x, y)))), _LONGEST_PX)[0].astype("f4")
    return blurred(top, 0.7) - blurred(top, 2.5) if min(top.shape) > 4 * _PLAY_PX else None


def lost_print(body: Array, wanted: Array | None) -> float:
    """The share of the `wanted` print that `body` lacks.

    Lint adds detail and blur weakens it, but only another print lowers both of these measures.
    """
    if wanted is None or wanted.std() < _PLAIN_LEVELS or (seen := print_of(body)) is None:
        return 0
    inner = wanted[_PLAY_PX:-_PLAY_PX, _PLAY_PX:-_PLAY_PX]
    strength = cv2.matchTemplate(seen, inner, cv2.TM_CCOEFF).max() / (inner.var() * inner.size + 1)
    correlation = cv2.matchTemplate(seen, inner, cv2.TM_CCOEFF_NORMED).max()
    return float(np.clip(1 - max(strength, correlation), 0, 1))
