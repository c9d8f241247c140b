import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aoi_core.calibration import Calibration, Corrector, Lens
from aoi_core.errors import BadInput, Overdue
from aoi_core.geometry import Box
from aoi_core.images import LIGHTS
from aoi_lighting.composition import ScanComposer

FRAMES = [(window, light) for window in range(3) for light in LIGHTS]


def frame(window, light):
    return np.full((4, 6), 10 * window + LIGHTS.index(light), np.uint8)


@given(st.permutations([*FRAMES, *FRAMES[::2], "plan"]))
def test_each_window_comes_once_whatever_the_order_and_repeats(arrivals):
    composer, windows = ScanComposer(timeout_s=60), []
    for arrival in arrivals:
        if arrival == "plan":
            composer.open(None)
        else:
            composer.add(*arrival, frame(*arrival))
        windows += [(window, image[0, 0].tolist()) for window, image in composer.finished()]
    assert sorted(windows) == [(0, [0, 1, 2]), (1, [10, 11, 12]), (2, [20, 21, 22])]


@given(st.sets(st.sampled_from(FRAMES), min_size=1))
def test_every_lost_frame_is_named_and_its_window_is_never_composed(lost):
    composer = ScanComposer(timeout_s=0)
    composer.open(None)
    for arrival in sorted(set(FRAMES) - lost):
        composer.add(*arrival, frame(*arrival))
    composer.expect(3)
    outcomes = dict(composer.finished())
    assert {w for w, o in outcomes.items() if isinstance(o, Overdue)} == {w for w, _ in lost}
    for window, light in lost:
        assert f"{light} frame" in str(outcomes[window])
        assert f"window {window + 1}" in str(outcomes[window])


@pytest.mark.parametrize("width", [60, 61])
def test_dark_and_flat_field_correct_frames_of_the_calibrated_size(width):
    lens = Lens(Box(0, 0, 60, 40), 1e4, np.zeros(5), np.eye(3), np.tile([1, 0, 0], (3, 1)))
    dark, gain = (np.full((4, 6, 3), value, np.float32) for value in (10, (0.5, 2, 3)))
    composer = ScanComposer(timeout_s=60)
    composer.open(Corrector(Calibration(lens, (), dark, gain, np.eye(3), np.zeros(2))))
    for light in LIGHTS:
        composer.add(0, light, np.full((40, width), 110, np.uint8))
    [(_, outcome)] = composer.finished()
    assert (outcome == (50, 200, 255)).all() if width == 60 else isinstance(outcome, BadInput)


def test_frames_of_different_sizes_are_an_error():
    composer = ScanComposer(timeout_s=60)
    composer.open(None)
    for width, light in enumerate(LIGHTS, start=4):
        composer.add(0, light, np.zeros((4, width), np.uint8))
    [(_, outcome)] = composer.finished()
    assert isinstance(outcome, BadInput)
