"""On an assembled board, plating has grain, and legend and joints have ragged edges."""

from dataclasses import replace

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_inference.siamese.calls import GAP_PX
from aoi_inspection.parts.reference import Reference
from aoi_inspection.surface.evidence import FRINGE, Evidence
from aoi_recipe.recipe import Recipe
from aoi_recipe.regions import Region

SPECK_UM, MARGIN = 170, 3
VARYING_LEVELS, METAL_SHARE = 10, 0.3


def with_specks_weakened(evidence: Evidence, reference: Reference, recipe: Recipe) -> Evidence:
    """A lone speck there needs `MARGIN` times the network's evidence, and on metal the screen's.

    One on a part's top may be its print, and is left as it is.
    """
    if not (recipe.parts and recipe.um_per_px) or recipe.regions is None:
        return evidence
    marked = ((evidence.network >= FRINGE) | (evidence.outright >= FRINGE)).view(np.uint8)
    if not marked.any():
        return evidence
    network, outright, tops = evidence.network.copy(), evidence.outright.copy(), _tops(reference)
    inside = reference.view.core.within(reference.view.region).grown(-1)
    reach = cv2.dilate(marked, np.ones((GAP_PX + 1, GAP_PX + 1), np.uint8))
    outlines, family = cv2.findContours(reach, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    # An outline with a parent is that of a hole.
    outer = (outline for outline, kin in zip(outlines, family[0], strict=True) if kin[3] < 0)
    for x, y, width, height in map(cv2.boundingRect, outer):
        around = Box(x, y, x + width, y + height)
        near, own = around.grown(-2).slices, around.grown(-GAP_PX // 2)
        # What reaches a seam may go on beyond it.
        if own.intersection(inside) != own:
            continue
        if (max(width, height) - GAP_PX) * recipe.um_per_px >= SPECK_UM or tops[near].any():
            continue
        regions = recipe.regions[reference.view.region.slices][near]
        is_metal = (regions == Region.PAD).mean() > METAL_SHARE
        if is_metal or reference.spread[near].max() >= VARYING_LEVELS:
            network[near] /= MARGIN
            outright[near] /= MARGIN if is_metal else 1
    return replace(evidence, network=network, outright=outright)


def _tops(reference: Reference) -> Array:
    region = reference.view.region
    tops = np.zeros(region.size[::-1], np.uint8)
    for part in (known.part for known, _ in reference.poses):
        x, y = (0.4 * side for side in part.size_px)
        cv2.fillConvexPoly(tops, (part.corners((-x, -y, x, y)) - region[:2]).astype("i4"), 1)
    return tops
