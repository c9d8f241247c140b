"""What the first picture and the options say of the board, before anything is learned."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from aoi_core.errors import BadInput, NotInspectable
from aoi_core.geometry import Array, Box
from aoi_core.images import read_image
from aoi_inspection.board.marks import teach_marks
from aoi_inspection.board.outline import find_outline
from aoi_inspection.editing import check_ignored
from aoi_inspection.parts.populating import with_cad
from aoi_inspection.teaching.options import Listener, TeachOptions
from aoi_recipe.panel import find_repeats, sub_boards_of
from aoi_recipe.parts.known import KnownPart
from aoi_recipe.recipe import Recipe
from aoi_recipe.regions import segment
from aoi_stitching.registration import check_not_blank

_OF_PLACES = ("um_per_px", "outline", "marks", "ignored", "sub_boards", "classes", "matter")


def recipe_of(golden: Array, outline: Array | None = None) -> Recipe:
    """The recipe that one picture gives. Without an outline, all of it is the board."""
    spread = np.broadcast_to(np.uint8(0), golden.shape)
    return Recipe(
        golden, spread, Box.of(golden).corners.astype(int) if outline is None else outline
    )


def from_first_picture(paths: Sequence[Path], options: TeachOptions, listener: Listener) -> Recipe:
    listener.counter("Finding the board", 0)
    golden = read_image(paths[0])
    try:
        check_not_blank(golden)
    except NotInspectable as error:
        raise BadInput(f"{paths[0]}: {error}") from None
    recipe = recipe_of(golden, None if options.whole_picture else find_outline(golden))
    recipe = replace(recipe, ignored=tuple(options.ignored))
    check_ignored(recipe)
    repeats = find_repeats(golden, options.sub_board) if options.sub_board else []
    recipe = replace(
        recipe,
        um_per_px=options.um_per_px,
        marks=teach_marks(golden, options.marks),
        sub_boards=sub_boards_of(golden, options.sub_board, options.bad_mark, repeats)
        if options.sub_board
        else (),
        taught_from=tuple(path.name for path in paths),
    )
    if like := options.like:
        kept = {name: getattr(like, name) for name in _OF_PLACES}
        recipe = replace(
            recipe, **kept, parts=tuple(KnownPart(k.part, 0, 0, ()) for k in like.parts)
        )
    if options.cad:
        listener.counter("Fitting the CAD data", 0)
        recipe = with_cad(
            recipe, options.cad, repeats, keep_outline=options.whole_picture, say=listener.say
        )
    # A part may overhang the board, or have the background's colour.
    parts = [known.part for known in recipe.parts]
    points = [
        recipe.outline,
        *(p.corners(p.courtyard) for p in parts),
        *(s.box.corners for s in recipe.sub_boards),
    ]
    inside = np.clip(np.vstack(points).round(), 0, np.subtract(recipe.board.size, 1))
    recipe = replace(recipe, outline=cv2.convexHull(inside.astype(np.int32))[:, 0].astype(int))
    return replace(recipe, regions=segment(golden, recipe.scope()) if parts else None)
