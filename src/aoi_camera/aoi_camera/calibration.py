"""Measures the flat field on a white tile, and scale and rotation on a textured target."""

from collections.abc import Sequence

import cv2
import numpy as np

from aoi_core.correlation import detail, find_patch
from aoi_core.errors import DeviceFault
from aoi_core.geometry import Array, Box, affine
from aoi_core.images import LIGHTS, blurred, shrunk
from aoi_core.scan import Calibration

FLAT_CELLS = 64
SCALE_TOLERANCE = 0.1
MAX_ROTATION_DEG = 5


def flat_gain(white: Array, *, white_level: float) -> Array:
    """The gain per ring and place that brings the white tile to `white_level`."""
    for light, channel in zip(LIGHTS, cv2.split(white), strict=True):
        setting = f"camera.{light}.exposure_us"
        if np.median(channel) < 60:
            raise DeviceFault(
                f"calibration: the white tile is dark under the {light} ring; "
                f"check that ring, {setting} and cell.white_tile_mm"
            )
        if (channel == 255).mean() > 0.002:
            raise DeviceFault(f"calibration: the {light} frame is overexposed; lower {setting}")
    flat, _ = shrunk(white.astype(np.float32), FLAT_CELLS)
    blotches = np.abs(flat - blurred(flat, 1.5))[3:-3, 3:-3] / flat.mean()
    if blotches.max() > 0.06 or flat.min() < 0.2 * flat.max():
        raise DeviceFault(
            "calibration: the white tile does not fill the field evenly; "
            "clean it and check cell.white_tile_mm"
        )
    return (white_level / flat).astype(np.float32)


def target_steps_mm(frame: Box, *, mm_per_px: float) -> Array:
    """Moves about the target's centre, the first of them none, that keep most of it in view."""
    step = 0.22 * min(frame.size) * mm_per_px
    return step * np.array([(0, 0), (1, 1), (1, -1), (-1, -1), (-1, 1)], float)


def calibrate(
    gain: Array, views: Sequence[Array], steps_mm: Array, *, nominal_mm_per_px: float
) -> Calibration:
    """Fit the pixels that the target moved by to the millimetres that the stage did."""
    frame = Box.of(views[0])
    full_gain = cv2.resize(gain, frame.size)
    centre, *others = (detail(view * full_gain) for view in views)
    x, y = frame.width // 2, frame.height // 2
    patch = Box(x, y, x, y).grown(min(frame.size) // 5)
    matches = [find_patch(view, centre[patch.slices]) for view in others]
    shifts_px = np.array([patch[:2] - match.corner for match in matches])
    # The constant column takes up the first view's own stage error.
    moves = np.column_stack([steps_mm[1:], np.ones(len(others))])
    fit = np.linalg.lstsq(moves, shifts_px, rcond=None)[0]
    step_px = np.abs(steps_mm).max() / nominal_mm_per_px
    misfit_px = max(np.abs(moves @ fit - shifts_px).max(), np.abs(fit[2]).max())
    is_unclear = min(match.score for match in matches) < 0.5
    is_still = abs(np.linalg.det(fit[:2] * nominal_mm_per_px)) < 0.01
    if misfit_px > 2 + 0.02 * step_px or is_unclear or is_still:
        raise DeviceFault(
            "calibration: the picture does not follow the stage; check the focus, "
            "and that cell.target_mm is over a pattern that does not repeat"
        )
    calibration = Calibration(frame, affine(fit[:2].T), gain)
    if abs(calibration.mm_per_px / nominal_mm_per_px - 1) > SCALE_TOLERANCE:
        raise DeviceFault(
            f"calibration: measured {calibration.mm_per_px * 1000:.2f} µm a pixel, but "
            f"cell.um_per_px is {nominal_mm_per_px * 1000:g}; check it and the camera's height"
        )
    if (angle := rotation_deg(calibration)) > MAX_ROTATION_DEG:
        raise DeviceFault(f"calibration: the camera is turned {angle:.1f}° to the rails; square it")
    return calibration


def rotation_deg(calibration: Calibration) -> float:
    """How far the camera is from square to the rails, whichever way up it is mounted."""
    axes = np.sort(np.abs(calibration.image_from_stage[:2, :2]), axis=0)
    return float(np.degrees(np.arctan2(axes[0], axes[1])).mean())
