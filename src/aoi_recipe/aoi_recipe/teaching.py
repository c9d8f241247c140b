"""Makes a recipe from pictures of good boards."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from aoi_core.errors import BadInput, NotInspectable
from aoi_core.geometry import Array
from aoi_core.images import is_grey, read_image, without_colour
from aoi_recipe import screen
from aoi_recipe.marks import MarkHint, locate_board, teach_marks
from aoi_recipe.outline import find_outline
from aoi_recipe.recipe import MAX_UM_PER_PX, MIN_UM_PER_PX, Recipe
from aoi_recipe.variation import learn_variation
from aoi_recipe.view import TILE_PX, take_view
from aoi_stitching.anchors import choose_anchors
from aoi_stitching.registration import Registrar, check_not_blank

MAX_BOARDS = 50


def recipe_of(golden: Array) -> Recipe:
    """The recipe that one picture gives, without the anchors that only a scan needs."""
    check_not_blank(golden)
    spread = np.broadcast_to(np.uint8(0), golden.shape)
    return Recipe(golden, spread, find_outline(golden), (), screen.SURE_DEVIATION)


def teach(
    paths: Sequence[Path],
    *,
    um_per_px: float | None = None,
    marks: Sequence[MarkHint] = (),
    on_step: Callable[[], object] = lambda: None,
    warn: Callable[[str], object] = lambda _: None,
) -> Recipe:
    """`on_step` is called once per picture, and once more at the end."""
    if not 1 <= len(paths) <= MAX_BOARDS:
        raise BadInput(f"teaching takes 1 to {MAX_BOARDS} images, not {len(paths)}")
    if um_per_px is not None and not MIN_UM_PER_PX <= um_per_px <= MAX_UM_PER_PX:
        raise BadInput(f"--um-per-px must be from {MIN_UM_PER_PX} to {MAX_UM_PER_PX}")
    path = paths[0]
    try:
        first = recipe_of(read_image(path))
        first = replace(first, marks=teach_marks(first.golden, marks))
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
            learned = learn_variation(boards)
    except NotInspectable as error:
        raise BadInput(f"{path}: {error}") from None
    for index, places in sorted(learned.odd_places.items()):
        x, y = places[0]
        warn(
            f"{paths[index]} is unlike the other boards round ({x}, {y}). What is odd about it "
            "was not learned; check that it is a good board."
        )
    golden, spread = learned.golden, learned.spread
    anchors = tuple(choose_anchors(golden, first.outline))
    on_step()
    names = tuple(path.name for path in paths)
    return Recipe(
        golden,
        spread,
        first.outline,
        anchors,
        learned.sure_deviation,
        um_per_px,
        names,
        first.marks,
    )


def _aligned(image: Array, first: Recipe, registrar: Registrar) -> Array:
    image_from_board = locate_board(image, first, registrar)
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
