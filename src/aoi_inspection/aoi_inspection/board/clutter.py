"""Finds a board among clutter in one picture: a rectangle that holds most of the fine detail."""

import cv2
import numpy as np

from aoi_core.geometry import Array
from aoi_core.images import blurred, grey
from aoi_inspection.board import silhouette as shapes
from aoi_recipe.barcodes import read_codes

MIN_CORNERS = 40
"""Fewer are one part, and no board."""


def corners_of(picture: Array) -> Array:
    """A mask with one pixel for each corner or dot, such as a pad has."""
    strength = cv2.cornerMinEigenVal(blurred(grey(picture).astype(np.float32), 0.7), 3)
    peaks = strength == cv2.dilate(strength, np.ones((5, 5), np.uint8))
    return peaks & (strength > max(0.06 * np.percentile(strength[peaks], 98), 4))


def board_in_clutter(picture: Array) -> Array | None:
    """Its mask. None in any doubt, since it might be the busiest place of a larger board."""
    corners, side = corners_of(picture), max(picture.shape)
    density = blurred(corners.astype(np.float32), side / 40)
    busy = density > 0.3 * density.max()
    labels, _ = shapes.pieces_of(busy)
    counts = np.bincount(labels[corners & busy], minlength=1)
    if counts.max() < max(MIN_CORNERS, 0.4 * corners.sum()):
        return None
    cluster = labels == counts.argmax()
    core = shapes.hull_of(corners & shapes.opened(cluster, 0.4 * shapes.depth_of(cluster).max()))
    if not 0.02 < core.mean() < 0.6:
        return None
    half_width = shapes.depth_of(core).max()
    sure = shapes.depth_of(core) > 0.15 * half_width
    found = shapes.grab_cut(picture, sure, shapes.dilated(core, 0.8 * half_width))
    body = shapes.hull_of(shapes.opened(shapes.without_holes(found), 0.3 * half_width))
    if shapes.sides_touched(body) > 1 or shapes.rectangularity(body) < 0.8:
        return None
    if sum(box.area for _, box in read_codes(picture)) > 0.35 * body.sum():
        return None
    board = body | (found & shapes.dilated(body, 0.3 * half_width))
    smooth = blurred(picture.astype(np.float32), 1)
    edges = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max(axis=2) > 12
    border = body & (shapes.depth_of(body) < 2)
    if shapes.dilated(edges, 0.04 * half_width + 1)[border].mean() < 0.75:
        return None
    # Clutter runs out of the picture. Many small things that lie free are parts.
    beside = ~shapes.dilated(board, 0.15 * half_width + 3)
    things = shapes.dilated(edges, 2) & beside
    free = things & ~shapes.touching(things, shapes.rim_of(things))
    labels, areas = shapes.pieces_of(shapes.without_holes(free))
    is_limb = (areas > 0.015 * body.sum()) & (areas < 0.2 * body.sum())
    limbs = shapes.touching(free & is_limb[labels], shapes.dilated(~beside, 2))
    limbs &= ~shapes.touching(limbs, ~shapes.dilated(body, 1.5 * half_width))
    inside = corners[~beside | limbs].sum()
    if inside < max(0.55 * corners.sum(), 12 * corners[free & ~limbs].sum()):
        return None
    return board | limbs
