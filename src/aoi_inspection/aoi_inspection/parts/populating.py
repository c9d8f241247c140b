"""Puts the parts of the CAD data on a recipe's board, and on each sub-board of a panel."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from aoi_core.errors import BadInput
from aoi_core.geometry import Box, Transform, angle_of, apply
from aoi_recipe.cad.files import Cad
from aoi_recipe.cad.layout import lay_out
from aoi_recipe.part import Part
from aoi_recipe.parts.known import KnownPart
from aoi_recipe.recipe import Recipe

MAX_PARKED_SHARE = 0.05
"""Designers park a few spare parts beside the board. More mean that the picture is cut off."""


def with_cad(
    recipe: Recipe,
    cad: Cad,
    repeats: Sequence[Transform],
    *,
    keep_outline: bool,
    say: Callable[[str], object],
) -> Recipe:
    """Its parts are placed, but not yet learned."""
    layout = lay_out(cad, recipe.golden, outline=recipe.outline, um_per_px=recipe.um_per_px)
    um_per_px, outline = recipe.um_per_px or layout.um_per_px, recipe.outline
    say(f"The CAD data fits the {layout.side} side, at {um_per_px:.2f} µm a pixel.")
    if layout.unseen:
        some = f"{len(layout.unseen)} part(s), such as {layout.unseen[0]}, lie outside the picture"
        if len(layout.unseen) > MAX_PARKED_SHARE * len(layout.parts):
            raise BadInput(f"{some}; show the whole board, or leave them out of the placement file")
        say(f"{some}, and will not be inspected.")
    if layout.outline is not None and not keep_outline and not repeats:
        drawn, seen = (
            cv2.contourArea(cv2.convexHull(p.astype("f4"))) for p in (layout.outline, outline)
        )
        # Something much larger is a panel, of which the Gerbers have one board.
        outline = layout.outline if drawn > 0.6 * seen else outline
    parts = _on_each_sub_board(layout.parts, [each.box for each in recipe.sub_boards], repeats)
    unlearned = tuple(KnownPart(part, 0, 0, ()) for part in parts)
    return replace(recipe, um_per_px=um_per_px, outline=outline, parts=unlearned)


def _on_each_sub_board(
    parts: Sequence[Part], boxes: Sequence[Box], repeats: Sequence[Transform]
) -> Sequence[Part]:
    """Unless the placement file is already the panel's. `R5#2` is R5 of sub-board 2."""
    shares = [np.mean([box.overlaps(Box.around([p.centre])) for p in parts]) for box in boxes]
    if max(shares, default=0) < 0.9:
        return parts
    moves = [repeat @ np.linalg.inv(repeats[int(np.argmax(shares))]) for repeat in repeats]
    return [
        part.model_copy(
            update={
                "name": f"{part.name}#{number}" if number > 1 else part.name,
                "centre": tuple(apply(move, part.centre).tolist()),
                "angle_deg": (part.angle_deg + angle_of(move)) % 360,
            }
        )
        for number, move in enumerate(moves, start=1)
        for part in parts
    ]
