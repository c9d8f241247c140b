"""Finds how a board lies on the stage, and plans its scan."""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np

from aoi_cell.config import CellConfig
from aoi_core.errors import BadInput, NotInspectable
from aoi_core.geometry import Array, Transform, apply
from aoi_core.scan import Calibration, Window
from aoi_recipe.recipe import Recipe
from aoi_stage.planning import nominal_pose, plan_scan, window_on
from aoi_stitching.anchors import find_anchor, fit_pose

Shoot = Callable[[Sequence[Window]], Sequence[Array]]
MAX_ZOOM = 1.25


def plan_board(
    recipe: Recipe, calibration: Calibration, config: CellConfig, shoot: Shoot
) -> list[Window]:
    mm_per_px = recipe.um_per_px / 1000 if recipe.um_per_px else calibration.mm_per_px
    if not 1 / MAX_ZOOM <= mm_per_px / calibration.mm_per_px <= MAX_ZOOM:
        raise BadInput(
            f"the recipe has {mm_per_px * 1000:g} µm a pixel but the camera "
            f"{calibration.mm_per_px * 1000:.1f}; teach it from pictures at the camera's scale"
        )
    nominal = nominal_pose(calibration, origin_mm=config.board_origin_mm, mm_per_px=mm_per_px)
    pose = _find_board(recipe, calibration, nominal, shoot)
    return plan_scan(recipe.board, pose, calibration, mm_per_px=mm_per_px, overlap=config.overlap)


def _find_board(
    recipe: Recipe, calibration: Calibration, nominal: Transform, shoot: Shoot
) -> Transform:
    """Two anchors suffice. The others are spares, since a defect may lie on one."""
    if len(recipe.anchors) < 2:
        raise NotInspectable(
            "the recipe has no two unmistakable patches to find the board by; "
            "teach it from pictures that include the board's edges or marks"
        )
    problem = NotInspectable(
        "no board found: its anchors are not where they were taught; "
        "check that it is there, the right way round, and the right product"
    )
    sightings: list[tuple[Array, Array]] = []
    stage_from_image = np.linalg.inv(calibration.image_from_stage)
    for anchors in filter(None, (recipe.anchors[:2], recipe.anchors[2:])):
        windows = [window_on(anchor, nominal, calibration) for anchor in anchors]
        for window, image in zip(windows, shoot(windows), strict=True):
            pixel = find_anchor(image, window.image_from_board, recipe.golden, window.core)
            if pixel is not None:
                off_axis_mm = apply(stage_from_image, pixel - calibration.frame.centre)
                sightings.append((np.array(window.core.centre), off_axis_mm + window.stage_mm))
        pairs = combinations(sightings, 2)
        for a, b in sorted(pairs, key=lambda pair: -np.linalg.norm(pair[0][0] - pair[1][0]).item()):
            try:
                return fit_pose(nominal, (a[0], b[0]), (a[1], b[1]))
            except NotInspectable as error:
                problem = error
    raise problem
