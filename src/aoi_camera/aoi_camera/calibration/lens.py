"""Fits distortion, tilt and the shift between colours to sightings of the target."""

from collections.abc import Sequence

import cv2
import numpy as np

from aoi_camera.calibration.target import Sighting
from aoi_core.calibration import Lens
from aoi_core.geometry import Array, Box, affine

MAX_VIEWS = 24


def fit_lens(sightings: Sequence[Sighting], sensor: Box, *, focal_px: float) -> Lens:
    """A flat target seen from straight above cannot tell the focal length, so that is given."""
    some = sightings[:: len(sightings) // MAX_VIEWS + 1]
    _, _, distortion, turns, _ = cv2.calibrateCamera(
        [np.pad(each.squares, ((0, 0), (0, 1))).astype(np.float32) for each in some],
        [each.pixels[1].astype(np.float32) for each in some],
        sensor.size,
        affine(np.eye(2) * focal_px, sensor.centre),
        np.zeros(5),
        flags=cv2.CALIB_USE_INTRINSIC_GUESS
        | cv2.CALIB_FIX_FOCAL_LENGTH
        | cv2.CALIB_FIX_PRINCIPAL_POINT
        | cv2.CALIB_FIX_K3,
    )
    normal = np.mean([cv2.Rodrigues(turn)[0][:, 2] for turn in turns], axis=0)
    tilt = cv2.Rodrigues(np.cross(normal / np.linalg.norm(normal), (0, 0, 1)))[0]
    pixels = np.concatenate([each.pixels for each in sightings], axis=1) - sensor.centre
    shifts = np.array([_shift_from(pixels[1], ring) for ring in pixels])
    return Lens(sensor, focal_px, distortion.ravel()[:5], tilt, shifts)


def _shift_from(green: Array, ring: Array) -> Array:
    centred = green - green.mean(axis=0)
    magnification = np.vdot(centred, ring) / np.vdot(centred, centred)
    return np.array([magnification, *(ring - magnification * green).mean(axis=0)])
