"""Evens out exposure: a gain per tile, and the shading that all tiles share."""

from collections.abc import Mapping

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from aoi_core.geometry import Array, Box
from aoi_stitching.placement import Pair, pair_differences

CELLS = 48
_SAMPLES = (5, 12)
"""Across an overlap, and along it."""


def thumbnail(tile: Array) -> Array:
    """Cell means, and NaN where a cell is mostly clipped or black."""
    step = max(1, min(tile.shape[:2]) // (5 * CELLS))
    size = Box.of(tile).size
    sparse_tile = cv2.resize(tile, [side // step for side in size], interpolation=cv2.INTER_LINEAR)
    means = cv2.resize(sparse_tile.astype("f4"), (CELLS, CELLS), interpolation=cv2.INTER_AREA)
    full = np.iinfo(tile.dtype).max
    return np.atleast_3d(np.where((means > 4) & (means < 0.96 * full), means, np.nan))


def even_out(
    thumbnails: Mapping[int, Array], offsets_px: Mapping[Pair, Array], tile: Box
) -> tuple[Array, Array]:
    """The gain of each tile in each channel, and a coarse gain across any tile."""
    count, channels = len(thumbnails), thumbnails[0].shape[2]
    seen = {
        (a, b): _compare(thumbnails[a], thumbnails[b], at / tile.size)
        for (a, b), at in offsets_px.items()
    }
    seen = {pair: samples for pair, samples in seen.items() if len(samples[0]) >= 8}
    if not seen:
        return np.ones((count, channels)), np.ones((CELLS, CELLS), np.float32)

    # How the ratio changes within an overlap tells the shading's curve, whatever the exposures.
    ratios = np.hstack([r.mean(axis=1) - r.mean() for r, _ in seen.values()])
    terms = np.vstack([t - t.mean(axis=0) for _, t in seen.values()])
    shading, weights = np.zeros(terms.shape[1]), np.ones(len(terms))
    for _ in range(4):
        ridge = np.diag([1, 1, 1e-4, 1e-4, 1e-4, 3e-3]) * weights.sum()
        shading = np.linalg.solve((terms.T * weights) @ terms + ridge, (terms.T * weights) @ ratios)
        misses = ratios - terms @ shading
        weights = 1 / (1 + (misses / (3 * np.median(np.abs(misses)) + 1e-4)) ** 2)

    # Its tilt looks like exposure that grows from tile to tile, which is the less likely cause.
    steps = np.array([np.median(r - (t @ shading)[:, None], axis=0) for r, t in seen.values()])
    slants = np.array([t[0, :2] for _, t in seen.values()])
    tilt = np.linalg.solve(slants.T @ slants + 2 * np.eye(2), slants.T @ steps.mean(axis=1))
    shading[:2] += tilt
    links = -pair_differences(np.array(list(seen)), count)
    normal = links.T @ links + 0.003 * sparse.identity(count)
    exposures = splu(normal.tocsc()).solve(links.T @ (steps - (slants @ tilt)[:, None]))
    across = (np.arange(CELLS) + 0.5) / CELLS
    field = _terms(*np.meshgrid(across, across)) @ shading
    return np.exp(-exposures), np.exp(-np.clip(field, -0.9, 0.9)).astype(np.float32)


def _terms(x: Array, y: Array) -> Array:
    """Of a place given as shares of the tile."""
    x, y = 2 * x - 1, 2 * y - 1
    return np.stack([x, y, x * x, y * y, x * y, (x * x + y * y) ** 2 / 2], axis=-1)


def _compare(first: Array, second: Array, offset: Array) -> tuple[Array, Array]:
    """Over their overlap: the log ratios per channel, and the differences of the shading terms."""
    low, high = np.maximum(offset, 0) + 0.5 / CELLS, np.minimum(offset + 1, 1) - 0.5 / CELLS
    counts = _SAMPLES if (high - low).argmin() == 0 else _SAMPLES[::-1]
    x, y = np.meshgrid(*map(np.linspace, low, high, counts))
    places = (x, y), (x - offset[0], y - offset[1])
    one, other = (
        cv2.remap(image, (np.dstack(place) * CELLS - 0.5).astype("f4"), None, cv2.INTER_LINEAR)
        for image, place in zip((first, second), places, strict=True)
    )
    with np.errstate(all="ignore"):
        ratios = np.log(one / other).reshape(x.size, -1)
    usable = np.isfinite(ratios).all(axis=1)
    return ratios[usable], (_terms(*places[0]) - _terms(*places[1])).reshape(x.size, -1)[usable]
