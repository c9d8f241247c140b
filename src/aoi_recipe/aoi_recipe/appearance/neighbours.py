"""The distance from each cell's features to the nearest that a good board has round there."""

import numpy as np

from aoi_core.geometry import Array, Box


def nearest(queries: Array, bank: Array, *, radius: int, own: Array | None = None) -> Array:
    """Both are boards, rows, columns and features. Query `n` may not use board `own[n]`."""
    grid = Box(0, 0, bank.shape[2], bank.shape[1])
    distances = np.empty(queries.shape[:3], np.float32)
    for block in grid.tiles(3 if radius <= 1 else 6):
        around = block.grown(radius).intersection(grid)
        asked, known = (
            cells[:, *box.slices].astype(np.float32).reshape(len(cells), box.area, -1)
            for cells, box in ((queries, block), (bank, around))
        )
        costs = (-2 * asked.reshape(-1, asked.shape[2])) @ known.reshape(-1, known.shape[2]).T
        costs = costs.reshape(len(asked), block.area, *known.shape[:2])
        costs += np.einsum("bcf,bcf->bc", known, known)
        if own is not None:
            [held] = np.nonzero(own >= 0)
            costs[held, :, own[held]] = np.inf
        here, there = (np.mgrid[box.slices].reshape(2, -1) for box in (block, around))
        is_far = np.abs(here[:, :, None] - there[:, None]).max(axis=0) > radius
        best = np.where(is_far, np.inf, costs.min(axis=2)).min(axis=2)
        best += np.einsum("bcf,bcf->bc", asked, asked)
        distances[:, *block.slices] = np.sqrt(np.maximum(best, 0)).reshape(-1, *block.size[::-1])
    return distances
