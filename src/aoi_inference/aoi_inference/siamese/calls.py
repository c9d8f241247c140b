"""From the network's answer to calls: boxes with a class and a strength."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_inference.siamese.model import CELL_PX, Answer

GAP_PX = 12
"""Pieces closer than this are one defect, unless the network was taught whole boxes."""


@dataclass(frozen=True)
class Call:
    box: Box
    kind: str
    log_odds: float
    """The peak, after the pixels have been steadied."""
    share: float
    """How sure the class is."""


def steadied(log_odds: Array) -> Array:
    return cv2.blur(log_odds, (5, 5))


def surprise(log_odds: Array | float) -> Array:
    """From 0 up; unlike a probability, it still tells sure from surer."""
    return np.logaddexp(np.float32(0), log_odds)


def name(shares: Array, box: Box, mask: Array, classes: Sequence[str]) -> tuple[str, float]:
    """The likeliest class of the pixels that `mask` picks in `box`, and its share."""
    rows, columns = np.nonzero(mask)
    mean = shares[(rows + box.y0) // CELL_PX, (columns + box.x0) // CELL_PX].mean(axis=0)
    return classes[int(mean.argmax())], float(mean.max())


def find_calls(answer: Answer, classes: Sequence[str]) -> list[Call]:
    """Every place that is likelier defective than not, strongest first."""
    log_odds = steadied(answer.log_odds)
    mask = log_odds > 0
    gap = 1 if len(classes) > 1 else GAP_PX + 1
    reach = cv2.dilate(mask.astype(np.uint8), np.ones((gap, gap), np.uint8))
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(reach)
    calls = []
    for piece, (x, y, width, height, _) in enumerate(stats.tolist()[1:], start=1):
        around = Box(x, y, x + width, y + height)
        own = mask[around.slices] & (pieces[around.slices] == piece)
        kind, share = name(answer.shares, around, own, classes)
        box = Box.around(np.argwhere(own)[:, ::-1]).moved(x, y)
        calls.append(Call(box, kind, float(log_odds[around.slices][own].max()), share))
    return sorted(calls, key=lambda call: -call.log_odds)
