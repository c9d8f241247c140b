"""Finds how a board lies on the stage, and plans its scan."""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np

from aoi_cell.config import CellConfig
from aoi_core.calibration import Calibration
from aoi_core.errors import BadInput, NotInspectable
from aoi_core.geometry import Array, Box, Transform
from aoi_core.scan import Window
from aoi_inspection.board.marks import displacement, surroundings
from aoi_recipe.panel import is_marked_bad
from aoi_recipe.recipe import Recipe
from aoi_stage.planning import nominal_pose, plan_scan, pose_of, window_on
from aoi_stitching.anchors import backwards_lead, find_anchor, fit_anchors

Shoot = Callable[[Sequence[Window]], Sequence[Array]]
Look = Callable[[Sequence[Box]], list[tuple[Array, Transform]]]
"""Shoots these places of a board in its nominal pose: each picture, with its `image_from_board`."""
MAX_ZOOM = 1.25
BACKWARDS_LEAD = 0.15


def plan_board(
    recipe: Recipe, calibration: Calibration, config: CellConfig, shoot: Shoot
) -> list[Window]:
    if recipe.is_loose:
        raise BadInput("the recipe's specimens differ too much to be scanned; use `aoi inspect`")
    mm_per_px = recipe.um_per_px / 1000 if recipe.um_per_px else calibration.mm_per_px
    if not 1 / MAX_ZOOM <= mm_per_px / calibration.mm_per_px <= MAX_ZOOM:
        raise BadInput(
            f"the recipe has {mm_per_px * 1000:g} µm a pixel but the camera "
            f"{calibration.mm_per_px * 1000:.1f}; teach it from pictures at the camera's scale"
        )
    nominal = nominal_pose(calibration, origin_mm=config.board_origin_mm, mm_per_px=mm_per_px)
    leads: list[float] = []

    def look(places: Sequence[Box]) -> list[tuple[Array, Transform]]:
        windows = [window_on(place, nominal, calibration) for place in places]
        pictures = [
            (image, w.image_from_board) for w, image in zip(windows, shoot(windows), strict=True)
        ]
        # Marks are often symmetrical, so only what is round them shows which way the board lies.
        for place, picture in zip(places, pictures, strict=True):
            leads.append(backwards_lead(*picture, recipe.golden, recipe.outline, place))
        if max(leads) > BACKWARDS_LEAD > -min(leads):
            raise NotInspectable("the board is loaded backwards; turn it through 180°")
        return pictures

    if recipe.marks:
        pictures = look([surroundings(mark, recipe.board) for mark in recipe.marks])
        pose = nominal @ displacement(recipe.marks, recipe.golden, pictures)
    else:
        pose = nominal @ _displacement_by_anchors(recipe, look)
    return plan_scan(recipe.board, pose, calibration, mm_per_px=mm_per_px, overlap=config.overlap)


def marked_bad(
    recipe: Recipe, any_window: Window, calibration: Calibration, shoot: Shoot
) -> set[int]:
    """The sub-boards whose bad marks are inked. `any_window` tells how the board lies."""
    marks = {n: each.bad_mark for n, each in enumerate(recipe.sub_boards, start=1) if each.bad_mark}
    if not marks:
        return set()
    windows = [
        window_on(mark, pose_of(any_window, calibration), calibration) for mark in marks.values()
    ]
    return {
        number
        for number, window, image in zip(marks, windows, shoot(windows), strict=True)
        if is_marked_bad(window.core, recipe.golden, image, window.image_from_board)
    }


def _displacement_by_anchors(recipe: Recipe, look: Look) -> Transform:
    """Two anchors suffice. The others are spares, since a defect may lie on one."""
    if len(recipe.anchors) < 2:
        raise NotInspectable(
            "the recipe has no two unmistakable patches to find the board by; "
            "teach it with --mark, or from pictures that include the board's edges"
        )
    problem = NotInspectable(
        "no board found: its anchors are not where they were taught; "
        "check that it is there, at its stop, and the right product"
    )
    sightings: list[tuple[Array, Array]] = []
    for anchors in filter(None, (recipe.anchors[:2], recipe.anchors[2:])):
        for anchor, picture in zip(anchors, look(anchors), strict=True):
            if (seen := find_anchor(*picture, recipe.golden, anchor)) is not None:
                sightings.append((np.array(anchor.centre), seen))
        pairs = combinations(sightings, 2)
        for a, b in sorted(pairs, key=lambda pair: -np.linalg.norm(pair[0][0] - pair[1][0]).item()):
            try:
                return fit_anchors(np.array([a[0], b[0]]), np.array([a[1], b[1]]))
            except NotInspectable as error:
                problem = error
    raise problem
