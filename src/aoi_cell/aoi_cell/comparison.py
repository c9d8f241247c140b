"""Compares two pictures, with no recipe."""

from dataclasses import replace

import numpy as np

from aoi_cell.evidence import PairModel
from aoi_cell.inspection import SMALLEST_BOARD_PX, PictureInspector
from aoi_core.geometry import Array, Box, apply
from aoi_core.results import Result
from aoi_recipe.recipe import Recipe
from aoi_recipe.teaching import recipe_of
from aoi_recipe.view import CutOff
from aoi_stitching.registration import Registrar

MIN_SHARED = 0.7


def compare_pair(board: str, golden: Recipe, image: Array, model: PairModel) -> Result:
    """Two crops are seldom framed alike. What they share can fail the pair, but never pass it."""
    # Turning the crop of a reversed part back would hide the defect.
    turn_deg = 20 if golden.board.area < SMALLEST_BOARD_PX else 180
    try:
        return PictureInspector(golden, model, max_turn_deg=turn_deg).inspect(board, image)
    except CutOff:
        shared = _shared(golden, image)
        if shared.area < MIN_SHARED * golden.board.area:
            raise
        part = recipe_of(np.ascontiguousarray(golden.golden[shared.slices]))
        result = PictureInspector(part, model, max_turn_deg=turn_deg).inspect(board, image)
        if not result.defects:
            raise
    defects = [replace(defect, box=defect.box.moved(*shared[:2])) for defect in result.defects]
    return replace(result, defects=tuple(defects))


def _shared(golden: Recipe, image: Array) -> Box:
    board_from_image = np.linalg.inv(Registrar(golden.golden).locate(image))
    inner_corners = np.sort(apply(board_from_image, Box.of(image).corners), axis=0)[1:3]
    return Box.around(inner_corners).intersection(golden.board)
