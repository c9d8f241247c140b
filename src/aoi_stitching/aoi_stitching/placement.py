"""Places tiles by the offsets measured in their overlaps, falling back on the stage."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from aoi_core.correlation import detail, find_patch
from aoi_core.geometry import Array, Box

MIN_SCORE, MIN_LEAD = 0.5, 0.05
MAX_RESIDUAL_PX = 1.5
_STAGE_WEIGHT = 1e-4


@dataclass(frozen=True)
class Tile:
    image: Array
    expected_px: Array
    """Where the stage says its top-left pixel is."""

    @property
    def box(self) -> Box:
        return Box.of(self.image).moved(*np.round(self.expected_px).astype(int).tolist())


@dataclass(frozen=True)
class Offset:
    first: int
    second: int
    second_from_first_px: Array


@dataclass(frozen=True)
class Layout:
    positions_px: Array
    """Each tile's top-left pixel in the mosaic."""
    measured: Array


def offsets_to(new: int, tiles: dict[int, Tile], *, max_error_px: int) -> list[Offset]:
    """The trustworthy offsets between one tile and the others that it overlaps."""
    pairs = [sorted((new, other)) for other in tiles if other != new]
    measured = [(a, b, _measure(tiles[a], tiles[b], max_error_px)) for a, b in pairs]
    return [Offset(a, b, offset) for a, b, offset in measured if offset is not None]


def _measure(first: Tile, second: Tile, max_error_px: int) -> Array | None:
    shared = first.box.intersection(second.box)
    inner = shared.grown(-max_error_px)
    is_corner = shared.width < first.box.width / 2 and shared.height < first.box.height / 2
    if min(inner.size) < 12 or is_corner:
        return None
    picture, patch = shared.within(first.box), inner.within(second.box)
    match = find_patch(detail(first.image[picture.slices]), detail(second.image[patch.slices]))
    at_the_limit = (np.abs(match.corner - max_error_px) >= max_error_px).any()
    if match.score < MIN_SCORE or match.lead < MIN_LEAD or at_the_limit:
        return None
    return match.corner + picture[:2] - patch[:2]


def solve_positions(tiles: Sequence[Tile], offsets: Sequence[Offset]) -> Layout:
    """Least squares over all offsets, dropping those that the others contradict."""
    expected = np.array([tile.expected_px for tile in tiles], float)
    # Sorted, so that the order of arrival cannot change the result.
    kept = sorted(offsets, key=lambda offset: (offset.first, offset.second))
    positions = expected
    while kept:
        ends = np.array([(offset.first, offset.second) for offset in kept])
        measured = np.array([offset.second_from_first_px for offset in kept])
        signs, rows = np.tile([-1.0, 1.0], len(kept)), np.repeat(np.arange(len(kept)), 2)
        links = sparse.csr_matrix((signs, (rows, ends.ravel())), shape=(len(kept), len(tiles)))
        normal = links.T @ links + _STAGE_WEIGHT * sparse.identity(len(tiles))
        positions = expected + spsolve(normal.tocsc(), links.T @ (measured - links @ expected))
        residuals = np.linalg.norm(links @ positions - measured, axis=1)
        if residuals.max() <= MAX_RESIDUAL_PX:
            break
        del kept[int(residuals.argmax())]
    linked = [end for offset in kept for end in (offset.first, offset.second)]
    return Layout(positions - positions.min(axis=0), np.isin(np.arange(len(tiles)), linked))
