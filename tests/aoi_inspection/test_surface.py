"""The nearest good board, the checks that need no network, and the limits."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aoi_core.geometry import Box
from aoi_inspection.surface import limits
from aoi_inspection.surface.bare_sites import bare_share, mask_colour_of
from aoi_inspection.surface.planting import KINDS, plant_some
from aoi_inspection.surface.reference import LEAST_PLAY_PX, compare_with_nearest, learn_play
from aoi_inspection.surface.scoring import AREA, CHECKS, STARK
from tests.support.scenes import painted, speckle

GREEN, CAN = (20, 110, 50), Box(150, 150, 250, 250)


def with_can(lean_px):
    board = speckle(400, 400) // 4 + 40
    board[CAN.moved(lean_px, 0).slices] = speckle(100, 100, seed=3) // 2 + 120
    return board


def difference(comparison, box):
    return cv2.absdiff(comparison.golden, comparison.found)[box.slices].mean()


def test_a_part_may_lean_as_far_as_the_taught_ones_did_and_no_further():
    found, top = with_can(11), CAN.moved(11, 0).grown(-20)
    leaning, upright = [with_can(n) for n in (0, -6, 5)], [with_can(0)] * 3
    assert learn_play(upright).max() == LEAST_PLAY_PX
    assert difference(compare_with_nearest(found, leaning, learn_play(leaning)), top) < 4
    assert difference(compare_with_nearest(found, upright, learn_play(upright)), top) > 15


def test_a_straight_edge_that_lies_a_little_off_gives_little_play():
    boards = [painted(np.full((300, 600, 3), 40, np.uint8), Box(0, y, 600, 300)) for y in (99, 103)]
    noisy = [cv2.add(board, speckle(600, 300, n) // 16) for n, board in enumerate(boards)]
    assert learn_play(noisy).max() < 16


def test_each_place_comes_from_a_board_that_is_clean_there():
    clean, spots = speckle(400, 200), (Box(60, 80, 100, 120), Box(300, 80, 340, 120))
    comparison = compare_with_nearest(clean, [painted(clean, spot) for spot in spots])
    assert [difference(comparison, spot) < 2 for spot in spots] == [True, True]
    assert comparison.variation[spots[0].slices][..., 0].mean() > 40


def test_a_site_is_bare_when_its_part_is_gone_but_not_when_it_leans():
    empty, can = np.full((120, 120, 3), GREEN, np.uint8), Box(45, 45, 75, 75)
    goods = [painted(empty, can.moved(n, 0), (30, 30, 34)) for n in (-3, 0, 3)]
    colour = mask_colour_of(goods[0].reshape(-1, 3))
    gone, leaning = (
        bare_share(found, goods, colour).max()
        for found in (empty, painted(empty, can.moved(9, 0), (30, 30, 34)))
    )
    assert gone > 80 > 40 > leaning


def test_a_grey_table_is_not_taken_for_the_mask_and_a_black_mask_has_no_colour():
    grey, green = np.full((700, 3), 90), np.full((300, 3), GREEN)
    assert mask_colour_of(np.vstack([grey, green]))[:3].argmax() == 1
    assert mask_colour_of(np.full((500, 3), (24, 24, 26))) is None


@settings(max_examples=12)
@given(st.integers(0, 999), st.integers(32, 300), st.integers(32, 300))
def test_planting_changes_only_what_it_reports(seed, width, height):
    good, on_board = speckle(width, height, seed), np.ones((height, width), bool)
    planter = plant_some(
        good, on_board, np.random.default_rng(seed), largest_px=90, kinds=list(KINDS)
    )
    changed = (planter.picture != good).any(axis=2)
    for each in planter.planted:
        assert changed[each.box.slices].sum() >= 12
        changed[each.box.slices] = False
    assert not changed.any()


@pytest.fixture
def peaks():
    return np.zeros((5, len(CHECKS), 40, 40), np.float32)


def test_one_dirty_board_raises_the_limit_only_at_its_own_place(peaks):
    peaks[2, AREA, 10, 5] = 9
    learned = limits.learn_limits(peaks, np.inf, np.zeros((160, 160)))[AREA]
    assert learned[10, 5] > 9
    assert learned[30, 30] == pytest.approx(limits.LEAST[AREA], abs=0.01)


def test_dirt_on_every_board_raises_the_limit_no_higher_than_missing_parts_reach(peaks):
    for board in range(5):
        peaks[board, AREA, 7 * board + 3, 30] = 4
    free, held = (limits.learn_limits(peaks, c, np.zeros((160, 160)))[AREA] for c in (np.inf, 4.5))
    assert free[5, 5] > 5 and held[5, 5] == 4.5


def test_a_stark_change_is_forgiven_only_beside_loose_parts(peaks):
    play_px = np.zeros((160, 160))
    play_px[:40, :40] = 60
    learned = limits.learn_limits(peaks, np.inf, play_px)[STARK]
    assert learned[5, 5] > 150 > 70 > learned[30, 30]
