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
_SCENE_MARGIN_PX = 48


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
        self.dark_level = float(rng.uniform(2, 5))
        self.scene = frame.grown(_SCENE_MARGIN_PX).moved(_SCENE_MARGIN_PX, _SCENE_MARGIN_PX)
        """What a perfect lens would show, and a margin for this one to pull in."""
        self._from_axis, self._scene_from_axis = (
            [
                axis - np.float32(c)
                for axis, c in zip(np.indices(box.size[::-1], "f4")[::-1], box.centre, strict=True)
            ]
            for box in (frame, self.scene)
        )
        self._bend = rng.choice([-1, 1]) * rng.uniform(0.003, 0.006), rng.uniform(-0.001, 0.001)
        self._keystone = rng.uniform(-0.0005, 0.0005, 2)
        from_green = rng.uniform(-1, 1, (3, 3)) * (0.0006, 0.5, 0.5) * [[1], [0], [1]]
        self.colour_shift = from_green + np.array([1, 0, 0])
        """Per ring: its magnification, and its shift in x and y."""
        self._maps = [self._scene_places(ring) for ring in range(3)]
        self._shading = [self._vignetting() for _ in FULL_EXPOSURE_US]
        shape = frame.height + _NOISE_SLACK, frame.width + _NOISE_SLACK
        self._noise = rng.standard_normal(shape, np.float32)

    def scene_from_table(self, camera_px: Array) -> Transform:
        turn = rotation(self.rotation_deg, scale=self.magnification)
        return translation(*self.scene.centre) @ turn @ translation(*-camera_px)

    def with_parallax(self, view: Array, height_um: Array) -> Array:
        """Tall things lean away from the lens's axis."""
        return leaning(
            view, height_um, *(axis / WORKING_DISTANCE_MM for axis in self._scene_from_axis)
        )

    def expose(
        self, view: Array, rings_percent: Sequence[float], exposure_us: float, gain_db: float
    ) -> Array:
        """`view` holds the scene under each ring in its three channels."""
        signal = np.zeros(self.frame.size[::-1], np.float32)
        for ring, percent in enumerate(rings_percent):
            if percent:
                share = percent / 100 * exposure_us / FULL_EXPOSURE_US[ring]
                scene = cv2.extractChannel(view, ring)
                # Cubic interpolation would add 0.05 px of distortion. A blank scene has no edges.
                how = cv2.INTER_LANCZOS4 if np.ptp(scene) else cv2.INTER_NEAREST
                lit = cv2.remap(scene, *self._maps[ring], how)
                signal += cv2.multiply(lit, self._shading[ring], scale=share, dtype=cv2.CV_32F)
        signal = blurred(signal, self.blur_px)
        dx, dy = self._rng.integers(_NOISE_SLACK, size=2)
        read_and_shot_noise = cv2.sqrt(signal * 0.015 + 0.8)
        signal += self._noise[self.frame.moved(dx, dy).slices] * read_and_shot_noise
        return cv2.convertScaleAbs(np.maximum(signal * 10 ** (gain_db / 20) + self.dark_level, 0))

    def _scene_places(self, ring: int) -> tuple[Array, Array]:
        """Where each pixel looks: bent by the lens, and by a camera that is not quite upright."""
        magnification, *shift = self.colour_shift[ring].tolist()
        half_diagonal = float(np.hypot(*self.frame.size)) / 2
        x, y = (
            (axis - by) / magnification for axis, by in zip(self._from_axis, shift, strict=True)
        )
        squared = (x * x + y * y) / half_diagonal**2
        depth = 1 + (x * self._keystone[0] + y * self._keystone[1]) / half_diagonal
        stretch = (1 + self._bend[0] * squared + self._bend[1] * squared**2) / depth
        column, row = self.scene.centre
        return (x * stretch + column).astype("f4"), (y * stretch + row).astype("f4")

    def _vignetting(self) -> Array:
        half_diagonal = float(np.hypot(*self.frame.size)) / 2
        x, y = (axis / half_diagonal + self._rng.uniform(-0.08, 0.08) for axis in self._from_axis)
        return (1 - self._rng.uniform(0.18, 0.28) * (x * x + y * y)).astype(np.float32)
