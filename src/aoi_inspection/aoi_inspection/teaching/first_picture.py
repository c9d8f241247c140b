"""What the first picture and the options say of the board, before anything is learned."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from aoi_core.errors import BadInput, NotInspectable
from aoi_core.geometry import Array, Box
from aoi_core.images import MIN_SIDE_PX, read_image, shrunk
from aoi_inspection.board import common
from aoi_inspection.board.marks import teach_marks
from aoi_inspection.board.outline import find_outline
from aoi_inspection.board.silhouette import closed, polygon_of
from aoi_inspection.editing import check_ignored
from aoi_inspection.parts.populating import with_cad
from aoi_inspection.teaching.options import Listener, TeachOptions
from aoi_recipe.panel import find_repeats, sub_boards_of
from aoi_recipe.parts.known import KnownPart
from aoi_recipe.recipe import Recipe
from aoi_recipe.regions import segment
from aoi_stitching.registration import check_not_blank

_OF_PLACES = ("um_per_px", "marks", "ignored", "sub_boards", "classes", "matter", "sensitivity")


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
    recipe = recipe_of(golden, _outline(golden, paths[1:], options))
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
            recipe, options.cad, repeats, keep_outline=is_given(options), say=listener.say
        )
    elif options.parts:
        recipe = replace(recipe, parts=tuple(KnownPart(part, 0, 0, ()) for part in options.parts))
        _check_listed(recipe, paths[0])
    recipe = replace(recipe, outline=_round_the_parts(recipe))
    return replace(recipe, regions=segment(golden, recipe.scope()) if recipe.parts else None)


def is_given(options: TeachOptions) -> bool:
    """Whether a person has said where the board is."""
    return options.outline is not None or options.whole_picture or options.like is not None


def _outline(golden: Array, others: Sequence[Path], options: TeachOptions) -> Array | None:
    if options.outline is not None:
        return checked_outline(options.outline, Box.of(golden))
    if is_given(options):
        return options.like.outline if options.like and not options.whole_picture else None
    outline = find_outline(golden)
    if not others:
        return outline
    some = others[:: math.ceil(len(others) / common.MOST_PICTURES)]
    smalls = [shrunk(read_image(path), common.WORKING_PX)[0] for path in some]
    return common.common_outline(golden, smalls, outline)


def checked_outline(points: Array, frame: Box) -> Array:
    """A polygon, from its corners in order or from two opposite corners of a box."""
    points = np.asarray(points, float)
    if points.ndim != 2 or points.shape[1] != 2 or len(points) < 2 or not np.isfinite(points).all():
        raise BadInput("--outline: give two corners of a box, or three or more of a polygon")
    if (points < 0).any() or (points > frame.size).any():
        raise BadInput(
            f"--outline: a corner is outside the first picture of {frame.width}x{frame.height} px; "
            "give pixels of that picture"
        )
    points = np.minimum(points.round(), np.subtract(frame.size, 1))
    polygon = Box.around(points).corners if len(points) == 2 else points
    if _crosses_itself(polygon):
        raise BadInput("--outline: its sides cross; give the corners in order round the board")
    if cv2.contourArea(polygon.astype("f4")) < MIN_SIDE_PX * max(Box.around(polygon).size) / 2:
        raise BadInput("--outline: it is too small or too thin to hold a board; draw it larger")
    return polygon.astype(int)


def _crosses_itself(polygon: Array) -> bool:
    sides = np.roll(polygon, -1, axis=0) - polygon
    to_start = polygon[None] - polygon[:, None]
    start, end = (
        sides[:, None, 0] * to[..., 1] - sides[:, None, 1] * to[..., 0]
        for to in (to_start, to_start + sides[None])
    )
    straddles = start * end < 0
    return bool((straddles & straddles.T).any())


def _check_listed(recipe: Recipe, path: Path) -> None:
    for part in (known.part for known in recipe.parts):
        box = part.body_box
        if box.intersection(recipe.board.grown(2)) != box:
            raise BadInput(
                f"--parts: {part.name} is not within {path}; give pixels of the first picture"
            )


def _round_the_parts(recipe: Recipe) -> Array:
    """A part may overhang the board, or have the background's colour."""
    things = [known.part.corners(known.part.courtyard) for known in recipe.parts]
    things += [each.box.corners for each in recipe.sub_boards]
    outline: Array = recipe.outline.astype(np.float32)
    if things := [
        corners
        for corners in things
        if any(cv2.pointPolygonTest(outline, point, False) < 0 for point in corners.tolist())
    ]:
        scale = min(1, 2048 / max(recipe.board.size))
        mask = np.zeros([math.ceil(side * scale) for side in recipe.board.size[::-1]], np.uint8)
        for polygon in (outline, *things):
            cv2.fillPoly(mask, [(polygon * scale).round().astype(np.int32)], 1)
        outline = polygon_of(closed(mask > 0, max(mask.shape) / 50)) / scale
    return np.clip(outline.round(), 0, np.subtract(recipe.board.size, 1)).astype(int)
