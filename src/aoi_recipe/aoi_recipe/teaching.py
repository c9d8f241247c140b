"""Makes a recipe from pictures of good boards."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from aoi_core.errors import BadInput, NotInspectable
from aoi_core.geometry import Array, Box
from aoi_core.images import is_grey, read_image, without_colour
from aoi_recipe import screen
from aoi_recipe.outline import find_outline
from aoi_recipe.recipe import MAX_UM_PER_PX, MIN_UM_PER_PX, Recipe
from aoi_recipe.view import TILE_PX, take_view
from aoi_stitching.anchors import choose_anchors
from aoi_stitching.registration import Registrar, check_not_blank

MAX_BOARDS = 50
SURE_MARGIN = 2.0


def recipe_of(golden: Array) -> Recipe:
    """The recipe that one picture gives, without the anchors that only a scan needs."""
    check_not_blank(golden)
    spread = np.broadcast_to(np.uint8(0), golden.shape)
    return Recipe(golden, spread, find_outline(golden), (), screen.SURE_DEVIATION)


def teach(
    paths: Sequence[Path],
    *,
    um_per_px: float | None = None,
    on_step: Callable[[], object] = lambda: None,
) -> Recipe:
    """`on_step` is called once per picture, and once more at the end."""
    if not 1 <= len(paths) <= MAX_BOARDS:
        raise BadInput(f"teaching takes 1 to {MAX_BOARDS} images, not {len(paths)}")
    if um_per_px is not None and not MIN_UM_PER_PX <= um_per_px <= MAX_UM_PER_PX:
        raise BadInput(f"--um-per-px must be from {MIN_UM_PER_PX} to {MAX_UM_PER_PX}")
    path = paths[0]
    try:
        first = recipe_of(read_image(path))
        registrar = Registrar(first.golden)
        on_step()
        # Fifty aligned boards do not fit in memory.
        with tempfile.TemporaryFile() as spool:
            spool.write(first.golden.data)
            for path in paths[1:]:
                spool.write(_aligned(read_image(path), first, registrar).data)
                on_step()
            spool.flush()
            boards = np.memmap(spool, np.uint8, "r", shape=(len(paths), *first.golden.shape))
            golden, spread, sure_deviation = _statistics(boards)
    except NotInspectable as error:
        raise BadInput(f"{path}: {error}") from None
    anchors = tuple(choose_anchors(golden, first.outline))
    on_step()
    names = tuple(path.name for path in paths)
    return Recipe(golden, spread, first.outline, anchors, sure_deviation, um_per_px, names)


def _aligned(image: Array, first: Recipe, registrar: Registrar) -> Array:
    image_from_board = registrar.locate(image)
    if is_grey(first.golden):
        image = without_colour(image)
    elif is_grey(image):
        raise NotInspectable("it is grey but the first image is in colour; teach from one kind")
    aligned = np.empty_like(first.golden)
    for core in first.board.tiles(TILE_PX):
        view = take_view(
            image,
            image_from_board,
            core,
            golden=first.golden,
            outline=first.outline,
            search_px=registrar.error_px,
        )
        aligned[core.slices] = view.found[core.within(view.region).slices]
    return aligned


def _statistics(boards: Array) -> tuple[Array, Array, float]:
    """The mean, the spread, and a deviation well beyond what a board left out of both reaches."""
    count, board = len(boards), Box.of(boards[0])
    golden, spread = np.array(boards[0]), np.zeros(boards.shape[1:], np.uint8)
    worst = np.zeros(count)
    for core in board.tiles(512) if count > 1 else []:
        region = core.grown(8).intersection(board)
        inner, crops = core.within(region).slices, boards[:, *region.slices]
        stack = np.stack([screen.smoothed(crop) for crop in crops])
        mean = stack.mean(axis=0)
        squares = np.square(stack - mean).sum(axis=0)
        golden[core.slices] = crops.mean(axis=0, dtype=np.float32)[inner].round()
        spread[core.slices] = screen.spread_from(squares / (count - 1))[inner].round()
        for index, found in enumerate(stack):
            others = (mean * count - found) / (count - 1)
            others_squares = squares - (found - mean) * (found - others)
            others_spread = screen.spread_from(others_squares / max(count - 2, 1))
            left_out = screen.deviation(found, others, others_spread)[inner].max()
            worst[index] = max(worst[index], left_out)
    # The lower median, so that one odd board among the good ones does not blunt the screen.
    typical = np.sort(worst)[(count - 1) // 2]
    sure = np.clip(SURE_MARGIN * typical, screen.SURE_DEVIATION, screen.MAX_SURE_DEVIATION)
    return golden, spread, round(float(sure), 2)
