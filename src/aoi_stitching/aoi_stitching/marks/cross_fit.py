"""Fits a blurred cross to the pixels themselves, and says whether one is really there."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import cv2
import numpy as np
from scipy.optimize import least_squares

from aoi_core.geometry import Array, Box
from aoi_stitching.marks.mark import Mark

MAX_POINTS = 16_000
MIN_ARM_SIGNIFICANCE = 4.5
"""In standard errors: each of the four arms must stand out by this much."""
MAX_UNEXPLAINED = 0.3

# A shape is x, y, the two lines' angles, and the logarithms of the width, the blur and four arms.
_CENTRE, _ANGLES, _WIDTH, _BLUR, _ARMS = slice(0, 2), slice(2, 4), 4, 5, slice(6, 10)


@dataclass(frozen=True)
class _Pixels:
    """Some of a picture's pixels, averaged in bins."""

    x: Array
    y: Array
    values: Array
    weights: Array
    bin_px: int

    @cached_property
    def _background(self) -> Array:
        x, y = ((axis - axis.mean()) / (axis.std() + 1) for axis in (self.x, self.y))
        return np.linalg.qr((np.array([x * 0 + 1, x, y, x * x, y * y, x * y]) * self.weights).T)[0]

    def explain(self, terms: Array) -> tuple[Array, Array, Array]:
        """Least squares beside a smooth background: the terms' factors, their normal matrix, and
        what is left over."""
        rows = np.vstack([terms, self.values]) * self.weights
        rows -= rows @ self._background @ self._background.T
        products = rows[:-1] @ rows.T
        normal = products[:, :-1] + 1e-6 * np.eye(len(terms))
        factors = np.linalg.solve(normal, products[:, -1])
        return factors, normal, rows[-1] - factors @ rows[:-1]


def fit_cross(levels: Array, centre: Array, angle: float, reach_px: float) -> Mark | None:
    """Start from a rough centre, direction and arm length."""
    if reach_px < 3 or not Box.around([centre]).overlaps(Box.of(levels)):
        return None
    pixels = _binned(levels, centre, 1.4 * reach_px, max(1, round(reach_px / 16)))
    starts = [
        np.array(
            [*centre, turn, turn + np.pi / 2, *np.log(np.array([*look, 1, 1, 1, 1]) * reach_px)]
        )
        for turn, look in product(
            angle + np.radians([0, -15, 15, -30, 30, 45]),
            ((0.06, 0.04), (0.2, 0.04), (0.25, 0.15), (0.5, 0.05), (1, 0.1)),
        )
    ]
    shape = _fitted(
        min(starts, key=lambda s: np.square(_misfit(s, pixels)).sum()), pixels, reach_px
    )
    mark = None
    # Arms may be longer than the network looked; all of their length averages noise away.
    for farthest_px in reach_px * np.array([1.5, 5, 25]):
        if _significance(shape, _robust(shape, pixels)) < MIN_ARM_SIGNIFICANCE / 2:
            break
        pixels = _along_the_arms(levels, shape, farthest_px)
        shape = _fitted(shape, pixels, farthest_px)
        shape = _fitted(shape, _robust(shape, pixels), farthest_px, rounds=4)
        if _significance(shape, _robust(shape, pixels)) >= MIN_ARM_SIGNIFICANCE:
            x, y = shape[_CENTRE].tolist()
            mark = Mark("cross", (x, y), float(np.median(np.exp(shape[_ARMS]))))
        if np.exp(shape[_ARMS]).max() < 0.9 * farthest_px or farthest_px > max(levels.shape):
            break
    return mark


def _robust(shape: Array, pixels: _Pixels) -> _Pixels:
    """Whatever crosses the mark or frames it, such as a scratch or a circle, is weighted down."""
    misfit = _misfit(shape, pixels)
    limit = max(6 * np.median(np.abs(misfit)), 0.08 * np.abs(misfit).max()) + 1e-6
    return replace(pixels, weights=1 / np.sqrt(1 + (misfit / limit) ** 2))


def _binned(levels: Array, centre: Array, radius: float, bin_px: int) -> _Pixels:
    x, y = np.clip(centre, 0, np.subtract(levels.shape[::-1], 1))
    box = Box.around([(x, y)]).grown(round(radius) + 2).intersection(Box.of(levels))
    bin_px = min(bin_px, max(1, min(box.size) // 8))
    columns, rows = box.width // bin_px, box.height // bin_px
    crop = levels[box.y0 : box.y0 + rows * bin_px, box.x0 : box.x0 + columns * bin_px]
    values = cv2.resize(crop, (columns, rows), interpolation=cv2.INTER_AREA)
    ys, xs = np.indices(values.shape).reshape(2, -1) * bin_px + (bin_px - 1) / 2
    return _Pixels(xs + box.x0, ys + box.y0, values.ravel(), np.ones(values.size), bin_px)


def _half_band(shape: Array) -> float:
    return 0.7 * math.exp(shape[_WIDTH]) + 4 * math.exp(shape[_BLUR]) + 2


def _along_the_arms(levels: Array, shape: Array, reach_px: float) -> _Pixels:
    band = _half_band(shape)
    crowding = math.sqrt(8 * band * min(reach_px, max(levels.shape) / 2) / MAX_POINTS)
    bin_px = max(1, int(math.exp(shape[_BLUR]) / 1.5), math.ceil(crowding))
    pixels = _binned(levels, shape[_CENTRE], reach_px + band, bin_px)
    (u1, v1), (u2, v2) = _axes(shape, pixels)
    kept = (np.minimum(abs(v1), abs(v2)) < band + bin_px) & (
        np.maximum(abs(u1), abs(u2)) < reach_px + band
    )
    x, y, values, weights = (a[kept] for a in (pixels.x, pixels.y, pixels.values, pixels.weights))
    return _Pixels(x, y, values, weights, pixels.bin_px) if kept.sum() > 50 else pixels


def _axes(shape: Array, pixels: _Pixels) -> list[tuple[Array, Array]]:
    """Each pixel's place along and across each line."""
    x, y = (
        (axis - at).astype(np.float32) for axis, at in ((pixels.x, shape[0]), (pixels.y, shape[1]))
    )
    turns = [(math.cos(angle), math.sin(angle)) for angle in shape[_ANGLES]]
    return [(cos * x + sin * y, cos * y - sin * x) for cos, sin in turns]


def _step(sigmas: Array) -> Array:
    """The normal distribution's integral to 2e-4, at a tenth of its cost."""
    return 0.5 + 0.5 * np.tanh(sigmas * (0.7979 + 0.0357 * sigmas * sigmas))


def _terms(shape: Array, pixels: _Pixels) -> Array:
    """The two bars, and their crossing, which is brighter if they are made of light."""
    half, arms = math.exp(shape[_WIDTH]) / 2, np.exp(shape[_ARMS]).tolist()
    blur = math.hypot(math.exp(shape[_BLUR]), 0.35 * pixels.bin_px)
    axes = _axes(shape, pixels)
    sides = [_step((half + v) / blur) - _step((v - half) / blur) for _, v in axes]
    ends = [_step(np.minimum(arms[n] - u, arms[n + 2] + u) / blur) for n, (u, _) in enumerate(axes)]
    return np.array([sides[0] * ends[0], sides[1] * ends[1], sides[0] * sides[1]])


def _misfit(shape: Array, pixels: _Pixels) -> Array:
    return pixels.explain(_terms(shape, pixels))[2]


def _fitted(shape: Array, pixels: _Pixels, reach_px: float, rounds: int = 12) -> Array:
    band, size = _half_band(shape), math.log(reach_px)
    low = np.array([*shape[_CENTRE] - band, *shape[_ANGLES] - 0.3, -1, -2, *[0.5] * 4])
    high = np.array(
        [*shape[_CENTRE] + band, *shape[_ANGLES] + 0.3, size + 0.7, size, *[size + 0.5] * 4]
    )
    start = np.clip(shape, low + 1e-3, high - 1e-3)
    # Solving for the change keeps the finite differences and the tolerances free of the position.
    units = np.array([band / 4, band / 4, 0.05, 0.05, *[0.3] * 6])
    change = least_squares(
        lambda step: _misfit(start + (step - 10) * units, pixels),
        np.full(len(start), 10.0),
        bounds=((low - start) / units + 10, (high - start) / units + 10),
        diff_step=3e-4,
        ftol=1e-5,
        max_nfev=rounds,
    )
    return start + (change.x - 10) * units


def _significance(shape: Array, pixels: _Pixels) -> float:
    """The weakest arm's; zero unless four like arms at right angles explain what is round them."""
    width, blur, arms = np.exp(shape[_WIDTH]), np.exp(shape[_BLUR]), np.exp(shape[_ARMS])
    thickness = math.hypot(width, 2 * blur)
    if abs(math.cos(shape[2] - shape[3])) > 0.26 or arms.min() < max(
        0.95 * thickness, 1.15 * width
    ):
        return 0
    terms, alongs = _terms(shape, pixels), [u / thickness for u, _ in _axes(shape, pixels)]
    outer = [terms[n] * (sign * u > 0.6) for n, u in enumerate(alongs) for sign in (1, -1)]
    hub = [terms[n] * (abs(u) <= 0.6) for n, u in enumerate(alongs)]
    contrasts, normal, misfit = pixels.explain(np.array([*outer, *hub, terms[2]]))
    signed = contrasts[:4] * np.sign(contrasts[:4].sum())
    # Noise differs from pixel to pixel. What does not is a shape that the cross fails to explain.
    unexplained = misfit[1:] @ misfit[:-1]
    if signed.min() < 0.3 * signed.max() or unexplained > MAX_UNEXPLAINED * (
        contrasts @ normal @ contrasts
    ):
        return 0
    return float(
        (signed / (misfit.std() * np.sqrt(np.diag(np.linalg.inv(normal))[:4]) + 1e-9)).min()
    )
