"""Solves all tiles' positions together, from measured offsets and a model of the stage."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from aoi_core.geometry import Array
from aoi_stitching.overlap import Overlap
from aoi_stitching.subpixel import Offset

Pair = tuple[int, int]
MAX_RESIDUAL_PX = 1.0
_FLOOR_PX, _PATTERN_PX, _STAGE_PX = 0.015, 0.5, 30.0
"""The errors allowed for in a measured offset, one picked from a pattern, and the stage."""


@dataclass(frozen=True)
class Layout:
    positions_px: Array
    """Each tile's top-left pixel in the mosaic."""
    measured: Array
    """False for a tile that no chain of unambiguous overlaps ties to the largest group."""
    offsets_px: dict[Pair, Array]
    """The measurements that were believed."""


def solve_layout(
    expected_px: Array,
    overlaps: Mapping[Pair, Overlap],
    refine: Callable[[Pair, Array], Offset | None],
) -> Layout:
    """`overlaps` has every pair of neighbours; `refine` makes a rough offset exact."""
    if not overlaps:
        return Layout(expected_px - expected_px.min(axis=0), np.ones(len(expected_px), bool), {})
    # Sorted, so that the order of arrival cannot change the result.
    pairs = sorted(overlaps)
    ends = np.array(pairs)
    offsets, precisions = np.full((len(pairs), 2), np.nan), np.zeros((len(pairs), 2, 2))
    for n, pair in enumerate(pairs):
        if offset := overlaps[pair].offset:
            offsets[n] = offset.px
            precisions[n] = np.linalg.inv(
                np.linalg.inv(offset.precision) + np.eye(2) * _FLOOR_PX**2
            )
    modelled, scatter_px = _stage_model(expected_px, ends, offsets)
    positions = _solve(modelled, ends, offsets, precisions, scatter_px)
    is_believed = precisions[:, 0, 0] > 0
    groups = _groups(len(expected_px), ends[is_believed])
    believed = {pair: offsets[n].copy() for n, pair in enumerate(pairs) if is_believed[n]}

    # A pattern that repeats can still close a seam, if the stage tells which repeat it is.
    for n, (first, second) in enumerate(pairs):
        if groups[first] != groups[second]:
            predicted = positions[second] - positions[first]
            rough = _clearly_nearest(overlaps[first, second].candidates_px, predicted)
            if rough is not None and (exact := refine((first, second), rough)):
                offsets[n], precisions[n] = exact.px, np.eye(2) / _PATTERN_PX**2
    if precisions[~is_believed].any():
        positions = _solve(modelled, ends, offsets, precisions, scatter_px)
    sizes = np.bincount(groups)
    measured = (groups == sizes.argmax()) & (sizes.max() > 1)
    return Layout(positions - positions.min(axis=0), measured, believed)


def _stage_model(expected_px: Array, ends: Array, offsets: Array) -> tuple[Array, float]:
    """The expected positions under the scale and rotation that fit the offsets, and the scatter."""
    known = np.isfinite(offsets[:, 0])
    steps = (expected_px[ends[:, 1]] - expected_px[ends[:, 0]])[known]
    errors, fit, scatter = offsets[known] - steps, np.zeros((2, 2)), 1.0
    weights = np.ones(len(steps))
    for _ in range(5 if len(steps) > 1 else 0):
        # With few offsets, the stage's own word is worth about one of them.
        prior = np.eye(2) * 0.5 * np.square(steps).sum(axis=1).mean()
        fit = np.linalg.solve((steps.T * weights) @ steps + prior, (steps.T * weights) @ errors)
        misses = np.linalg.norm(errors - steps @ fit, axis=1)
        scatter = max(float(np.median(misses)), 0.5)
        weights = 1 / (1 + (misses / (3 * scatter)) ** 2)
    return expected_px + expected_px @ fit, scatter


def pair_differences(ends: Array, count: int) -> Any:
    """The sparse matrix that takes a value per tile to each pair's second less its first."""
    rows, signs = np.repeat(np.arange(len(ends)), 2), np.tile([-1.0, 1.0], len(ends))
    return sparse.csr_matrix((signs, (rows, ends.ravel())), shape=(len(ends), count))


def _solve(
    modelled: Array, ends: Array, offsets: Array, precisions: Array, scatter_px: float
) -> Array:
    """Least squares. Offsets that the others contradict get their `precisions` set to zero."""
    count, steps = len(modelled), np.arange(len(ends) + 1)
    links = sparse.kron(pair_differences(ends, count), np.eye(2), "csr")
    errors = np.nan_to_num(offsets - modelled[ends[:, 1]] + modelled[ends[:, 0]])
    # Every pair is also held, very lightly, to the stage model.
    stage = (links.T @ links + sparse.identity(2 * count) / 100) / _STAGE_PX**2
    while True:
        weighted = links.T @ sparse.bsr_matrix((precisions, steps[:-1], steps))
        corrections = splu((weighted @ links + stage).tocsc()).solve(weighted @ errors.ravel())
        residuals = np.linalg.norm((links @ corrections).reshape(-1, 2) - errors, axis=1)
        residuals *= precisions.any(axis=(1, 2))
        if residuals.max() <= MAX_RESIDUAL_PX:
            return modelled + corrections.reshape(-1, 2)
        # Round one loop all residuals are equal; the offset farthest from the stage's is at fault.
        blame = residuals * (1 + np.linalg.norm(errors, axis=1) / (3 * scatter_px))
        blame[residuals <= MAX_RESIDUAL_PX] = 0
        # One wrong offset strains its neighbours too, so only the worst in each place goes.
        nearby = blame
        for _ in range(2):
            worst = np.zeros(count)
            np.maximum.at(worst, ends.ravel(), np.repeat(nearby, 2))
            nearby = worst[ends].max(axis=1)
        culprits = np.flatnonzero((blame >= nearby) & (blame > 0.5 * blame.max()))
        precisions[culprits[np.unique(blame[culprits], return_index=True)[1]]] = 0


def _groups(count: int, ends: Array) -> Array:
    links = sparse.coo_matrix((np.ones(len(ends)), ends.T), shape=(count, count))
    return connected_components(links, directed=False)[1]


def _clearly_nearest(candidates: tuple[Array, ...], predicted: Array) -> Array | None:
    if len(candidates) < 2:
        return None
    distances = np.linalg.norm(np.array(candidates) - predicted, axis=1)
    nearest, second = np.argsort(distances)[:2]
    return candidates[nearest] if distances[nearest] < 0.4 * distances[second] else None
