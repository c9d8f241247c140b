from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aoi_core.calibration import Calibration, Lens
from aoi_core.errors import NotInspectable
from aoi_core.geometry import Box, affine, apply, rotation
from aoi_stage.planning import nominal_pose, plan_scan, serpentine

FRAME = Box(0, 0, 640, 480)
boards = st.builds(lambda w, h: Box(0, 0, w, h), st.integers(1, 2500), st.integers(1, 2500))


def camera(degrees, mirror=-1):
    lens = Lens(FRAME.grown(8).moved(8, 8), 1e4, np.zeros(5), np.eye(3), np.tile([1, 0, 0], (3, 1)))
    skewed = rotation(degrees) @ affine([[40, 0.2], [0, 40 * mirror]])
    return Calibration(lens, (), np.ones(1), np.ones(1), skewed, np.zeros(2))


@given(boards, st.floats(0.05, 0.5))
def test_a_serpentine_covers_the_board_once_in_steps_to_a_neighbour(board, overlap):
    cores = serpentine(board, FRAME.size, overlap=overlap)
    count = np.zeros(board.size[::-1], np.uint8)
    for core in cores:
        count[core.slices] += 1
    assert (count == 1).all()
    assert all(a.x0 == b.x0 or a.y0 == b.y0 for a, b in pairwise(cores))
    assert all(a.grown(1).overlaps(b) for a, b in pairwise(cores))


@given(boards, st.floats(-1, 1), st.floats(-1, 1), st.sampled_from([0, 90, 180]), st.booleans())
def test_each_core_is_in_view_however_the_camera_is_mounted(board, skew, turn, mount, mirrored):
    calibration = camera(mount + skew, -1 if mirrored else 1)
    pose = nominal_pose(calibration, origin_mm=(-200, -80), mm_per_px=0.025) @ rotation(turn)
    for window in plan_scan(board, pose, calibration, mm_per_px=0.025, overlap=0.12):
        off_axis_mm = apply(pose, window.core.corners) - window.stage_mm
        seen = apply(calibration.image_from_stage, off_axis_mm) + FRAME.centre
        assert (seen >= 0).all() and (seen < FRAME.size).all()
        assert apply(window.image_from_board, window.core.corners) == pytest.approx(seen)
        square = window.image_from_board[:2, :2]
        assert square.T @ square == pytest.approx(np.eye(2)), (
            "skewed rails must not shear the board"
        )


def test_a_crooked_board_is_refused_rather_than_scanned_with_gaps():
    pose = nominal_pose(camera(0), origin_mm=(0, 0), mm_per_px=0.025) @ rotation(10)
    with pytest.raises(NotInspectable, match="lies at 10"):
        plan_scan(Box(0, 0, 1120, 840), pose, camera(0), mm_per_px=0.025, overlap=0.12)
