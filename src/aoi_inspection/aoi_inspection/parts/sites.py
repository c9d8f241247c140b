"""Draws a site whose part is gone, or turned round, to prove that this would be called."""

import cv2
import numpy as np

from aoi_core.geometry import Array, apply, rotation
from aoi_core.images import blurred, overlaid
from aoi_inspection.parts.finding import Scene
from aoi_recipe.parts.known import KnownPart

_SOLDER, _LEGEND, _HOLE = (170, 170, 170), (225, 225, 225), (15, 15, 15)


def emptied(scene: Scene, known: KnownPart, body: Array) -> Scene:
    """`body` is a polygon in golden pixels. A listed part has no pads, and leaves holes."""
    part, site = known.part, np.empty_like(scene.picture)
    site[:] = known.mask_colour
    covered = _filled(scene, body, margin_px=2)
    if part.pads:
        pads = np.zeros(covered.shape, np.uint8)
        for pad in part.pads:
            cv2.fillConvexPoly(pads, _pixels(scene, part.corners(pad)), 1)
        shown = (pads > covered).view(np.uint8)
        site[pads > 0] = cv2.mean(scene.picture, shown)[:3] if shown.any() else _SOLDER
    elif part.listed:
        x, y = (0.45 * side for side in part.size_px)
        line_px = max(1, round(min(x, y) / 12))
        cv2.polylines(site, [_pixels(scene, part.corners((-x, -y, x, y)))], True, _LEGEND, line_px)
        along = np.array((x, 0) if x > y else (0, y)) / 2
        for hole in _pixels(scene, apply(part.board_from_part, [along, -along])).tolist():
            cv2.circle(site, hole, 3 * line_px, _SOLDER, -1)
            cv2.circle(site, hole, 2 * line_px, _HOLE, -1)
    return Scene(overlaid(scene.picture, blurred(site, 0.8), covered), scene.region)


def turned(scene: Scene, body: Array) -> Scene:
    """What lies within the polygon `body` is turned by half about its middle."""
    x, y = (body.min(axis=0) + body.max(axis=0)) / 2 - scene.region[:2]
    turn = rotation(180, about=(round(2 * x) / 2, round(2 * y) / 2))
    picture = cv2.warpAffine(
        scene.picture, turn[:2], scene.region.size, borderMode=cv2.BORDER_REPLICATE
    )
    covered = _filled(scene, body, margin_px=1)
    covered = covered | (cv2.warpAffine(covered.view(np.uint8), turn[:2], scene.region.size) > 0)
    return Scene(overlaid(scene.picture, picture, covered), scene.region)


def _pixels(scene: Scene, points: Array) -> Array:
    return (points - scene.region[:2]).round().astype(np.int32)


def _filled(scene: Scene, polygon: Array, margin_px: int) -> Array:
    mask, points = np.zeros(scene.picture.shape[:2], np.uint8), _pixels(scene, polygon)
    cv2.polylines(cv2.fillConvexPoly(mask, points, 1), [points], True, 1, 2 * margin_px)
    return mask.view(bool)
