import numpy as np
import pytest

from aoi_core.geometry import Box
from aoi_sim.optics import Optics
from tests.support.bench import Bench


def test_a_board_never_lies_the_same_way_twice_but_a_seed_repeats_it(recipe):
    def poses(seed):
        world = Bench(recipe, seed=seed, frame_px=(320, 256)).world
        return [world.lay_board(recipe.golden, image_from_board=np.eye(3)).tolist() for _ in "ab"]

    assert poses(0)[0] != poses(0)[1]
    assert poses(0) == poses(0) != poses(1)


def test_a_frame_follows_light_exposure_and_gain_and_falls_off_in_the_corners():
    optics = Optics(Box(0, 0, 320, 256), np.random.default_rng(0))
    view = np.full((*optics.scene.size[::-1], 3), 100, np.uint8)
    frame = optics.expose(view, (100, 0, 0), 2000, 0)
    assert frame[:20, :20].mean() < 0.9 * frame[118:138, 150:170].mean()
    assert optics.expose(view, (50, 0, 0), 2000, 6).mean() == pytest.approx(frame.mean(), abs=1)
    assert optics.expose(view, (100, 0, 0), 1000, 0).mean() == pytest.approx(
        (frame.mean() + optics.dark_level) / 2, abs=1
    )
    assert optics.expose(view, (0, 0, 0), 2000, 0).mean() == pytest.approx(
        optics.dark_level, abs=0.1
    )


def test_a_tall_part_leans_away_from_the_axis():
    optics = Optics(Box(0, 0, 905, 205), np.random.default_rng(0))
    view, heights = np.zeros((301, 1001), np.uint8), np.zeros((301, 1001), np.uint16)
    view[:, 895:906], heights[:, 860:940] = 255, 3000
    seen = optics.with_parallax(view, heights)[150]
    assert np.average(np.arange(1001), weights=seen) == pytest.approx(500 + 400 / 0.99, abs=0.2)
