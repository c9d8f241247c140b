"""Compares two pictures, with no recipe."""

import math
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np

from aoi_core.correlation import detail
from aoi_core.errors import NotInspectable
from aoi_core.geometry import Array, Box, apply
from aoi_core.images import grey
from aoi_core.results import Result
from aoi_inference.siamese.model import PairModel
from aoi_inspection.board.photometry import fit_light, undo_light
from aoi_inspection.board.window import CutOff
from aoi_inspection.inspection import SMALLEST_BOARD_PX
from aoi_inspection.pictures import PictureInspector
from aoi_inspection.teaching.first_picture import recipe_of
from aoi_recipe.recipe import Recipe
from aoi_stitching.alignment import refine
from aoi_stitching.registration import Registrar, is_blank

MIN_SHARED = 0.7


def compare_pair(board: str, golden: Recipe, image: Array, model: PairModel) -> Result:
    """Two crops are seldom framed alike. What they share can fail the pair, but never pass it."""
    turn_deg = _max_turn_deg(golden.board)
    if _agree_as_they_lie(golden.golden, image):
        # Plain or striped pictures have too little in them to be registered by.
        with suppress(NotInspectable):
            result = PictureInspector(golden, model).inspect(board, image, as_it_lies=True)
            if result.defects or not (is_blank(golden.golden) or is_blank(image)):
                return result
    if is_blank(golden.golden):
        raise NotInspectable("the golden picture is blank; check the lights and the exposure")
    try:
        return PictureInspector(golden, model, max_turn_deg=turn_deg).inspect(board, image)
    except CutOff:
        shared = shared_part(golden, image)
        if shared.area < MIN_SHARED * golden.board.area:
            raise
        part = recipe_of(np.ascontiguousarray(golden.golden[shared.slices]))
        result = PictureInspector(part, model, max_turn_deg=turn_deg).inspect(board, image)
        if not result.defects:
            raise
    defects = [replace(defect, box=defect.box.moved(*shared[:2])) for defect in result.defects]
    return replace(result, defects=tuple(defects))


def golden_onto(golden: Array, found: Array) -> Array:
    """`golden` in the pixels and the light of `found`, which fills in what it does not show."""
    if golden.shape == found.shape:
        shift, response = cv2.phaseCorrelate(detail(golden), detail(found))
        gains = (np.array(cv2.mean(golden)) + 3) / (np.array(cv2.mean(found)) + 3)
        lies_alike = response > 0.05 and math.hypot(*shift) < 2
        if (lies_alike and np.abs(np.log(gains)).max() < 0.2) or _agree_as_they_lie(golden, found):
            return golden
    whole, registrar = Box.of(found), Registrar(found, max_turn_deg=_max_turn_deg(Box.of(found)))
    alignment = refine(golden, registrar.locate(golden), found, whole, search_px=registrar.error_px)
    moved, seen = alignment.resampled(golden, whole), alignment.seen(golden, whole)
    moved = undo_light(moved, found, *fit_light(moved, found, seen))
    return np.where(seen[..., None], moved, found)


def _agree_as_they_lie(golden: Array, image: Array) -> bool:
    if golden.shape != image.shape:
        return False
    difference = cv2.blur(grey(cv2.absdiff(golden, image)), (9, 9))
    return bool(
        (difference > 0.4 * max(np.ptp(grey(image)), 40)).mean() < 0.03
        and np.median(difference) < 6
    )


def _max_turn_deg(golden: Box) -> float:
    """Turning the crop of a reversed part back would hide the defect."""
    return 20 if golden.area < SMALLEST_BOARD_PX else 180


def shared_part(golden: Recipe, image: Array) -> Box:
    board_from_image = np.linalg.inv(Registrar(golden.golden).locate(image))
    inner_corners = np.sort(apply(board_from_image, Box.of(image).corners), axis=0)[1:3]
    return Box.around(inner_corners).intersection(golden.board)
