"""The mean of the aligned good boards, how much they differ, and how far things move on them."""

from dataclasses import replace

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_core.images import blurred
from aoi_core.threads import in_threads
from aoi_inspection.surface.bare_sites import mask_colour_of
from aoi_inspection.surface.reference import FLOW_SHRINK, LEAST_PLAY_PX, learn_play
from aoi_inspection.teaching.held_out import mean_of
from aoi_recipe.inspection_mask import InspectionMask
from aoi_recipe.recipe import Recipe

_TILE_CELLS, _CONTEXT_CELLS, _BOARDS_FOR_PLAY = 256, 32, 12
_SAMPLES = 15_000


def with_statistics(recipe: Recipe, boards: Array) -> Recipe:
    step = max(1, round(np.sqrt(recipe.board.area / _SAMPLES)))
    sample = boards[0, ::step, ::step]
    on_board = InspectionMask(recipe.outline // step).on_board(Box.of(sample))
    recipe = replace(recipe, boards=list(boards), mask_colour=mask_colour_of(sample[on_board]))
    if len(boards) == 1:
        return recipe
    golden, spread = np.array(boards[0]), np.zeros(boards.shape[1:], np.uint8)
    grid, mask = Box(0, 0, *(side // FLOW_SHRINK for side in recipe.board.size)), recipe.scope()
    play_px = np.full(grid.size[::-1], LEAST_PLAY_PX, np.float16)

    def in_pixels(cells: Box) -> Box:
        """The last cells take the few pixels that are left over."""
        x0, y0, x1, y1 = (FLOW_SHRINK * edge for edge in cells)
        width, height = recipe.board.size
        return Box(
            x0, y0, width if cells.x1 == grid.x1 else x1, height if cells.y1 == grid.y1 else y1
        )

    def learn(cells: Box) -> None:
        around = cells.grown(_CONTEXT_CELLS).intersection(grid)
        core, region = in_pixels(cells), in_pixels(around)
        if mask.judged(core).any():
            crops, inner = [board[region.slices] for board in boards], core.within(region).slices
            mean = mean_of(crops)
            golden[core.slices], spread[core.slices] = mean[inner], _spread(crops, mean)[inner]
            play_px[cells.slices] = learn_play(crops[:_BOARDS_FOR_PLAY])[
                cells.within(around).slices
            ]

    list(in_threads(learn, grid.tiles(_TILE_CELLS)))
    return replace(recipe, golden=golden, spread=spread, play_px=play_px)


def _spread(crops: list[Array], mean: Array) -> Array:
    """A few boards show only some of the ways a part may lie, so a pixel borrows from the next."""
    squares = np.zeros(mean.shape, np.float32)
    for crop in crops:
        cv2.accumulateSquare(blurred(cv2.subtract(crop, mean, dtype=cv2.CV_32F), 1.0), squares)
    deviation = cv2.convertScaleAbs(cv2.sqrt(squares / (len(crops) - 1)))
    return blurred(cv2.dilate(deviation, np.ones((3, 3), np.uint8)), 1.0)
