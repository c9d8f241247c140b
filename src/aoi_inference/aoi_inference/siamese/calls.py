"""From the network's answer to calls: boxes with a class and a strength."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_inference.siamese.model import CELL_PX, Answer

GAP_PX = 12
"""Pieces closer than this are one defect, unless the network was taught whole boxes."""
_RIM_PX, _BEYOND = 8, -10
_WAIST, _LEAST_CORE, _ROOM_FOR_TWO = 0.55, 0.12, 1.3


@dataclass(frozen=True)
class Call:
    box: Box
    kind: str
    log_odds: float
    """The peak, after the pixels have been steadied."""
    share: float
    """How sure the class is."""


def steadied(log_odds: Array, *, boxes: bool = False) -> Array:
    """A learned box is wide, and a sliver of one along the picture's edge is no defect."""
    steady = cv2.blur(log_odds, (5, 5))
    if not boxes:
        return steady
    rimmed = np.pad(steady, _RIM_PX, constant_values=_BEYOND)
    return cv2.blur(rimmed, (2 * _RIM_PX + 1,) * 2)[_RIM_PX:-_RIM_PX, _RIM_PX:-_RIM_PX]


def softplus(log_odds: Array | float) -> Array:
    """From 0 up; unlike a probability, it still tells sure from surer."""
    return np.logaddexp(np.float32(0), log_odds)


def find_calls(answer: Answer, classes: Sequence[str]) -> list[Call]:
    """Every place that is likelier defective than not, strongest first."""
    is_named = len(classes) > 1
    log_odds = steadied(answer.log_odds, boxes=is_named)
    mask, gap = steadied(answer.log_odds) > 0, 1 if is_named else GAP_PX + 1
    reach = cv2.dilate(mask.astype(np.uint8), np.ones((gap, gap), np.uint8))
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(reach)
    calls = []
    for piece, (x, y, width, height, _) in enumerate(stats.tolist()[1:], start=1):
        where = Box(x, y, x + width, y + height).slices
        own = mask[where] & (pieces[where] == piece)
        rows, columns = np.mgrid[where] // CELL_PX
        shares = answer.shares[rows, columns]
        for one in _parted(own, shares.argmax(axis=2)) if is_named else [own]:
            mean, box = shares[one].mean(axis=0), Box.around(np.argwhere(one)[:, ::-1]).moved(x, y)
            peak = float(log_odds[where][one].max())
            calls.append(Call(box, classes[int(mean.argmax())], peak, float(mean.max())))
    return sorted(calls, key=lambda call: -call.log_odds)


def _parted(mask: Array, kinds: Array) -> list[Array]:
    """Boxes that touch are several defects if a waist or their classes part them."""
    depth = cv2.distanceTransform(np.pad(mask, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    cores = []
    for kind in np.unique(kinds[mask]):
        count, labels = cv2.connectedComponents(
            np.uint8(1) * (depth > _WAIST * depth.max()) * (kinds == kind)
        )
        cores += [labels == label for label in range(1, count)]
    largest = max(core.sum() for core in cores)
    cores = [core for core in cores if core.sum() > _LEAST_CORE * largest]
    if len(cores) == 1 or mask.sum() < _ROOM_FOR_TWO * (2 * depth.max()) ** 2:
        return [mask]
    distances = [cv2.distanceTransform((~core).astype(np.uint8), cv2.DIST_L2, 3) for core in cores]
    return [mask & (np.argmin(distances, axis=0) == index) for index in range(len(cores))]
