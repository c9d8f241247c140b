"""Fine-tunes the network for as long as a recipe's boards need."""

import cv2
import numpy as np

from aoi_core.geometry import Array
from aoi_core.threads import in_threads
from aoi_inference.runtime import WEIGHTS
from aoi_inference.siamese.model import SiameseModel
from aoi_inspection.surface.limits import CELL_PX, LEAST
from aoi_inspection.surface.scoring import AREA, COARSE, PEAK
from aoi_inspection.teaching.examples import ExampleMaker
from aoi_inspection.teaching.options import Listener
from aoi_recipe.recipe import Recipe

HARD, NEAR_CALL = 0.3, 0.9
"""As shares of the least limits. Hard places are shown more often, and near calls set the time."""
STEPS_PER_NEAR_CALL, MOST_STEPS = 100, 1000
STEPS_PER_TILE = 4


def fine_tuned(
    recipe: Recipe, peaks: Array, model: SiameseModel, seed: int, listener: Listener
) -> bytes:
    """Its ONNX file, or none if the pretrained network is nowhere near a false call.

    `peaks` are that network's, on each board against the others.
    """
    # Planted defects have no classes, so they would spoil a model that names its own.
    if len(model.classes) > 1 or not (model.folder / WEIGHTS).is_file():
        return b""
    hard = places_from(HARD, peaks)
    if not (steps := min(STEPS_PER_NEAR_CALL * len(places_from(NEAR_CALL, peaks)), MOST_STEPS)):
        return b""
    advance, sources = listener.counter("Drawing examples", steps // STEPS_PER_TILE), []
    for source in in_threads(ExampleMaker(recipe, hard, seed), range(steps // STEPS_PER_TILE)):
        sources += [source] if source else []
        advance()
    if not sources:
        return b""
    advance = listener.counter("Fine-tuning the network", steps)
    from aoi_inference.siamese.tuning import fine_tune

    return fine_tune(model.folder, sources, steps=steps, seed=seed, on_step=advance)


def places_from(share: float, peaks: Array) -> list[tuple[int, Array]]:
    """Each board and pixel at which the network comes so near to a false call."""
    places, checks = [], [PEAK, AREA, COARSE]
    for index, own in enumerate(peaks):
        highest = (own[checks] / LEAST[checks, None, None]).max(axis=0)
        is_peak = highest >= np.maximum(cv2.dilate(highest, np.ones((5, 5), np.uint8)), share)
        places += [(index, (cell[::-1] + 0.5) * CELL_PX) for cell in np.argwhere(is_peak)]
    return places
