from dataclasses import replace

import numpy as np
import pytest

from aoi_cell.finding import plan_board
from aoi_core.errors import BadInput, NotInspectable
from aoi_core.geometry import apply
from tests.support.bench import Bench


@pytest.fixture
def bench(recipe):
    return Bench(recipe, seed=3, frame_px=(800, 640)).calibrate()


def plan(bench, recipe=None):
    return plan_board(recipe or bench.recipe, bench.calibration, bench.config, bench.pictures)


def worst_miss_px(bench, image):
    """How far the windows show their cores from where the plan expects them."""
    table_from_board = bench.world.lay_board(image, image_from_board=np.eye(3))
    misses = []
    for window in plan(bench):
        camera_px = np.array(window.stage_mm) * (40, -40)
        true = bench.world.optics.image_from_table(camera_px) @ table_from_board
        corners = window.core.corners
        misses.append(np.abs(apply(true, corners) - apply(window.image_from_board, corners)).max())
    return max(misses)


def test_windows_follow_the_board_however_it_lies(bench, good_board):
    assert max(worst_miss_px(bench, good_board.image) for _ in range(3)) < 8


def test_a_spare_anchor_stands_in_for_a_covered_one(bench, recipe, good_board):
    image = good_board.image.copy()
    image[recipe.anchors[0].slices] = 30
    assert worst_miss_px(bench, image) < 8


def test_an_empty_stage_and_a_backwards_board_are_not_scanned(bench, good_board):
    with pytest.raises(NotInspectable, match="no board found"):
        plan(bench)
    bench.world.lay_board(good_board.image[::-1, ::-1].copy(), image_from_board=np.eye(3))
    with pytest.raises(NotInspectable, match="no board found"):
        plan(bench)


def test_a_recipe_of_another_scale_is_refused(bench, recipe):
    with pytest.raises(BadInput, match="40 µm a pixel"):
        plan(bench, replace(recipe, um_per_px=40))
