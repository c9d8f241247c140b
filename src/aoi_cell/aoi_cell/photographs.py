"""Pictures of good boards for teaching, made of a scan's windows."""

from pathlib import Path

import numpy as np
import tifffile

from aoi_core.errors import BadInput
from aoi_core.geometry import Array, Box, Transform
from aoi_core.images import MAX_PIXELS, MAX_SIDE_PX, MIN_SIDE_PX, resampled
from aoi_core.revisions import new_file
from aoi_core.scan import Window
from aoi_inspection.board.outline import find_outline
from aoi_inspection.board.window import align_window
from aoi_recipe.recipe import Recipe

MARGIN_MM = 3.0
"""A board never lies quite at its origin."""


def area_to_scan(size_mm: Array, mm_per_px: float) -> Box:
    width, height = np.nan_to_num(size_mm / mm_per_px, posinf=0).round().astype(int).tolist()
    if (
        min(width, height) < MIN_SIDE_PX
        or max(width, height) > MAX_SIDE_PX
        or width * height > MAX_PIXELS
    ):
        raise BadInput(f"a board of {size_mm[0]:g}x{size_mm[1]:g} mm is outside a picture's limits")
    return Box(0, 0, width, height).grown(round(MARGIN_MM / mm_per_px))


def first_picture(mosaic: Path, mosaic_from_board: Transform, area: Box) -> Array:
    """Square to the rails, and cut to the board."""
    picture = resampled(tifffile.imread(mosaic), mosaic_from_board, area)
    return picture[Box.around(find_outline(picture)).grown(4).intersection(Box.of(picture)).slices]


def add_window(
    picture: Array, recipe: Recipe, window: Window, image: Array, search_px: int
) -> None:
    """Each place comes from the window that will judge it, so tall parts lean as they will then."""
    core = window.core
    if recipe.scope().judged(core).any():
        view = align_window(
            image,
            window.image_from_board,
            core,
            recipe=recipe,
            scope=recipe.scope(),
            search_px=search_px,
        )
        picture[core.slices] = view.seen[core.within(view.region).slices]


def write_picture(path: Path, picture: Array) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with new_file(path) as draft:
        tifffile.imwrite(
            draft, picture, photometric="rgb", compression="zlib", compressionargs={"level": 1}
        )
