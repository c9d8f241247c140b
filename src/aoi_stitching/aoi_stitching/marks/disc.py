"""Finds discs: rings of radial edges at every scale, then an ellipse through each one's edge."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_core.images import blurred
from aoi_stitching.marks.mark import Mark

MIN_RADIUS_PX = 4.0
MAX_CANDIDATES = 30
"""Per halving of the picture."""
_RADII = (4.0, 4.75, 5.65, 6.7)
"""Looked for in each halving of the picture."""
_MIN_RING_SCORE = 0.42
_ANGLES = np.linspace(0, 2 * np.pi, 180, endpoint=False)
_HARMONICS = np.column_stack(
    [np.ones_like(_ANGLES), *(f(n * _ANGLES) for n in (1, 2) for f in (np.cos, np.sin))]
)


@dataclass(frozen=True)
class _Edge:
    centre: Array
    radii: Array
    """The fitted ellipse, by angle."""
    misses: Array
    """How far the edge lies outside it."""
    slopes: Array
    scatter_px: float


def find_discs(image: Array, radii_px: tuple[float, float] = (0, math.inf)) -> list[Mark]:
    """The discs with a radius in this range, the clearest first. Either polarity will do."""
    levels = image.reshape(*image.shape[:2], -1)
    measured = filter(None, (_measure(levels, *ring) for ring in _rings(levels, radii_px)))
    discs: list[Mark] = []
    for _, disc in sorted(measured, key=lambda pair: -pair[0]):
        is_new = all(math.dist(disc.centre, other.centre) > 0.5 * disc.radius_px for other in discs)
        if is_new and radii_px[0] <= disc.radius_px <= radii_px[1]:
            discs.append(disc)
    return discs


def _rings(levels: Array, radii_px: tuple[float, float]) -> Iterator[tuple[Array, float]]:
    """Places round which edges of any sign run in a circle: the centre and the radius."""
    scale = 1
    while min(levels.shape[:2]) >= 2 * _RADII[0] + 1:
        # A disc that fills the picture would be lost in the next halving's border.
        radii = (*_RADII, 8.0, 9.5) if min(levels.shape[:2]) < 24 else _RADII
        wanted = [r for r in radii if radii_px[0] / 1.2 <= r * scale <= radii_px[1] * 1.2]
        rings: list[tuple[float, int, int, float]] = []
        if wanted:
            along, across = _doubled_directions(levels)
        for radius in wanted:
            y, x = np.indices((2 * round(radius) + 5,) * 2) - round(radius) - 2
            ring = np.exp(-0.5 * ((np.hypot(x, y) - radius) / 0.6) ** 2)
            turn = ring / ring.sum() * np.exp(2j * np.arctan2(y, x))
            score = sum(
                cv2.filter2D(field, -1, kernel, borderType=cv2.BORDER_CONSTANT)
                for field, kernel in ((along, turn.real), (across, turn.imag))
            )
            best = np.maximum(cv2.dilate(np.asarray(score), np.ones((5, 5))), _MIN_RING_SCORE)
            rings += [(best[y, x], x, y, radius) for y, x in np.argwhere(score >= best).tolist()]
        kept: list[tuple[int, int, float]] = []
        for _, column, row, radius in sorted(rings, reverse=True)[: 4 * MAX_CANDIDATES]:
            is_new = all(math.dist((column, row, radius), other) > 1.5 for other in kept)
            if is_new and len(kept) < MAX_CANDIDATES:
                kept.append((column, row, radius))
                yield np.array([column, row]) * scale, radius * scale
        levels, scale = np.atleast_3d(cv2.pyrDown(levels.astype(np.float32))), scale * 2


def _gradients(levels: Array) -> Iterator[Array]:
    for axis in ((1, 0), (0, 1)):
        yield np.atleast_3d(cv2.Sobel(levels, cv2.CV_32F, *axis, scale=1 / 8))


def _doubled_directions(levels: Array) -> tuple[Array, Array]:
    """The cosine and sine of twice each edge's direction, fading out where there is no edge."""
    dx, dy = _gradients(levels)
    xx, yy, xy = (np.einsum("ijk,ijk->ij", a, b) for a, b in ((dx, dx), (dy, dy), (dx, dy)))
    energy = xx + yy
    energy += 2 * np.median(energy[::2, ::2]) + 2e-3 * energy.max() + 1e-6
    return (xx - yy) / energy, 2 * xy / energy


def _measure(levels: Array, centre: Array, radius: float) -> tuple[float, Mark] | None:
    """From coarse to fine, for as long as noise allows. Returns how clear it is, and the disc."""
    region = Box.around([centre]).grown(round(2.2 * radius) + 4).intersection(Box.of(levels))
    crop, sigma = levels[region.slices].astype(np.float32), max(radius / 7, 0.8)
    edge = _trace(crop, centre - region[:2], np.full_like(_ANGLES, radius), sigma)
    if not edge or edge.scatter_px > 0.1 * radius:
        return None
    # Starting again from the disc itself makes the result independent of the first guess.
    radius, corner = float(edge.radii.mean()), edge.centre + region[:2]
    region = Box.around([corner]).grown(round(2.2 * radius) + 4).intersection(Box.of(levels))
    crop, sigma = levels[region.slices].astype(np.float32), max(radius / 9, 0.8)
    edge = _trace(crop, corner - region[:2], edge.radii, sigma)
    if not edge or edge.scatter_px > 0.06 * radius + 0.1:
        return None
    coarse, coarse_sigma, finest = edge, sigma, max(radius / 40, 1.0)
    while sigma > finest:
        sigma = max(sigma / 1.6, finest)
        finer = _trace(crop, edge.centre, edge.radii, sigma)
        # Scatter that grows this fast is noise taking over from the edge.
        if not finer or finer.scatter_px > max(1.25 * edge.scatter_px, 0.012 * radius, 0.2):
            break
        edge = finer
    radius = float(edge.radii.mean())
    on_edge = np.abs(edge.misses) < max(0.05 * radius, 0.4)
    corners = max(2 * abs((edge.misses * np.exp(1j * n * _ANGLES)).mean()) for n in (3, 4))
    dx, dy = _gradients(blurred(crop, coarse_sigma))
    calm = np.percentile(np.sqrt((dx * dx + dy * dy).sum(axis=2)), 20)
    contrast = float(np.median(coarse.slopes))
    extent = Box.around([edge.centre - 0.9 * radius, edge.centre + 0.9 * radius])
    is_round = (
        on_edge.mean() > 0.7 and corners < 0.035 * radius and np.ptp(edge.radii) < 0.25 * radius
    )
    is_whole = extent.intersection(Box.of(crop)) == extent
    # Any speck of print is round when it is small enough, but its edge is uneven.
    is_plain = (
        radius > 2 * MIN_RADIUS_PX or np.percentile(edge.slopes, 10) > 0.55 * edge.slopes.mean()
    )
    if not (
        is_round and is_whole and is_plain and radius >= MIN_RADIUS_PX and contrast > 3.5 * calm
    ):
        return None
    x, y = (_polished(crop, edge) + region[:2]).tolist()
    # Of two that look alike, the larger and the more central is the likelier mark.
    whole = Box.of(levels)
    prior = radius**0.25 * math.exp(-2 * math.dist((x, y), whole.centre) / math.hypot(*whole.size))
    return contrast * coarse_sigma * on_edge.mean() * prior, Mark("disc", (x, y), radius)


def _polished(crop: Array, edge: _Edge) -> Array:
    """The centre by least squares against the disc's own mean profile, which beats noise best.

    If anything but noise is left over, the edge's robust centre stands.
    """
    radius, centre = float(edge.radii.mean()), edge.centre
    rows, columns = np.mgrid[Box.of(crop).slices]
    near = np.abs(np.hypot(columns - centre[0], rows - centre[1]) - radius) < 0.8 * radius
    values, light = crop[near].mean(axis=1), np.zeros(near.sum())
    for _ in range(5 if edge.scatter_px > 0.15 else 0):
        x, y = columns[near] - centre[0], rows[near] - centre[1]
        reach = np.hypot(x, y) + 1e-6
        bins = np.round(2 * reach).astype(int)
        sums, counts = (
            blurred(np.bincount(bins, weights)[None], 3)[0]
            for weights in (values - light, x * 0 + 1)
        )
        profile = sums / (counts + 1e-9)
        level, slope = (
            np.interp(2 * reach, range(len(p)), p) for p in (profile, 2 * np.gradient(profile))
        )
        terms = np.array(
            [-slope * x / reach, -slope * y / reach, x, y, level * x, level * y, level, x * 0 + 1]
        ).T
        fit = np.linalg.lstsq(terms, values, rcond=None)[0]
        centre, light, rest = centre + fit[:2], terms[:, 2:6] @ fit[2:6], values - terms @ fit
        if rest[3:] @ rest[:-3] > 0.1 * rest @ rest:
            return edge.centre
    return centre if math.dist(centre, edge.centre) < 0.1 * radius else edge.centre


def _trace(crop: Array, centre: Array, radii: Array, sigma: float) -> _Edge | None:
    """The steepest place on each ray near the given ellipse, and a robust ellipse through them."""
    smooth, steps = blurred(crop, sigma), np.linspace(-2.6, 2.6, 27) * sigma
    rays, step = np.arange(len(_ANGLES)), steps[1] - steps[0]
    for _ in range(3):
        reach = radii[:, None] + steps
        x, y = (
            c + f(_ANGLES)[:, None] * reach for c, f in zip(centre, (np.cos, np.sin), strict=True)
        )
        samples = cv2.remap(
            smooth, x.astype("f4"), y.astype("f4"), cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )
        samples = np.atleast_3d(samples)
        slope = np.linalg.norm(samples[:, 6:] - samples[:, :-6], axis=2) / (6 * step)
        peak = np.clip(slope.argmax(axis=1), 2, slope.shape[1] - 3)
        before, at, after = (slope[rays, peak + n] for n in (-2, 0, 2))
        vertex = np.clip((before - after) / np.minimum(before - 2 * at + after, -1e-9), -2, 2)
        found = radii + steps[3 + peak] + vertex * step
        weights = np.ones_like(found)
        for _ in range(5):
            fit = np.linalg.lstsq(_HARMONICS * weights[:, None], found * weights, rcond=None)[0]
            misses = found - _HARMONICS @ fit
            scatter = 1.48 * float(np.median(np.abs(misses)))
            weights = 1 / (1 + (misses / max(3 * scatter, 0.1)) ** 2)
        centre, radii = centre + fit[1:3], _HARMONICS @ (fit * (1, 0, 0, 1, 1))
        if radii.min() < 2:
            return None
    return _Edge(centre, radii, misses, at, scatter)
