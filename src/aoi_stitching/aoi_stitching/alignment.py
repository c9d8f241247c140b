"""Refines a rough registration of one region to a fraction of a pixel."""

import cv2
import numpy as np

from aoi_core.correlation import BLANK_LEVELS, detail
from aoi_core.geometry import Array, Box, Transform, affine, resizing, translation
from aoi_core.images import blurred, grey, resampled

_POINTS = 12_000
_ITERATIONS = 6


def refine(
    image: Array, image_from_board: Transform, golden: Array, region: Box, *, search_px: int
) -> Transform:
    """Correct `image_from_board` within `region` of the golden image.

    A blank region keeps the rough transform, and stripes keep it along their length.
    """
    to_region = translation(region.x0, region.y0)
    wanted = grey(golden[region.slices]).astype(np.float32)
    found = resampled(grey(image), image_from_board, region).astype(np.float32)
    correction = _shift(found, wanted, search_px)
    for shrink in (4, 2, 1):
        if min(region.size) >= 24 * shrink:
            scaling = resizing(1 / shrink, 1 / shrink)
            start = scaling @ correction @ np.linalg.inv(scaling)
            fitted = _fit_affine(_reduced(found, shrink), _reduced(wanted, shrink), start)
            correction = np.linalg.inv(scaling) @ fitted @ scaling
    return image_from_board @ to_region @ correction @ np.linalg.inv(to_region)


def _reduced(image: Array, shrink: int) -> Array:
    return cv2.resize(image, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)


def _shift(found: Array, wanted: Array, search_px: int) -> Transform:
    reach = min(search_px // 2, min(wanted.shape) // 12)
    picture, whole = detail(_reduced(found, 2)), detail(_reduced(wanted, 2))
    patch = whole[Box.of(whole).grown(-reach).slices]
    scores = cv2.matchTemplate(picture, patch, cv2.TM_CCOEFF_NORMED)
    if patch.std() < BLANK_LEVELS or scores.max() < 0.3:
        return np.eye(3)
    # On a grid or on stripes many shifts fit about equally; the shortest of them wins.
    shifts = np.argwhere(np.ones_like(scores))[:, ::-1] - reach
    best = np.argmax(scores.ravel() - 0.15 * np.hypot(*shifts.T) / max(reach, 1))
    return translation(*shifts[best] * 2)


def _fit_affine(found: Array, wanted: Array, found_from_wanted: Transform) -> Transform:
    """Gauss-Newton on some edge pixels, weighted so that defects and moved parts drop out."""
    found, wanted = (blurred(a, 1.0) - cv2.blur(a, (21, 21)) for a in (found, wanted))
    dx, dy = (cv2.Sobel(wanted, cv2.CV_32F, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1)))
    inner = Box.of(wanted).grown(-5)
    edges = np.flatnonzero(cv2.magnitude(dx, dy)[inner.slices] > BLANK_LEVELS)
    if len(edges) < 100:
        return found_from_wanted
    y, x = np.divmod(edges[:: len(edges) // _POINTS + 1], inner.width)
    y, x = y + inner.y0, x + inner.x0
    values, gx, gy = wanted[y, x], dx[y, x], dy[y, x]
    slope, points = np.hypot(gx, gy), np.column_stack([x, y, np.ones_like(x)])
    half = max(wanted.shape) / 2
    unit_from_px = affine(np.eye(2) / half, -np.array(inner.centre) / half)
    unit = points @ unit_from_px.T
    jacobian = np.hstack([gx[:, None] * unit, gy[:, None] * unit])
    for _ in range(_ITERATIONS):
        at = (points @ found_from_wanted[:2].T).astype(np.float32)
        [seen] = cv2.remap(found, at[None], None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        gain = np.median(np.abs(seen)) / max(np.median(np.abs(values)), 1e-3)
        error = values - seen / max(gain, 0.2)
        # An error over a slope is a distance, which makes faint and strong edges comparable.
        distance = error / (slope + 2)
        limit = max(2.5 * np.median(np.abs(distance)), 0.1)
        weighted = jacobian / ((1 + (distance / limit) ** 2) * (slope + 2))[:, None]
        normal = weighted.T @ jacobian
        damping = np.eye(6) * 1e-3 * np.trace(normal)
        step = np.linalg.solve(normal + damping, weighted.T @ error).reshape(2, 3)
        found_from_wanted = found_from_wanted @ (
            np.eye(3) + np.vstack([step @ unit_from_px, [0, 0, 0]])
        )
        if np.abs(step).max() < 0.01:
            break
    return found_from_wanted
