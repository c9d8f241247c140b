import numpy as np
import pytest

from aoi_stitching.placement import Offset, Tile, offsets_to, solve_positions
from tests.support.scenes import ball_grid, cut, speckle

SIZE, STEP = (300, 260), (230, 190)


def scan(scene, columns, rows):
    """Tiles that lie up to 4 px from where the stage says, and their true places."""
    expected = 10 + np.array([(c, r) for r in range(rows) for c in range(columns)]) * STEP
    true = expected + np.random.default_rng(1).uniform(-4, 4, expected.shape)
    return [
        Tile(cut(scene, *at, SIZE), said) for at, said in zip(true, expected, strict=True)
    ], true


def place(tiles, order=None):
    arrived, offsets = {}, []
    for index in order or range(len(tiles)):
        arrived[index] = tiles[index]
        offsets += offsets_to(index, arrived, max_error_px=12)
    return solve_positions(tiles, offsets)


def error_px(layout, true):
    difference = layout.positions_px - true
    return np.abs(difference - difference.mean(axis=0)).max()


@pytest.mark.parametrize("grid", [(1, 1), (3, 1), (1, 3), (2, 2), (3, 3)])
def test_measured_offsets_correct_the_stage(grid):
    tiles, true = scan(speckle(800, 700), *grid)
    layout = place(tiles)
    assert error_px(layout, true) < 0.15
    assert layout.measured.all() == (len(tiles) > 1)


def test_the_order_of_arrival_changes_nothing():
    tiles, _ = scan(speckle(800, 700), 3, 2)
    assert np.array_equal(place(tiles).positions_px, place(tiles, [4, 0, 5, 2, 1, 3]).positions_px)


def test_a_blank_tile_stays_near_the_stages_position_and_says_so():
    tiles, true = scan(speckle(800, 700), 3, 3)
    tiles[4] = Tile(np.full_like(tiles[4].image, 90), tiles[4].expected_px)
    layout = place(tiles)
    assert layout.measured.tolist() == [True] * 4 + [False] + [True] * 4
    assert error_px(layout, true) < 6


def test_a_ball_grid_is_not_trusted():
    tiles, _ = scan(ball_grid(800, 700), 2, 2)
    assert not place(tiles).measured.any()


def test_an_offset_that_the_others_contradict_is_dropped():
    tiles, true = scan(speckle(800, 700), 3, 3)
    pairs = [(n, n + 1) for n in range(9) if n % 3 < 2] + [(n, n + 3) for n in range(6)]
    offsets = [Offset(a, b, true[b] - true[a] + 9 * ((a, b) == (3, 4))) for a, b in pairs]
    assert error_px(solve_positions(tiles, offsets), true) < 0.01
