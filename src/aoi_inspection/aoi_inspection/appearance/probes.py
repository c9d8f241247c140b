"""Defects made on a good board, to see how high a threshold may be."""

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, rotation, translation

SIDE_CELLS, SPACING_CELLS = 5, 10
VISIBLE_LEVELS = 30


def with_probes(picture: Array, judged: Array, seed: int) -> tuple[Array, list[Box]]:
    """Pieces of the board, shifted and turned; and their boxes in the cells of `judged`."""
    rng, spoiled, boxes = np.random.default_rng(seed), picture.copy(), []
    cell_px, grid = picture.shape[0] // judged.shape[0], Box.of(judged)
    for place in grid.tiles(min(SPACING_CELLS, max(min(grid.size) // 3, SIDE_CELLS))):
        x, y = np.floor(np.subtract(place.centre, SIDE_CELLS // 2)).astype(int).tolist()
        cells = Box(x, y, x + SIDE_CELLS, y + SIDE_CELLS).intersection(grid)
        box = Box(*(edge * cell_px for edge in cells))
        move = rotation(rng.uniform(30, 330), about=box.centre)
        move @= translation(*rng.uniform(-0.5, 0.5, 2) * box.size + box[:2])
        piece = cv2.warpAffine(
            picture, move[:2], box.size, flags=cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_REFLECT
        )
        change = cv2.absdiff(piece, picture[box.slices]).mean()
        if judged[cells.slices].all() and change > VISIBLE_LEVELS:
            spoiled[box.slices] = piece
            boxes.append(cells)
    return spoiled, boxes
