"""Brings pictures of good boards into the pixels and the light of the first."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from aoi_core.correlation import BLANK_LEVELS, detail, likeness
from aoi_core.errors import BadInput, NotInspectable
from aoi_core.geometry import Array, Box, Transform, apply
from aoi_core.images import is_grey, read_image, shrunk, without_colour
from aoi_core.threads import in_threads
from aoi_inspection.board.marks import locate_board
from aoi_inspection.board.outline import find_outline
from aoi_inspection.board.window import FRAMING_PX, TILE_PX, align_window
from aoi_recipe.inspection_mask import InspectionMask
from aoi_recipe.recipe import Recipe
from aoi_stitching.registration import Registrar, is_blank

MAX_OUT_OF_FRAME = (0.04, 0.15)
"""As a share of the shorter side: of a board, and of a picture in which none was told apart."""


class Unmatched(BadInput):
    """Hardly any two of the pictures match in detail."""


def gather(
    paths: Sequence[Path], first: Recipe, boards: Array, on_step: Callable[[], object]
) -> Array | None:
    """Fill `boards`. Returns the part that every picture must show, if that is not the board."""
    registrar, refused = Registrar(first.golden, outline=first.outline), dict[Path, str]()
    boards[0], depths = first.golden, np.zeros(2)
    for index, path in enumerate(paths[1:], start=1):
        image = read_image(path)
        if is_grey(image) and not is_grey(first.golden) and not is_blank(image):
            raise BadInput(
                f"{path}: it is grey but the first image is in colour; teach from one kind"
            )
        try:
            depths = np.maximum(depths, _bring_in(image, first, registrar, boards[index]))
        except NotInspectable as error:
            refused[path] = f"{path}: {error}"
        on_step()
        # Fifty failures take long, and a few tell as much.
        if len(refused) >= 6:
            break
    if refused:
        is_loose = len(refused) >= max(3, 0.4 * index) and not _are_one_product(list(refused))
        raise (Unmatched if is_loose else BadInput)(next(iter(refused.values())))
    # The next picture may lie a little further out than any so far.
    return _framed(first.outline, 1.5 * depths) if depths.max() > FRAMING_PX / 2 else None


def _bring_in(image: Array, first: Recipe, registrar: Registrar, out: Array) -> Array:
    """Returns how far, along x and y, the board is out of a whole frame in which it has moved."""
    image_from_board, scope, depths = (
        locate_board(image, first, registrar),
        first.scope(),
        np.zeros(2),
    )
    if Box.of(image) == first.board:
        points, extent = apply(image_from_board, first.outline), Box.around(first.outline)
        depths = np.maximum(np.maximum(-points, points - first.board.size).max(axis=0), 0)
        if depths.max() > MAX_OUT_OF_FRAME[extent == first.board] * min(extent.size):
            raise NotInspectable("the picture shows only part of what the first one does")
        scope = replace(
            scope, framed=_framed(first.outline, np.full(2, 1.2 * depths.max() + FRAMING_PX))
        )
    _align(image, image_from_board, first, scope, registrar.error_px, out)
    _check_alike_within(out, first)
    return depths


def _are_one_product(paths: Sequence[Path]) -> bool:
    """Whether most of these match each other, as when the first picture is the wrong one."""
    matches = 0
    # Neighbours may be one specimen, shot twice.
    for one, other in zip(paths, [*paths[2:], *paths[:2]], strict=True):
        golden = read_image(one)
        first = Recipe(golden, np.zeros_like(golden), find_outline(golden))
        with suppress(NotInspectable):
            registrar = Registrar(golden, outline=first.outline)
            _bring_in(read_image(other), first, registrar, np.empty_like(golden))
            matches += 1
    return 2 * matches > len(paths)


def _check_alike_within(aligned: Array, first: Recipe) -> None:
    """An outline alone registers another product of the same shape, or the board's other side."""
    extent = Box.around(first.outline).intersection(first.board)
    seen, wanted = (detail(shrunk(p[extent.slices], 200)[0]) for p in (aligned, first.golden))
    on_board = cv2.resize(first.scope().on_board(extent).astype(np.uint8), Box.of(seen).size)
    inside = cv2.erode(on_board, np.ones((25, 25), np.uint8), borderValue=0) > 0
    if (
        inside.any()
        and wanted[inside].std() > 2 * BLANK_LEVELS
        and likeness(seen[inside], wanted[inside]) < 0.3
    ):
        raise NotInspectable("the picture does not show the taught board, though it has its shape")


def _framed(outline: Array, depths_px: Array) -> Array:
    x, y = (round(depth) + FRAMING_PX for depth in depths_px)
    inner = Box(*np.add(Box.around(outline), (x, y, -x, -y)))
    _, shared = cv2.intersectConvexConvex(outline.astype("f4"), inner.corners.astype("f4"))
    return shared.reshape(-1, 2).round().astype(int)


def _align(
    image: Array,
    image_from_board: Transform,
    first: Recipe,
    scope: InspectionMask,
    search_px: int,
    out: Array,
) -> None:
    image = without_colour(image) if is_grey(first.golden) else image

    def align(core: Box) -> None:
        out[core.slices] = first.golden[core.slices]
        if scope.judged(core).any():
            view = align_window(
                image,
                image_from_board,
                core,
                recipe=first,
                scope=scope,
                search_px=search_px,
                by_copper=True,
                lenient=True,
            )
            out[core.slices] = view.seen[core.within(view.region).slices]

    list(in_threads(align, first.board.tiles(TILE_PX)))
