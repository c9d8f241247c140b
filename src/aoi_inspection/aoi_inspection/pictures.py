"""Inspects whole pictures, without the graph."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from aoi_core.errors import NotInspectable
from aoi_core.geometry import Array, Box, Transform
from aoi_core.images import is_grey, without_colour
from aoi_core.results import Result
from aoi_core.threads import in_threads
from aoi_inference.siamese.model import PairModel
from aoi_inspection import postprocess
from aoi_inspection.appearance.centring import centred
from aoi_inspection.board.marks import locate_board
from aoi_inspection.board.window import TILE_PX
from aoi_inspection.defects import score_of, strongest_first
from aoi_inspection.inspection import Inspection, check_skipped
from aoi_recipe.panel import is_marked_bad
from aoi_recipe.recipe import Recipe
from aoi_stitching.registration import Registrar, check_not_blank, is_backwards

AS_IT_LIES_PX, NEAR_PX = 3, 12
WINDOW_PX = 2048
"""A tile grows by the parts that reach into it, which would double a small one."""


class PictureInspector:
    def __init__(self, recipe: Recipe, model: PairModel, *, max_turn_deg: float = 180) -> None:
        self._recipe, self._model = recipe, model
        # Only a whole frame may miss what the taught frames did.
        self._unframed = recipe if recipe.framed is None else replace(recipe, framed=None)
        self._finder = recipe.classes.finder() if recipe.classes else None
        self._registrar = Registrar(
            recipe.golden, outline=recipe.outline, max_turn_deg=max_turn_deg
        )

    def inspect(
        self,
        board: str,
        image: Array,
        *,
        skipped: Collection[int] = (),
        as_it_lies: bool = False,
        near: Transform | None = None,
    ) -> Result:
        """`near` is an `image_from_board` that is known to a few pixels."""
        recipe = self._recipe if Box.of(image) == self._recipe.board else self._unframed
        notes = list[str]()
        check_skipped(recipe, skipped)
        if is_grey(recipe.golden):
            image = without_colour(image)
        elif is_grey(image):
            if recipe.appearance or recipe.parts or recipe.matter:
                check_not_blank(image)
                raise NotInspectable("the picture is grey, and this recipe needs its colours")
            recipe = replace(recipe, golden=without_colour(recipe.golden))
            notes.append("the picture is grey, so its colours were not inspected")
        if recipe.is_loose:
            return _inspect_loose(board, image, recipe)
        image_from_board, search_px = np.eye(3), AS_IT_LIES_PX
        if near is not None:
            image_from_board, search_px = near, NEAR_PX
        elif not as_it_lies:
            image_from_board = locate_board(image, self._recipe, self._registrar)
            search_px = self._registrar.error_px
        if is_backwards(image_from_board):
            notes.append("the board lies backwards in the picture, and was turned to fit")
        marked = {
            number
            for number, each in enumerate(recipe.sub_boards, start=1)
            if each.bad_mark
            and is_marked_bad(each.bad_mark, recipe.golden, image, image_from_board)
        }
        inspection = Inspection(
            recipe, self._model, skipped={*skipped, *marked}, finder=self._finder
        )
        look = partial(inspection.look, image, image_from_board, search_px=search_px)
        tile_px = WINDOW_PX if recipe.parts and not recipe.appearance else TILE_PX
        for sight in in_threads(look, recipe.board.tiles(tile_px)):
            inspection.take(sight)
        result = inspection.result(board)
        return replace(result, notes=(*notes, *result.notes))


def _inspect_loose(board: str, image: Array, recipe: Recipe) -> Result:
    appearance = recipe.appearance
    assert appearance, "a loose recipe has nothing else"
    frame = Box.of(appearance.golden)
    small, judged = centred(image, recipe.board, recipe.outline, frame, appearance.small_from_board)
    whole = replace(recipe.scope(), outline=recipe.board.grown(max(recipe.board.size)).corners)
    defects, peak = postprocess.by_appearance(
        appearance, small, judged & postprocess.judged_when_small(whole, recipe)
    )
    return Result(board, score_of(peak), tuple(strongest_first(defects)))
