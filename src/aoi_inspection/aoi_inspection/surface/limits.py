"""The surface's limits: set at teaching on held-out boards, kept per check and cell, and frozen."""

import math

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_inference.siamese.model import PairModel, shipped_revision
from aoi_inspection.surface.reference import LOOSE_PLAY_PX
from aoi_inspection.surface.scoring import AREA, CHECKS, PEAK, Scores
from aoi_recipe.recipe import Recipe

CELL_PX = 16
UNTAUGHT = (2.8, 4.5, 90.0, 100.0, 50.0, 20.0)
"""The limits of all checks but the first, where no board could be held out."""
LEAST = np.array([3.5, 2.2, 3.5, 60.0, 55.0, 18.0, 255.0])
LEAST_WHERE_LOOSE = np.array([6.0, 3.0, 4.5, 200.0, 60.0, 100.0, 255.0])
"""A loose part may come to cover anything beside it, and that is a stark change."""
MARGINS = np.array([1.8, 1.4, 1.25, 1.25, 1.1, 3.0, 1.0])
"""Over what the held-out boards showed."""
LEAN_SHARE, LEANING_FACTOR = 0.2, 2.2


def of_model(model: PairModel) -> float:
    """The shipped model's threshold was chosen on small pairs, and a board has many more places."""
    own = float(-np.log1p(-model.threshold))
    return max(own, LEAST[PEAK]) if model.revision == shipped_revision() else own


def at(limits: Array | None, model: PairModel, y: Array, x: Array) -> Array:
    """By check, the limits of these golden pixels."""
    if limits is None:
        return np.repeat(np.array([of_model(model), *UNTAUGHT], np.float32)[:, None], len(y), 1)
    return limits[:, y // CELL_PX, x // CELL_PX].astype(np.float32)


def blank_peaks(board: Box) -> Array:
    return np.zeros((len(CHECKS), *(-(-side // CELL_PX) for side in board.size[::-1])), np.float32)


def note_peaks(peaks: Array, scores: Scores, region: Box) -> None:
    y, x = scores.places
    cells = (y + region.y0) // CELL_PX * peaks.shape[2] + (x + region.x0) // CELL_PX
    for noted, values in zip(peaks, scores.values, strict=True):
        np.maximum.at(noted.reshape(-1), cells, values)


def learn_limits(peaks: Array, ceiling: float, play_px: Array) -> Array:
    """From the good boards' peaks, by board, check and cell.

    What the typical board shows at its worst could come up anywhere. What only the worst board
    shows raises the limit at that place alone, so one dirty board blunts nothing else.
    """
    worst = np.stack([cv2.dilate(each, np.ones((3, 3), np.uint8)) for each in peaks.max(axis=0)])
    general = general_limits(peaks, ceiling, play_px)
    return np.maximum(general, MARGINS[:, None, None] * worst).astype(np.float16)


def beside_leaning_parts(limits: Array, recipe: Recipe) -> Array:
    """A listed part that leans hides and uncovers the board round it. Its own tests decide."""
    if recipe.play_px is None or recipe.play_px.max() < LOOSE_PLAY_PX:
        return limits
    factors = np.ones(limits.shape[1:], limits.dtype)
    for known in (k for k in recipe.parts if k.specimens and not k.max_offset_px):
        bodies = np.vstack([known.box.corners, *(each.body for each in known.specimens)])
        box = Box.around(bodies).grown(round(LEAN_SHARE * math.sqrt(known.box.area)))
        factors[Box.around(box.corners // CELL_PX).slices_in(Box.of(factors))] = LEANING_FACTOR
    return limits * factors


def general_limits(peaks: Array, ceiling: float, play_px: Array) -> Array:
    """One for each check where parts are loose, and one for everywhere else."""
    size = Box.of(peaks[0, 0]).size
    is_loose = cv2.resize(play_px.astype(np.float32), size) >= LOOSE_PLAY_PX
    is_loose = cv2.dilate(is_loose.view(np.uint8), np.ones((5, 5), np.uint8)) > 0
    general = np.zeros(peaks.shape[1:], np.float32)
    for zone, least in ((~is_loose, LEAST), (is_loose, LEAST_WHERE_LOOSE)):
        typical = MARGINS * np.median(peaks.max(axis=(2, 3), where=zone, initial=0), axis=0)
        typical[AREA] = min(typical[AREA], ceiling)
        general[:, zone] = np.maximum(typical, least)[:, None]
    return general
