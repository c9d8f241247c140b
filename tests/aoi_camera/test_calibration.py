import numpy as np
import pytest

from aoi_camera.calibration import calibrate, flat_gain, rotation_deg, target_steps_mm
from aoi_core.errors import DeviceFault
from aoi_core.geometry import Box
from tests.support.bench import Bench
from tests.support.scenes import cut, speckle

FRAME = Box(0, 0, 400, 320)
STEPS_MM = target_steps_mm(FRAME, mm_per_px=0.025)
NO_GAIN = np.ones((4, 4, 3), np.float32)


@pytest.mark.parametrize("seed", range(3))
def test_the_virtual_cameras_hidden_errors_are_measured(recipe, seed):
    bench = Bench(recipe, seed=seed, frame_px=(640, 512)).calibrate()
    truth, calibration = bench.world.optics, bench.calibration
    assert rotation_deg(calibration) == pytest.approx(abs(truth.rotation_deg), abs=0.25)
    assert calibration.mm_per_px == pytest.approx(0.025 / truth.magnification, rel=0.008)
    white = bench.shoot(bench.config.white_tile_mm, calibration.flat_gain)
    for patch in (white[:40, :40], white[236:276, 300:340], white[-40:, -40:]):
        assert patch.mean(axis=(0, 1)) == pytest.approx([204] * 3, abs=1.5)


@pytest.mark.parametrize(
    ("colour", "cause"),
    [((200, 5, 200), "dark under the green ring"), ((200, 200, 255), "blue frame is overexposed")],
)
def test_a_dead_and_an_overexposed_ring_are_named(colour, cause):
    with pytest.raises(DeviceFault, match=cause):
        flat_gain(np.full((320, 400, 3), colour, np.uint8), white_level=204)


def test_a_dirty_white_tile_is_refused():
    white = np.full((320, 400, 3), 200, np.uint8)
    white[100:120, 100:120] = 120
    with pytest.raises(DeviceFault, match="clean it"):
        flat_gain(white, white_level=204)


@pytest.mark.parametrize(("px_per_mm", "cause"), [(0, "does not follow"), (32, "measured 31.2")])
def test_a_stuck_stage_and_a_wrong_scale_are_refused(px_per_mm, cause):
    scene = speckle(700, 600)
    views = [cut(scene, *(130 + step * px_per_mm), FRAME.size) for step in STEPS_MM]
    with pytest.raises(DeviceFault, match=cause):
        calibrate(NO_GAIN, views, STEPS_MM, nominal_mm_per_px=0.025)
