import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aoi_core.errors import NotInspectable
from aoi_core.geometry import Box, affine, apply, rotation, translation
from aoi_stitching.alignment import refine
from aoi_stitching.anchors import choose_anchors, fit_pose
from aoi_stitching.registration import Registrar
from tests.support.scenes import ball_grid, speckle


def miss_px(found, true, box):
    return np.abs(apply(found, box.corners) - apply(true, box.corners)).max()


@pytest.mark.parametrize(("degrees", "scale"), [(0.4, 1), (90, 1), (180, 0.8), (37, 1.1)])
def test_a_board_is_found_at_any_rotation(recipe, good_board, degrees, scale):
    true = translation(330, 430) @ rotation(degrees, about=recipe.board.centre, scale=scale)
    picture = cv2.warpPerspective(good_board.image, true, (1950, 1900))
    assert miss_px(Registrar(recipe.golden).locate(picture), true, recipe.board) < 2


@settings(max_examples=12)
@given(st.floats(-9, 9), st.floats(-9, 9), st.floats(-0.4, 0.4))
def test_refinement_reaches_a_tenth_of_a_pixel_beside_a_defect(dx, dy, degrees):
    golden, region = speckle(500, 460), Box(40, 40, 460, 420)
    spoiled = golden.copy()
    spoiled[100:200, 100:200] = golden[104:204, 103:203]
    true = translation(dx, dy) @ rotation(degrees, about=region.centre)
    picture = cv2.warpPerspective(spoiled, true, (500, 460), flags=cv2.INTER_CUBIC)
    assert miss_px(refine(picture, np.eye(3), golden, region, search_px=24), true, region) < 0.1


def test_refinement_does_not_jump_a_pitch_on_a_ball_grid():
    golden, region, true = ball_grid(500, 460), Box(40, 40, 460, 420), translation(2, -1)
    picture = cv2.warpPerspective(golden, true, (500, 460))
    assert miss_px(refine(picture, np.eye(3), golden, region, search_px=24), true, region) < 0.3


def test_a_pattern_that_repeats_gives_no_anchors():
    golden = ball_grid(900, 900, pitch=20)
    assert choose_anchors(golden, Box.of(golden).corners) == []


@given(st.floats(-5, 5), st.floats(-200, 200), st.floats(-200, 200))
def test_two_anchors_give_the_pose(degrees, dx, dy):
    nominal = affine([[0.025, 0], [0, -0.025]], (-200, -80))
    true, anchors = nominal @ translation(dx, dy) @ rotation(degrees), [(90, 70), (1500, 1100)]
    assert fit_pose(nominal, anchors, apply(true, anchors)) == pytest.approx(true, abs=1e-9)


def test_anchors_at_the_wrong_distance_are_refused():
    with pytest.raises(NotInspectable, match=r"105\.0%"):
        fit_pose(np.eye(3), [(0, 0), (1000, 0)], [(0, 0), (1050, 0)])
