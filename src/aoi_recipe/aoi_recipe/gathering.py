"""Brings pictures of good boards into the pixels and the light of the first."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from aoi_core.correlation import BLANK_LEVELS, detail, likeness
from aoi_core.errors import BadInput, NotInspectable
from aoi_core.geometry import Array, Box, Transform, apply
from aoi_core.images import is_grey, read_image, shrunk, without_colour
from aoi_recipe.marks import locate_board
from aoi_recipe.recipe import Recipe
from aoi_recipe.scope import Scope
from aoi_recipe.view import FRAMING_PX, TILE_PX, take_view
from aoi_stitching.registration import Registrar, is_blank

MAX_OUT_OF_FRAME = (0.04, 0.15)
"""As a share of the shorter side: of a board, and of a picture in which none was told apart."""


class Unmatched(BadInput):
    """Many of the pictures do not match the first in detail."""


def gather(
    paths: Sequence[Path], first: Recipe, boards: Array, on_step: Callable[[], object]
) -> Array | None:
    """Fill `boards`. Returns the part that every picture must show, if that is not the board."""
    registrar, refusals = Registrar(first.golden, outline=first.outline), list[str]()
    boards[0], depths = first.golden, [0.0]
    for index, path in enumerate(paths[1:], start=1):
        image = read_image(path)
        if is_grey(image) and not is_grey(first.golden) and not is_blank(image):
            raise BadInput(
                f"{path}: it is grey but the first image is in colour; teach from one kind"
            )
        try:
            image_from_board = locate_board(image, first, registrar)
            scope = first.scope()
            if Box.of(image) == first.board:
                depths.append(_depth_out_of_frame(first, image_from_board))
                scope = replace(scope, framed=_framed(first.outline, depths[-1] + FRAMING_PX))
            _align(image, image_from_board, first, scope, registrar.error_px, boards[index])
            _check_alike_within(boards[index], first)
        except NotInspectable as error:
            refusals.append(f"{path}: {error}")
            # Fifty failures take long, and a few in a row tell as much.
            if len(refusals) == index == 4:
                raise Unmatched(refusals[0]) from None
        on_step()
    if refusals:
        raise (Unmatched if len(refusals) >= max(2, len(paths) / 4) else BadInput)(refusals[0])
    # The next picture may lie a little further out than any so far.
    return _framed(first.outline, 1.5 * max(depths)) if max(depths) > FRAMING_PX / 2 else None


def _depth_out_of_frame(first: Recipe, image_from_board: Transform) -> float:
    """A whole frame in which the board has moved a little is not a cut-off picture."""
    points, extent = apply(image_from_board, first.outline), Box.around(first.outline)
    depth = max(0, -points.min(), (points - first.board.size).max())
    if depth > MAX_OUT_OF_FRAME[extent == first.board] * min(extent.size):
        raise NotInspectable("the picture shows only part of what the first one does")
    return float(depth)


def _check_alike_within(aligned: Array, first: Recipe) -> None:
    """An outline alone registers another product of the same shape, or the board's other side."""
    extent = Box.around(first.outline).intersection(first.board)
    seen, wanted = (detail(shrunk(p[extent.slices], 200)[0]) for p in (aligned, first.golden))
    inside = cv2.resize(first.scope().on_board(extent).astype(np.uint8), Box.of(seen).size)
    inside = cv2.erode(inside, np.ones((25, 25), np.uint8), borderValue=0) > 0
    if (
        inside.any()
        and wanted[inside].std() > 2 * BLANK_LEVELS
        and likeness(seen[inside], wanted[inside]) < 0.3
    ):
        raise NotInspectable("the picture does not show the taught board, though it has its shape")


def _framed(outline: Array, depth_px: float) -> Array:
    inner = Box.around(outline).grown(-round(1.2 * depth_px) - FRAMING_PX)
    _, shared = cv2.intersectConvexConvex(outline.astype("f4"), inner.corners.astype("f4"))
    return shared.reshape(-1, 2).round().astype(int)


def _align(
    image: Array,
    image_from_board: Transform,
    first: Recipe,
    scope: Scope,
    search_px: int,
    out: Array,
) -> None:
    image = without_colour(image) if is_grey(first.golden) else image
    for core in first.board.tiles(TILE_PX):
        out[core.slices] = first.golden[core.slices]
        if scope.judged(core).any():
            view = take_view(
                image,
                image_from_board,
                core,
                golden=first.golden,
                scope=scope,
                search_px=search_px,
                copper=first.copper if first.parts else None,
                lenient=True,
            )
            out[core.slices] = view.seen[core.within(view.region).slices]
