"""Evens out the light and the sharpness of a picture against the golden one."""

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_core.images import blurred, grey, shrunk

_GRID_PX = 64
_BLOCK_PX = 48


def fit_light(found: Array, golden: Array, usable: Array) -> tuple[Array, Array]:
    """A coarse, smooth gain and one offset per colour, with found ≈ golden * gain + offset.

    The gain is a quadratic, fitted robustly, so it cannot bend itself round a defect.
    """
    cells = min(_GRID_PX, max(golden.shape) // 4)
    seen, wanted, share = (shrunk(a, cells)[0] for a in (found, golden, usable.astype(np.float32)))
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in share.shape), indexing="ij")
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)
    kept = share > 0.99
    if kept.sum() < 12:
        return np.ones(seen.shape, np.float32), np.zeros(3, np.float32)
    overall = np.median((grey(seen)[kept] + 1.0) / (grey(wanted)[kept] + 1.0))
    fits = np.array(
        [_fit_colour(seen[kept, c], wanted[kept, c], terms[kept], overall) for c in range(3)]
    )
    return (terms @ fits[:, :-1].T).astype(np.float32), fits[:, -1].astype(np.float32)


def _fit_colour(seen: Array, wanted: Array, terms: Array, overall: float) -> Array:
    design = np.column_stack([terms * wanted[:, None], np.ones(len(wanted))])
    # Where the picture cannot tell, the gain stays flat at `overall` and the offset at zero.
    prior = np.array([overall, 0, 0, 0, 0, 0, 0])
    stiffness = np.diag([0.3, 1, 1, 1, 1, 1, 0.002]) * len(wanted)
    fit = prior * np.median((seen + 4.0) / (wanted * overall + 4.0))
    for _ in range(6):
        error = seen - design @ fit
        limit = max(2.5 * np.median(np.abs(error)), 0.7)
        weighted = design / ((1 + (error / limit) ** 2) ** 2)[:, None]
        fit = np.linalg.solve(
            weighted.T @ design + stiffness, weighted.T @ seen + stiffness @ prior
        )
    return fit


def undo_light(found: Array, golden: Array, gain: Array, offset: Array) -> Array:
    """`found` in the golden image's light."""
    inverse = cv2.resize(1 / gain, Box.of(found).size)
    levels = cv2.transform(found.astype(np.float32), np.column_stack([np.eye(3), -offset]))
    levels = cv2.multiply(levels, inverse)
    # A clipped highlight only says "at least this bright".
    if gain.max() > 1.02:
        clipped = (found >= 254) & (levels > 160)
        levels[clipped] = np.maximum(levels[clipped], golden[clipped])
    return cv2.convertScaleAbs(np.maximum(levels, 0))


def softened(image: Array, blur_px: float) -> Array:
    """A blurred copy. A sampled Gaussian narrower than a pixel would blur less than it says."""
    if blur_px > 0.65:
        return blurred(image, blur_px)
    side = max(blur_px, 0) ** 2 / 2
    kernel = np.array([side, 1 - 2 * side, side])
    return cv2.sepFilter2D(image, -1, kernel, kernel)


def extra_blur_px(found: Array, golden: Array) -> float:
    """The blur that would make the golden image as soft as `found`; negative if it is softer."""
    seen, wanted = (grey(image).astype(np.float32) for image in (found, golden))
    blocks = max(1, max(wanted.shape) // _BLOCK_PX)
    variance = 0.0
    for _ in range(6):
        a = blurred(seen, np.sqrt(1 + max(-variance, 0)))
        b = blurred(wanted, np.sqrt(1 + max(variance, 0)))
        # A little blur adds half its variance times the Laplacian. Taking that of the mean keeps
        # what only one picture shows, such as glare, from counting as blur in the other.
        curvature = cv2.Laplacian((a + b) / 2, cv2.CV_32F)
        energy, fit = (shrunk(curvature * other, blocks)[0] for other in (curvature, a - b))
        telling = energy > max(np.median(energy) * 0.99, 0.05)
        if not telling.any():
            break
        step = 2 * float(np.median(fit[telling] / energy[telling]))
        variance = float(np.clip(variance + step, -16, 16))
        if abs(step) < 0.08:
            break
    return float(np.sign(variance) * np.sqrt(abs(variance)))
