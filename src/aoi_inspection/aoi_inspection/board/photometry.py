"""Evens out the light and the sharpness of a picture against the golden one."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from aoi_core.correlation import quantile
from aoi_core.geometry import Array, Box
from aoi_core.images import blurred, grey, halved, levels_of, shrunk, thumbnail_of

_GRID_PX = 64
_MOST_CELLS = 1400
_BLOCK_PX, _RIM_PX, _MOST_BLOCKS = 48, 8, 48
_LARGEST_BLUR_PX = 4


def fit_light(
    found: Array, golden: Array, usable: Array, otherwise: Array | float = 1
) -> tuple[Array, Array]:
    """A coarse, smooth gain and one offset per colour, with found ≈ golden * gain + offset.

    The gain is a quadratic, fitted robustly, so it cannot bend itself round a defect. Where too
    little is `usable`, the gain is `otherwise`.
    """
    cells = min(_GRID_PX, max(golden.shape) // 4)
    seen, wanted, share = (thumbnail_of(a, cells) for a in (found, golden, levels_of(usable)))
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in share.shape), indexing="ij")
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)
    kept = share > 252
    if kept.sum() < 12:
        return np.full(seen.shape, otherwise, np.float32), np.zeros(3, np.float32)
    if kept.sum() > 1.5 * _MOST_CELLS:
        kept &= np.indices(kept.shape).sum(axis=0) % round(kept.sum() / _MOST_CELLS) == 0
    overall = quantile((grey(seen)[kept] + 1.0) / (grey(wanted)[kept] + 1.0))
    fits = np.array(
        [_fit_colour(seen[kept, c], wanted[kept, c], terms[kept], overall) for c in range(3)]
    )
    gain = terms @ fits[:, :-1].T
    # Beyond the board the quadratic knows nothing.
    known = gain[share > 127]
    gain = np.clip(gain, known.min(axis=0), known.max(axis=0))
    return gain.astype(np.float32), fits[:, -1].astype(np.float32)


def _fit_colour(seen: Array, wanted: Array, terms: Array, overall: float) -> Array:
    design = np.column_stack([terms * wanted[:, None], np.ones(len(wanted))])
    # Where the picture cannot tell, the gain stays flat at `overall` and the offset at zero.
    prior = np.array([overall, 0, 0, 0, 0, 0, 0])
    stiffness = np.diag([0.3, 1, 1, 1, 1, 1, 0.002]) * len(wanted)
    fit = prior * quantile((seen + 4.0) / (wanted * overall + 4.0))
    for _ in range(6):
        error = seen - design @ fit
        limit = max(2.5 * quantile(np.abs(error)), 0.7)
        weighted = design / ((1 + (error / limit) ** 2) ** 2)[:, None]
        fit = np.linalg.solve(
            weighted.T @ design + stiffness, weighted.T @ seen + stiffness @ prior
        )
    return fit


def undo_light(found: Array, golden: Array, gain: Array, offset: Array) -> Array:
    """`found` in the golden image's light."""
    height, width = found.shape[:2]
    # The gain is smooth, so a few rows of a large picture share one row of it.
    step = int(np.clip(height // 256, 1, 8))
    inverse = cv2.resize(1 / gain, (width, -(-height // step)))
    offsets, evened = np.tile(offset, (width, 1)), np.empty(found.shape, np.uint8)
    for first in range(step):
        levels = found[first::step] - offsets
        evened[first::step] = cv2.multiply(levels, inverse[: len(levels)], dtype=cv2.CV_8U)
    # A clipped highlight only says "at least this bright".
    if gain.max() > 1.02:
        at = np.flatnonzero(found >= 254)
        at = at[evened.ravel()[at] > 160]
        evened.ravel()[at] = np.maximum(evened.ravel()[at], golden.flat[at])
    return evened


def softened(image: Array, blur_px: float) -> Array:
    """A sampled Gaussian narrower than a pixel would blur less than it says."""
    if blur_px > 0.65:
        return blurred(image, blur_px)
    if blur_px <= 0:
        return image
    side = blur_px**2 / 2
    kernel = np.array([side, 1 - 2 * side, side])
    return cv2.sepFilter2D(image, -1, kernel, kernel)


def edge_width_px(picture: Array, usable: Array) -> float:
    """The blur that a picture already has, by how much its strongest edges lose to some more."""
    levels = grey(picture).astype(np.float32)
    fine, coarse = (
        cv2.magnitude(*(cv2.Sobel(soft, cv2.CV_32F, *order) for order in ((1, 0), (0, 1))))
        for soft in (blurred(levels, 1), blurred(levels, 2))
    )
    crests = usable & (coarse >= cv2.dilate(coarse, np.ones((3, 3), np.uint8))) & (coarse > 16)
    if not crests.any():
        return 0.0
    crests &= coarse >= np.median(coarse[crests])
    # The slope of a step falls as one over its width. Sobel's kernel adds a third to the variance.
    loss = max(float(np.median(fine[crests] / coarse[crests])) ** 2, 1.05)
    return math.sqrt(max((4 - loss) / (loss - 1) - 1 / 3, 0))


def extra_blur_px(found: Array, golden: Array, usable: Array | None = None) -> float:
    """The blur that would make the golden image as soft as `found`; negative if it is softer."""
    usable = np.ones(golden.shape[:2], bool) if usable is None else usable
    blur_px = _extra_blur_px(found, golden, usable)
    if abs(blur_px) < _LARGEST_BLUR_PX - 0.1 or min(usable.shape) < 4 * _BLOCK_PX:
        return blur_px
    halves = halved(found), halved(golden), halved(levels_of(usable)) > 127
    return math.copysign(max(abs(blur_px), 2 * abs(_extra_blur_px(*halves))), blur_px)


def _extra_blur_px(found: Array, golden: Array, usable: Array) -> float:
    seen, wanted, share, by_block = _blocks(found, golden, usable)
    counts = by_block(share) > 0.5 * by_block(share).max()
    is_chosen = wanted.shape != golden.shape[:2]
    variance = 0.0
    for _ in range(6):
        a = blurred(seen, np.sqrt(1 + max(-variance, 0)))
        b = blurred(wanted, np.sqrt(1 + max(variance, 0)))
        # A little blur adds half its variance times the Laplacian. Taking that of the mean keeps
        # what only one picture shows, such as glare, from counting as blur in the other.
        curvature = cv2.Laplacian((a + b) / 2, cv2.CV_32F)
        energy, fit = (by_block(curvature * share * other) for other in (curvature, a - b))
        least = 0 if is_chosen or not counts.any() else np.median(energy[counts]) * 0.99
        telling = counts & (energy > max(least, 0.05))
        if not telling.any():
            break
        step = 2 * float(np.median(fit[telling] / energy[telling]))
        variance = float(np.clip(variance + step, -(_LARGEST_BLUR_PX**2), _LARGEST_BLUR_PX**2))
        if abs(step) < 0.08:
            break
    return float(np.sign(variance) * np.sqrt(abs(variance)))


def _blocks(
    found: Array, golden: Array, usable: Array
) -> tuple[Array, Array, Array, Callable[[Array], Array]]:
    """All three in grey, and what averages such a picture by block.

    Of large pictures, a column of the busier half's blocks stands for the whole.
    """
    side = _BLOCK_PX + 2 * _RIM_PX
    rows, columns = (length // side for length in golden.shape[:2])
    if rows * columns < 2 * _MOST_BLOCKS:
        count = max(1, max(golden.shape) // _BLOCK_PX)
        seen, wanted, share = (grey(image).astype(np.float32) for image in (found, golden, usable))
        return seen, wanted, share, lambda values: shrunk(values, count)[0]
    half = halved(grey(golden[: rows * side, : columns * side]))
    edges = cv2.convertScaleAbs(cv2.Laplacian(half, cv2.CV_16S))
    is_usable = usable[: rows * side : 8, : columns * side : 8].reshape(rows, 8, columns, 8)
    is_usable = is_usable.mean(axis=(1, 3)) > 0.5
    strength = (thumbnail_of(edges, max(rows, columns)) + 1.0) * is_usable
    busy = np.argsort(strength, axis=None, kind="stable")
    chosen = np.sort(busy[-max(int(is_usable.sum()) // 2, _MOST_BLOCKS) :])
    y, x = np.divmod(chosen[np.linspace(0, len(chosen) - 1, _MOST_BLOCKS).astype(int)], columns)
    boxes = [Box(0, 0, side, side).moved(*corner) for corner in np.column_stack([x, y]) * side]
    seen, wanted, share = (
        grey(np.vstack([image[box.slices] for box in boxes])).astype(np.float32)
        for image in (found, golden, usable)
    )
    inner = np.s_[:, _RIM_PX:-_RIM_PX, _RIM_PX:-_RIM_PX]
    return seen, wanted, share, lambda v: v.reshape(-1, side, side)[inner].mean(axis=(1, 2))
