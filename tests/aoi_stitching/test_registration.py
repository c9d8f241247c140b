import cv2
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from aoi_core.errors import NotInspectable
from aoi_core.geometry import Box, apply, rotation, translation
from aoi_core.images import resampled
from aoi_inspection.board.photometry import extra_blur_px
from aoi_stitching.alignment import refine
from aoi_stitching.anchors import choose_anchors, fit_anchors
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
@example(7, 0, 0)
@example(-8, 0, 0)
def test_refinement_reaches_a_tenth_of_a_pixel_beside_a_defect(dx, dy, degrees):
    golden, region = speckle(500, 460), Box(40, 40, 460, 420)
    spoiled = golden.copy()
    spoiled[100:200, 100:200] = golden[104:204, 103:203]
    true = translation(dx, dy) @ rotation(degrees, about=region.centre)
    picture = cv2.warpPerspective(spoiled, true, (500, 460), flags=cv2.INTER_CUBIC)
    assert (
        miss_px(
            refine(picture, np.eye(3), golden, region, search_px=24).image_from_board, true, region
        )
        < 0.1
    )


@pytest.mark.parametrize("pitch", [9, 10, 12, 20])
def test_refinement_does_not_jump_a_pitch_on_a_ball_grid(pitch):
    golden, region, true = ball_grid(500, 460, pitch), Box(40, 40, 460, 420), translation(2, -1)
    picture = cv2.warpPerspective(golden, true, (500, 460))
    assert (
        miss_px(
            refine(picture, np.eye(3), golden, region, search_px=24).image_from_board, true, region
        )
        < 0.3
    )


def test_a_pattern_that_repeats_gives_no_anchors():
    golden = ball_grid(900, 900, pitch=20)
    assert choose_anchors(golden, Box.of(golden).corners) == []


@pytest.mark.filterwarnings("error")
def test_the_cells_at_a_long_boards_edge_are_rated_too():
    golden = cv2.resize(speckle(3000, 100), None, fx=4, fy=4)
    assert len(choose_anchors(golden, Box.of(golden).corners)) == 4


def test_anchors_at_the_wrong_distance_are_refused():
    with pytest.raises(NotInspectable, match=r"105\.0%"):
        fit_anchors(np.array([(0, 0), (1000, 0)]), np.array([(0, 0), (1050, 0)]))


@pytest.mark.parametrize("bow_px", [0, 4])
def test_warp_is_followed_but_a_large_shifted_part_is_not(bow_px):
    golden, region, part = speckle(900, 800), Box(30, 30, 870, 770), Box(560, 480, 800, 700)
    board = golden.copy()
    board[part.slices] = golden[part.moved(3, -2).slices]
    y, x = np.indices((800, 900), np.float32)
    dx, dy = bow_px * np.sin(y / 280), bow_px * ((x - 450) / 450) ** 2
    picture = cv2.remap(board, x + dx, y + dy, cv2.INTER_CUBIC)
    places = refine(picture, np.eye(3), golden, region, search_px=24).places(region)
    came_from = cv2.remap(np.dstack([x + dx, y + dy]), places, None, cv2.INTER_LINEAR)
    misses = np.linalg.norm(came_from - np.dstack([x, y])[region.slices], axis=2)
    assert misses.mean() < 0.1
    assert misses[part.within(region).slices].max() < 0.4


@pytest.mark.parametrize(
    ("pitch", "shift"), [(0, (19.3, -14.5)), (9, (2, -1)), (12, (2, -1)), (20, (-5, 4))]
)
def test_a_large_region_is_aligned_and_resampled_as_truly_as_a_small_one(pitch, shift):
    golden = ball_grid(1400, 1300, pitch) if pitch else speckle(1400, 1300)
    region = Box.of(golden).grown(-40)
    true = translation(*shift) @ rotation(0.05 if pitch else 0.3, about=region.centre)
    picture = cv2.warpPerspective(golden, true, (1400, 1300), flags=cv2.INTER_LANCZOS4)
    alignment = refine(picture, np.eye(3), golden, region, search_px=24)
    assert miss_px(alignment.image_from_board, true, region) < 0.1
    seen, wanted = alignment.resampled(picture, region), golden[region.slices]
    cubic = resampled(picture, true, region)
    assert abs(extra_blur_px(seen, wanted)) < 0.25
    assert cv2.norm(seen, wanted) < 1.3 * cv2.norm(cubic, wanted)
