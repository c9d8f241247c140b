"""Plans where the stage must go to show a board."""

from collections.abc import Sequence

import numpy as np

from aoi_core.calibration import Calibration
from aoi_core.errors import NotInspectable
from aoi_core.geometry import (
    Array,
    Box,
    Transform,
    angle_of,
    apply,
    rotation,
    translation,
    travel_directions,
)
from aoi_core.scan import Window

CONTEXT_PX = 8
"""What a window must show beyond its core."""


def nominal_pose(
    calibration: Calibration, *, origin_mm: tuple[float, float], mm_per_px: float
) -> Transform:
    """`stage_from_board` for a board that lies square to the X rail, upright to the camera."""
    image_from_board = rotation(calibration.rotation_deg, scale=mm_per_px / calibration.mm_per_px)
    return translation(*origin_mm) @ np.linalg.inv(calibration.image_from_stage) @ image_from_board


def commands_mm(windows: Sequence[Window], backlash_mm: Array | float) -> Array:
    """Where to send the stage: on each axis, half the backlash beyond the window."""
    path_mm = np.array([window.stage_mm for window in windows], float)
    return path_mm + travel_directions(path_mm) * backlash_mm / 2


def window_on(core: Box, stage_from_board: Transform, calibration: Calibration) -> Window:
    """The window that has `core` in its middle."""
    stage_mm = apply(stage_from_board, core.centre)
    image_from_board = (
        translation(*calibration.frame.centre)
        @ calibration.image_from_stage
        @ translation(*-stage_mm)
        @ stage_from_board
    )
    return Window(tuple(stage_mm.tolist()), core, image_from_board)


def pose_of(window: Window, calibration: Calibration) -> Transform:
    """The `stage_from_board` that a window was planned with."""
    image_from_stage = translation(*calibration.frame.centre) @ calibration.image_from_stage
    return translation(*window.stage_mm) @ np.linalg.inv(image_from_stage) @ window.image_from_board


def serpentine(board: Box, field_px: tuple[float, float], *, overlap: float) -> list[Box]:
    """Cores that cover the board exactly once, in rows of alternating direction."""
    rows = board.grid(field_px[0] * (1 - overlap), field_px[1] * (1 - overlap))
    return [core for number, row in enumerate(rows) for core in row[:: -1 if number % 2 else 1]]


def plan_scan(
    board: Box,
    stage_from_board: Transform,
    calibration: Calibration,
    *,
    mm_per_px: float,
    overlap: float,
) -> list[Window]:
    """Windows in board coordinates: the cores do not depend on how this board lies."""
    frame, zoom = calibration.frame, calibration.mm_per_px / mm_per_px
    cores = serpentine(board, (frame.width * zoom, frame.height * zoom), overlap=overlap)
    windows = [window_on(core, stage_from_board, calibration) for core in cores]
    for window in windows:
        needed = Box.around(apply(window.image_from_board, window.core.grown(CONTEXT_PX).corners))
        if needed.intersection(frame) != needed:
            raise NotInspectable(
                f"the board lies at {angle_of(window.image_from_board):.1f}° to the camera, so the "
                "windows would leave gaps; straighten it or raise cell.overlap"
            )
    return windows
