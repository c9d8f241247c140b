"""Weighs the screen and the network into evidence per pixel, where 1 is the threshold."""

from typing import Protocol

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_recipe.screen import LOOK_DEVIATION

CELL_PX = 64
CONTEXT_PX = 16


class PairModel(Protocol):
    """The Siamese network, in this process or behind its service."""

    threshold: float
    revision: str

    def probability(self, golden: Array, found: Array) -> Array: ...


def network_evidence(
    model: PairModel, golden: Array, found: Array, deviation: Array, core: Box
) -> Array:
    """The network looks only where the screen flags, and counts only as far as the screen does."""
    cells = [
        Box(x, y, x + CELL_PX, y + CELL_PX)
        for y in range(core.y0, core.y1, CELL_PX)
        for x in range(core.x0, core.x1, CELL_PX)
    ]
    suspicion = cv2.dilate(deviation, np.ones((5, 5), np.uint8)) / LOOK_DEVIATION
    flagged = [cell for cell in cells if suspicion[cell.intersection(core).slices].max() >= 1]
    answers = model.probability(_crops(golden, flagged), _crops(found, flagged))
    probability = np.zeros_like(deviation)
    for cell, answer in zip(flagged, answers, strict=True):
        part = cell.intersection(core)
        steady = cv2.blur(answer, (3, 3))
        probability[part.slices] = steady[part.within(cell.grown(CONTEXT_PX)).slices]
    surprise = np.log1p(-np.minimum(probability, 1 - 1e-6)) / np.float32(np.log1p(-model.threshold))
    return np.minimum(surprise, suspicion)


def _crops(image: Array, cells: list[Box]) -> Array:
    side = CELL_PX + 2 * CONTEXT_PX
    padded = cv2.copyMakeBorder(image, side, side, side, side, cv2.BORDER_REPLICATE)
    crops = [padded[cell.grown(CONTEXT_PX).moved(side, side).slices] for cell in cells]
    return np.array(crops, np.uint8).reshape(-1, side, side, 3)


def score_of(evidence: float) -> float:
    """From 0 to 1, and 0.5 at the threshold."""
    return evidence / (1 + evidence)
