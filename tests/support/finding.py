"""Teaching and inspection only as far as finding the board, and scenes to try them on."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from aoi_core.errors import NotInspectable
from aoi_core.geometry import Array, Transform
from aoi_core.images import grey
from aoi_inspection.board.marks import locate_board
from aoi_inspection.board.window import align_window
from aoi_inspection.teaching.gathering import gather
from aoi_inspection.teaching.options import Listener, TeachOptions
from aoi_recipe.recipe import Recipe
from aoi_stitching.registration import Registrar
from tests.support import clutter

CUT_OFF = {"058", "073", "097", "175", "178", "196", "208"}
TOUCHING = {"013", "052", "076", "133"}
"""Frames of `pico_on_belt`, model-labelled. These have a corner within a pixel of the edge."""
SCENES = "Changing desk, perspective", "Fixed clutter", "Rails, changing floor", "Cable"


def taught(paths: Sequence[Path]) -> tuple[Recipe, Registrar]:
    with gather(paths, TeachOptions(), Listener()) as (recipe, *_):
        return recipe, Registrar(recipe.golden, outline=recipe.outline)


def found(image: Array, recipe: Recipe, registrar: Registrar) -> tuple[Transform, float] | None:
    """The pose, and how the board correlates in it; None if the picture would get no verdict."""
    try:
        view = align_window(
            image,
            locate_board(image, recipe, registrar),
            recipe.board,
            recipe=recipe,
            scope=recipe.scope(),
            search_px=registrar.error_px,
        )
    except NotInspectable:
        return None
    levels = [grey(picture)[view.on_board] for picture in (view.seen, view.golden)]
    return view.image_from_board, float(np.corrcoef(levels)[0, 1])


def scenes(board: Array, kind: str, seed: int) -> Iterator[tuple[Array, Transform]]:
    rng = np.random.default_rng(seed)
    for shot, blur_px in enumerate((0.6, 0.6, 1.4, 0.6, 1, 0.6, 1.2, 1.8)):
        centre, angle = rng.uniform((330, 300), (630, 420)), rng.uniform(0, 360)
        if kind == "Changing desk, perspective":
            pose = clutter.pose(board, centre, angle, 380, rng.uniform(-0.2, 0.2, 2))
            scene = clutter.desk(10 * seed + shot)
        elif kind == "Fixed clutter":
            pose, scene = clutter.pose(board, centre, angle, 380), clutter.desk(seed, 30)
        elif kind == "Rails, changing floor":
            pose = clutter.pose(board, (centre[0], 360), rng.uniform(-0.5, 0.5))
            half = round(210 * board.shape[0] / max(board.shape)) + 12
            scene = clutter.conveyor(10 * seed + shot, (360 - half, 360 + half))
        else:
            pose = clutter.pose(board, centre, angle / 12 - 15, 380)
            scene = clutter.with_cable(clutter.plain(), board, pose, (990, rng.uniform(0, 720)))
        yield clutter.placed(scene, board, pose, blur_px=blur_px, seed=shot), pose
