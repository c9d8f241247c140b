"""On an assembled board, plating has grain, and legend and joints have ragged edges."""

import cv2
import numpy as np

from aoi_cell.defects import FRINGE
from aoi_core.geometry import Array, Box
from aoi_recipe.recipe import Recipe
from aoi_recipe.reference import Reference
from aoi_recipe.regions import Region

SPECK_UM, MARGIN = 170, 3
VARYING_LEVELS, NEAR_PX = 10, 4


def with_specks_weakened(
    evidence: Array, outright: Array, reference: Reference, recipe: Recipe
) -> Array:
    """A speck there needs `MARGIN` times the evidence, unless it is `outright` and off the metal.

    One on a part's top may be its print, and is left as it is.
    """
    if not (recipe.parts and recipe.um_per_px) or recipe.regions is None or evidence.max() < 1:
        return evidence
    region, weakened = reference.view.region, evidence.copy()
    tops = np.zeros(evidence.shape, np.uint8)
    for part in (known.part for known, _ in reference.poses):
        x, y = (0.4 * side for side in part.size_px)
        cv2.fillConvexPoly(tops, (part.corners((-x, -y, x, y)) - region[:2]).astype("i4"), 1)
    _, pieces, stats, _ = cv2.connectedComponentsWithStats((evidence >= FRINGE).astype(np.uint8))
    for label, (x, y, width, height, _) in enumerate(stats.tolist()[1:], start=1):
        near = Box(x, y, x + width, y + height).grown(NEAR_PX).slices_in(Box.of(evidence))
        is_ragged = reference.spread[near].max() >= VARYING_LEVELS
        is_plated = (recipe.regions[region.slices][near] == Region.PAD).mean() > 0.3
        is_small = max(width, height) * recipe.um_per_px < SPECK_UM
        if is_small and (is_ragged or is_plated) and not tops[near].any():
            own = pieces[near] == label
            least = 0 if is_plated else np.minimum(outright[near], evidence[near])[own]
            weakened[near][own] = np.maximum(evidence[near][own] / MARGIN, least)
    return weakened
