"""Inspects whole pictures, without the graph."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from aoi_core.geometry import Array, Box, Transform
from aoi_core.images import is_grey, without_colour
from aoi_core.results import Result
from aoi_core.threads import in_threads
from aoi_inference.siamese.model import PairModel
from aoi_inspection.appearance.judging import inspect_loose
from aoi_inspection.board.marks import locate_board
from aoi_inspection.board.quality import check_in_colour, no_colour
from aoi_inspection.board.window import TILE_PX
from aoi_inspection.inspection import Inspection, check_skipped
from aoi_recipe.panel import is_marked_bad
from aoi_recipe.recipe import Recipe
from aoi_stitching.registration import Registrar, check_not_blank, is_backwards, linearised

AS_IT_LIES_PX, NEAR_PX = 3, 12
WINDOW_PX = 2048
"""A tile grows by the parts that reach into it, which would double a small one."""


class PictureInspector:
    def __init__(self, recipe: Recipe, model: PairModel, *, max_turn_deg: float = 180) -> None:
        self._recipe, self._model = recipe, model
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
        recipe, notes = self._recipe, list[str]()
        check_skipped(recipe, skipped)
        if is_grey(recipe.golden):
            image = without_colour(image)
        elif is_grey(image):
            check_not_blank(image)
            raise no_colour()
        if recipe.is_loose:
            return inspect_loose(board, image, recipe)
        image_from_board, search_px = np.eye(3), AS_IT_LIES_PX
        if near is not None:
            image_from_board, search_px = near, NEAR_PX
        elif not as_it_lies:
            image_from_board = locate_board(image, self._recipe, self._registrar)
            search_px = self._registrar.error_px
        extent = Box.around(recipe.outline)
        check_in_colour(image, image_from_board, recipe.golden, extent)
        if is_backwards(linearised(image_from_board, extent.centre)):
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
        tile_px = WINDOW_PX if recipe.parts else TILE_PX
        for sight in in_threads(look, recipe.board.tiles(tile_px)):
            inspection.take(sight)
        result = inspection.result(board)
        return replace(result, notes=(*notes, *result.notes))
