"""Builds the nearest good board only where the golden image does not explain the picture."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_core.images import levels_of, overlaid
from aoi_inspection.surface.bare_sites import LEAST_BOARDS, SITE_CELLS, bare_share
from aoi_inspection.surface.reference import (
    FLOW_SHRINK,
    Comparison,
    cells_of,
    compare_with_nearest,
    play_in,
)
from aoi_inspection.surface.scoring import screen
from aoi_recipe.recipe import Recipe

MOST_SPREAD = 10
"""However much the good boards differ, the screen forgives no more than twice so many levels."""
_GRID_PX, _CONTEXT_PX, _OVERHEAD_PX = 16, 24, 80**2


@dataclass(frozen=True)
class Field:
    """A window's pictures, which cover `region` with pixels `shrink` times the recipe's."""

    region: Box
    golden: Array
    found: Array
    judged: Array
    accepted: Sequence[Array]
    shrink: int = 1

    def reduced(self) -> "Field":
        golden, found, *accepted = map(cells_of, (self.golden, self.found, *self.accepted))
        judged = cells_of(levels_of(self.judged)) > 127
        return Field(self.region, golden, found, judged, accepted, FLOW_SHRINK)

    def on_board(self, box: Box) -> Box:
        return Box(*(self.shrink * edge for edge in box)).moved(*self.region[:2])

    def cut(self, picture: Array, box: Box) -> Array:
        """This box of the field, from a picture of the whole board."""
        piece = picture[self.on_board(box).slices]
        return piece if self.shrink == 1 else cells_of(piece)

    def play_px(self, recipe: Recipe, box: Box) -> Array:
        return play_in(recipe.play_px, self.on_board(box), self.shrink)


def compare_where_needed(field: Field, wanted: Array, recipe: Recipe) -> tuple[Comparison, Array]:
    """The comparison, and the part of `wanted` that is still in doubt."""
    found = overlaid(field.golden, field.found, field.judged)
    spread = field.cut(recipe.spread, Box.of(found))
    suspect = screen(field.golden, found, cv2.min(spread, (MOST_SPREAD,) * 3)) & wanted
    whole = Comparison(field.golden.copy(), found.copy(), np.zeros_like(found))
    built, lacks_boards = np.zeros_like(wanted), len(recipe.taught_from) > 1 and not recipe.boards
    for box, around in _pieces(suspect, field, recipe):
        where = around.slices
        golden, seen, variation = compare_with_nearest(
            found[where],
            [field.cut(board, around) for board in recipe.boards or [recipe.golden]],
            field.play_px(recipe, around),
            spread=spread[where] if lacks_boards else None,
            accepted=[each[where] for each in field.accepted],
        )
        # Another piece's own pixels are better than this one's context.
        free = ~built[where]
        free[box.within(around).slices] = built[box.slices] = True
        parts = golden, overlaid(golden, seen, field.judged[where]), variation
        for picture, part in zip(whole, parts, strict=True):
            cv2.copyTo(part, free.view(np.uint8), picture[where])
    return whole, built & wanted


def compare_reduced(field: Field, recipe: Recipe, wanted: Array) -> tuple[Comparison, Array]:
    """At a quarter of the size: the comparison, and how bare the parts' sites are."""
    small, share = field.reduced(), np.zeros(wanted.shape, np.float32)
    comparison, doubted = compare_where_needed(small, wanted, recipe)
    if recipe.mask_colour is not None and len(recipe.taught_from) >= LEAST_BOARDS and doubted.any():
        x, y, width, height = cv2.boundingRect(doubted.view(np.uint8))
        box = Box(x, y, x + width, y + height).grown(SITE_CELLS).intersection(Box.of(share))
        goods = [small.cut(board, box) for board in recipe.boards]
        found = overlaid(goods[0], small.found[box.slices], small.judged[box.slices])
        share[box.slices] = bare_share(found, goods, recipe.mask_colour)
    return comparison, share


def _pieces(suspect: Array, field: Field, recipe: Recipe) -> list[tuple[Box, Box]]:
    """Boxes round the suspect pixels, each with its context. Many small ones cost more than all."""
    whole, step = Box.of(suspect), _GRID_PX
    cells = cv2.dilate(suspect.view(np.uint8), np.ones((step, step), np.uint8), anchor=(0, 0))
    near = cv2.dilate(cells[::step, ::step], np.ones((3, 3), np.uint8))
    pieces = []
    for x, y, width, height in (step * cv2.connectedComponentsWithStats(near)[2][1:, :4]).tolist():
        box = Box(x, y, x + width, y + height).intersection(whole)
        context_px = max(_CONTEXT_PX, 8 * round(float(field.play_px(recipe, box).max()) / 8))
        pieces.append((box, box.grown(context_px).intersection(whole)))
    if sum(around.area + _OVERHEAD_PX for _, around in pieces) > 0.8 * whole.area:
        return [(whole, whole)]
    return pieces
