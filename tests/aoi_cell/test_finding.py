from copy import deepcopy
from dataclasses import replace

import cv2
import numpy as np
import pytest

from aoi_cell.finding import plan_board
from aoi_core.errors import BadInput, NotInspectable
from aoi_core.geometry import apply, translation
from aoi_inspection.board.marks import teach_marks
from tests.support.bench import Bench


@pytest.fixture(scope="module")
def calibrated(recipe):
    return Bench(recipe, seed=3, frame_px=(800, 640)).calibrate()


@pytest.fixture
def bench(calibrated):
    return deepcopy(calibrated)


@pytest.fixture(scope="module")
def marked(recipe):
    marks = teach_marks(recipe.golden, [("disc", 70, 70), ("disc", 1210, 970)])
    return replace(recipe, marks=marks, anchors=())


def plan(bench, recipe=None):
    return plan_board(recipe or bench.recipe, bench.calibration, bench.config, bench.pictures)


def worst_miss_px(bench, image):
    """How far the windows show their cores from where the plan expects them."""
    table_from_board = bench.world.lay_board(image, image_from_board=np.eye(3))
    misses = []
    for window in plan(bench):
        optics = bench.world.optics
        to_window = translation(*np.subtract(bench.calibration.frame.centre, optics.scene.centre))
        camera_px = bench.world.table_from_stage @ window.stage_mm
        true = to_window @ optics.scene_from_table(camera_px) @ table_from_board
        corners = window.core.corners
        misses.append(np.abs(apply(true, corners) - apply(window.image_from_board, corners)).max())
    return max(misses)


def test_windows_follow_the_board_however_it_lies(bench, good_board):
    assert max(worst_miss_px(bench, good_board.image) for _ in range(3)) < 8


def test_a_spare_anchor_stands_in_for_a_covered_one(bench, recipe, good_board):
    image = good_board.image.copy()
    image[recipe.anchors[0].slices] = 30
    assert worst_miss_px(bench, image) < 8


def test_an_empty_stage_is_not_scanned(bench):
    with pytest.raises(NotInspectable, match="no board found"):
        plan(bench)


@pytest.mark.parametrize("by_marks", [False, True])
def test_a_backwards_board_is_reported_as_such(bench, marked, good_board, by_marks):
    bench.world.lay_board(good_board.image[::-1, ::-1].copy(), image_from_board=np.eye(3))
    with pytest.raises(NotInspectable, match="loaded backwards"):
        plan(bench, marked if by_marks else None)


def test_a_copy_of_a_mark_is_passed_over_and_cannot_stand_in_for_it(bench, marked, good_board):
    bench.recipe, image = marked, good_board.image.copy()
    image[130:270, 150:290] = good_board.image[2:142, 2:142]
    assert worst_miss_px(bench, image) < 4
    image[42:102, 42:102] = image[20, 72]
    with pytest.raises(NotInspectable, match="do not lie to each other"):
        worst_miss_px(bench, image)


def test_a_lookalike_at_the_right_distance_is_not_the_lost_mark(bench, marked, good_board):
    bench.recipe, image = marked, good_board.image.copy()
    image[80:164, 0:84] = good_board.image[30:114, 30:114]
    image[42:80, 42:102] = image[20, 72]
    with pytest.raises(NotInspectable, match="no disc mark was found"):
        worst_miss_px(bench, image)


def test_a_board_is_found_by_crosses(bench, recipe, good_board):
    def with_crosses(image):
        image = image.copy()
        for x, y in ((72, 72), (1208, 968)):
            cv2.circle(image, (x, y), 44, (30, 28, 16), -1)
            cv2.drawMarker(image, (x, y), (240, 100, 60), cv2.MARKER_CROSS, 56, 7)
        return image

    golden = with_crosses(recipe.golden)
    marks = teach_marks(golden, [("cross", 80, 70), ("cross", 1200, 960)])
    assert [mark.centre for mark in marks] == [
        pytest.approx(c, abs=0.2) for c in ((72, 72), (1208, 968))
    ]
    bench.recipe = replace(recipe, golden=golden, marks=marks, anchors=())
    assert worst_miss_px(bench, with_crosses(good_board.image)) < 4
    with pytest.raises(NotInspectable, match=r"no cross mark was found near \(72, 72\)"):
        worst_miss_px(bench, good_board.image)


def test_a_recipe_of_another_scale_is_refused(bench, recipe):
    with pytest.raises(BadInput, match="40 µm a pixel"):
        plan(bench, replace(recipe, um_per_px=40))
