"""The virtual lens and sensor: what turns a scene into a mono frame."""

from collections.abc import Sequence

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, Transform, rotation, translation
from aoi_core.images import blurred

FULL_EXPOSURE_US = (2200, 2400, 2700)
"""Per ring at full brightness, the exposure that takes white to the sensor's limit."""
WORKING_DISTANCE_MM = 300
_NOISE_SLACK = 64


def leaning(view: Array, height_um: Array, x_px_per_mm: Array, y_px_per_mm: Array) -> Array:
    """Move each pixel in proportion to its height."""
    height_mm = cv2.dilate(height_um, np.ones((3, 3), np.uint8)) / np.float32(1000)
    y, x = np.indices(height_um.shape, np.float32)
    return cv2.remap(
        view, x - x_px_per_mm * height_mm, y - y_px_per_mm * height_mm, cv2.INTER_LINEAR
    )


class Optics:
    """Its errors are drawn from the seed, and are for the cell to find out."""

    def __init__(self, frame: Box, rng: np.random.Generator) -> None:
        self.frame, self._rng = frame, rng
        self.rotation_deg = rng.choice([-1, 1]) * rng.uniform(0.2, 0.8)
        self.magnification = rng.uniform(0.99, 1.01)
        self.blur_px = rng.uniform(0.5, 0.8)
        y, x = np.indices(frame.size[::-1], np.float32)
        self._from_axis = x - np.float32(frame.centre[0]), y - np.float32(frame.centre[1])
        self._shading = [self._vignetting() for _ in FULL_EXPOSURE_US]
        shape = frame.height + _NOISE_SLACK, frame.width + _NOISE_SLACK
        self._noise = rng.standard_normal(shape, np.float32)

    def image_from_table(self, camera_px: Array) -> Transform:
        turn = rotation(self.rotation_deg, scale=self.magnification)
        return translation(*self.frame.centre) @ turn @ translation(*-camera_px)

    def with_parallax(self, view: Array, height_um: Array) -> Array:
        """Tall things lean away from the lens's axis."""
        return leaning(view, height_um, *(axis / WORKING_DISTANCE_MM for axis in self._from_axis))

    def expose(
        self, view: Array, rings_percent: Sequence[float], exposure_us: float, gain_db: float
    ) -> Array:
        """`view` holds the scene under each ring in its three channels."""
        signal = np.zeros(view.shape[:2], np.float32)
        for ring, percent in enumerate(rings_percent):
            if percent:
                share = percent / 100 * exposure_us / FULL_EXPOSURE_US[ring]
                lit = cv2.extractChannel(view, ring)
                signal += cv2.multiply(lit, self._shading[ring], scale=share, dtype=cv2.CV_32F)
        signal = blurred(signal, self.blur_px)
        dx, dy = self._rng.integers(_NOISE_SLACK, size=2)
        read_and_shot_noise = cv2.sqrt(signal * 0.015 + 0.8)
        signal += self._noise[self.frame.moved(dx, dy).slices] * read_and_shot_noise
        return cv2.convertScaleAbs(np.maximum(signal, 0), alpha=10 ** (gain_db / 20))

    def _vignetting(self) -> Array:
        half_diagonal = float(np.hypot(*self.frame.size)) / 2
        x, y = (axis / half_diagonal + self._rng.uniform(-0.08, 0.08) for axis in self._from_axis)
        return (1 - self._rng.uniform(0.18, 0.28) * (x * x + y * y)).astype(np.float32)
