"""Inspects an object by a loose recipe."""

from dataclasses import replace

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, apply
from aoi_core.images import resampled
from aoi_core.results import Defect, Reason, Result
from aoi_inspection.appearance.centring import centred
from aoi_inspection.board.quality import check_in_colour
from aoi_inspection.defects import find_spots, score_of, strongest_first, with_crops
from aoi_recipe.recipe import Recipe

HALO_PX = 49


def inspect_loose(board: str, image: Array, recipe: Recipe) -> Result:
    appearance = recipe.appearance
    assert appearance, "a loose recipe has nothing else"
    frame, small_from_board = Box.of(appearance.golden), appearance.small_from_board
    small, judged = centred(image, recipe.board, recipe.outline, frame, small_from_board)
    check_in_colour(small, np.eye(3), appearance.golden, frame)
    whole = replace(recipe.scope(), outline=recipe.board.grown(max(recipe.board.size)).corners)
    evidence = appearance.evidence(small) * (judged & whole.moved(small_from_board).on_board(frame))
    board_from_small = np.linalg.inv(small_from_board)

    def on_board(box: Box) -> Box:
        return Box.around(np.maximum(apply(board_from_small, box.corners), 0))

    if isinstance(levels := recipe.sensitivity.over(recipe.board, []), np.ndarray):
        levels = resampled(levels, board_from_small, frame, cv2.INTER_NEAREST)
    evidence = evidence * levels
    # Features reach far, so a strong defect would swallow its neighbours in a halo.
    crest = cv2.dilate(evidence, np.ones((HALO_PX, HALO_PX), np.uint8))
    spots, mask = find_spots(evidence * (evidence >= 0.55 * crest))
    calls = [
        Defect(s.box, score_of(s.peak), why=(Reason("appearance", s.peak, 1, "times the limit"),))
        for s in spots
    ]
    defects = [
        replace(
            call,
            box=on_board(call.box),
            heat_map=call.heat_map and replace(call.heat_map, box=on_board(call.heat_map.box)),
        )
        for call in with_crops(calls, frame, appearance.golden, small, mask, evidence)
    ]
    return Result(board, score_of(float(evidence.max())), tuple(strongest_first(defects)))
