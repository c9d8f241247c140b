"""From a rough mask of a board to its outline: cables are cut off, and pins are given room."""

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, Transform, apply
from aoi_core.images import shrunk

_GRAB_CUT_PX = 240
_FOREGROUND = cv2.GC_FGD, cv2.GC_PR_FGD


def depth_of(mask: Array) -> Array:
    """The distance to the nearest pixel that is not in the mask. The picture's edge is none."""
    return cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 5)


def dilated(mask: Array, radius_px: float) -> Array:
    return depth_of(~mask) <= radius_px


def opened(mask: Array, radius_px: float) -> Array:
    return dilated(depth_of(mask) > radius_px, radius_px + 1) & mask


def closed(mask: Array, radius_px: float) -> Array:
    pad = int(radius_px) + 2
    return (depth_of(dilated(np.pad(mask, pad), radius_px)) > radius_px)[pad:-pad, pad:-pad] | mask


def pieces_of(mask: Array) -> tuple[Array, Array]:
    """Labels, and the area of each. Label 0 is what is not in the mask, and has no area."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return labels, stats[:, cv2.CC_STAT_AREA] * (np.arange(len(stats)) > 0)


def largest(mask: Array) -> Array:
    labels, areas = pieces_of(mask)
    return mask & (labels == areas.argmax())


def touching(mask: Array, seeds: Array) -> Array:
    """The pieces of the mask that hold a seed."""
    labels, areas = pieces_of(mask)
    return mask & (np.bincount(labels[seeds], minlength=len(areas)) > 0)[labels]


def rim_of(mask: Array, width_px: int = 2) -> Array:
    rim = np.ones(mask.shape[:2], bool)
    rim[width_px:-width_px, width_px:-width_px] = False
    return rim


def sides_touched(mask: Array, within_px: int = 2) -> int:
    n = within_px
    return sum(bool(side.any()) for side in (mask[:n], mask[-n:], mask[:, :n], mask[:, -n:]))


def without_holes(mask: Array, largest_share: float = 1e6) -> Array:
    labels, areas = pieces_of(~mask & ~touching(~mask, rim_of(mask)))
    return mask | ((areas > 0) & (areas < largest_share * mask.sum()))[labels]


def hull_of(mask: Array) -> Array:
    filled = np.zeros(mask.shape, np.uint8)
    if contours := _contours(mask):
        cv2.fillConvexPoly(filled, cv2.convexHull(np.vstack(contours)), 1)
    return filled > 0


def mask_of(polygon: Array, like: Array) -> Array:
    return cv2.fillPoly(np.zeros(like.shape[:2], np.uint8), [polygon.round().astype("i4")], 1) > 0


def rectangularity(mask: Array) -> float:
    _, (width, height), _ = cv2.minAreaRect(np.vstack(_contours(mask)))
    return float(mask.sum() / ((width + 1) * (height + 1)))


def without_cables(mask: Array) -> Array:
    """Whatever is much thinner than the board and runs out of the picture is cut off."""
    rim, solid = rim_of(mask), without_holes(mask, 0.15)
    if not (mask & rim).any():
        return mask
    half_width = depth_of(np.pad(solid, 1)).max()
    for radius in half_width * np.array([0.08, 0.14, 0.22, 0.32, 0.45]):
        # A little more than it takes, since a cable's shadow and its bends are thicker.
        if (largest(opened(solid, radius)) & rim).any():
            continue
        body = largest(opened(solid, 1.25 * radius))
        away = depth_of(~body)
        # The opening has rounded the board's corners, which may well touch the picture's edge.
        cables = touching(solid & (away > 0.55 * radius + 1), rim & (away > 0.25 * half_width))
        return solid & ~cables
    return mask


def grab_cut(picture: Array, sure: Array, possible: Array) -> Array:
    """`sure`, and as much of `possible` as continues it in colour."""
    x, y, width, height = cv2.boundingRect(possible.astype(np.uint8))
    at = Box(x, y, x + width, y + height).grown(max(width, height) // 8).intersection(Box.of(sure))
    small, _ = shrunk(picture[at.slices], _GRAB_CUT_PX)
    labels: Array = np.select([sure, possible], [cv2.GC_FGD, cv2.GC_PR_BGD], cv2.GC_BGD).astype(
        np.uint8
    )
    labels = cv2.resize(
        labels[at.slices], Box.of(small).size, interpolation=cv2.INTER_NEAREST_EXACT
    )
    if min((labels == cv2.GC_FGD).sum(), (labels != cv2.GC_FGD).sum()) < 20:
        return sure
    # Its colour models start from OpenCV's own random numbers.
    cv2.setRNGSeed(0)
    models = np.zeros((1, 65)), np.zeros((1, 65))
    cv2.grabCut(small, labels, (0, 0, 0, 0), *models, 3, cv2.GC_INIT_WITH_MASK)
    found = sure.copy()
    found[at.slices] |= cv2.resize(np.isin(labels, _FOREGROUND).astype("f4"), at.size) > 0.5
    return touching(found, sure)


def outline_of(mask: Array) -> Array:
    """The convex hull; or that of a clearly seen body, and of each thing that sticks out of it.

    A notch in the body is never left out, since it may be a part of the background's colour.
    """
    hull = hull_of(mask)
    half_width = depth_of(np.pad(hull, 1)).max()
    solid = without_holes(closed(mask, 0.08 * half_width))
    body = hull_of(opened(np.pad(solid, 1), 0.6 * half_width)[1:-1, 1:-1])
    if body.sum() < 0.65 * hull.sum() or (solid & body).sum() < 0.95 * body.sum():
        return polygon_of(hull)
    # The opening has rounded its corners.
    square = mask_of(cv2.boxPoints(cv2.minAreaRect(np.vstack(_contours(body)))), body)
    body = hull_of(body | (solid & square & dilated(body, 0.4 * half_width)))
    away = depth_of(~body)
    is_far = mask & (away > 0.15 * half_width)
    labels, areas = pieces_of(dilated(is_far, 0.2 * half_width))
    shape = hull_of(body | (mask & (labels == 0)))
    for label in range(1, len(areas)):
        limb = mask & ~body & (labels == label)
        whole = hull_of(limb | (body & dilated(limb, away[limb].min() + 2)))
        is_thin = limb.sum() < 0.6 * whole.sum() or depth_of(limb).max() < 0.1 * away[limb].max()
        # A pin bends sideways, and gets no longer.
        length = away[limb].max()
        shape |= dilated(whole, 0.2 * length) & (away <= length + 2) if is_thin else whole
    return polygon_of(closed(shape, 0.1 * half_width))


def polygon_of(mask: Array) -> Array:
    contours = _contours(mask)
    points = contours[0] if len(contours) == 1 else cv2.convexHull(np.vstack(contours))
    return cv2.approxPolyDP(points, 0.7, True).reshape(-1, 2)


def enlarged(polygon: Array, small_from_board: Transform, board: Box) -> Array:
    points = apply(np.linalg.inv(small_from_board), polygon).round()
    return np.clip(points, 0, np.subtract(board.size, 1)).astype(int)


def _contours(mask: Array) -> list[Array]:
    return list(cv2.findContours(mask.astype("u1"), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])
