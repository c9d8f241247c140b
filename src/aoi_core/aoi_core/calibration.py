"""What is known about the optics and the stage, and how it turns frames into a true window."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, Transform, affine, resizing, scale_of, translation


@dataclass(frozen=True)
class Lens:
    """OpenCV's model, for the green ring."""

    sensor: Box
    focal_px: float
    distortion: Array
    """k1, k2, p1, p2, k3."""
    tilt: Array
    """The rotation that makes the camera look straight down."""
    colour_shift: Array
    """Per ring, against green: the magnification about the centre, and the shift in x and y."""

    @property
    def matrix(self) -> Transform:
        return affine(np.eye(2) * self.focal_px, self.sensor.centre)

    @property
    def projection(self) -> Transform:
        """Keeps the sensor's centre in the middle, tilted or not."""
        axis = self.tilt[:2, 2] / self.tilt[2, 2]
        return affine(np.eye(2) * self.focal_px, self.sensor.centre - axis * self.focal_px)

    def straightened(self, points_px: Array) -> Array:
        """Where points of a green frame would be without distortion and tilt."""
        points = np.asarray(points_px, float).reshape(-1, 1, 2)
        ideal = cv2.undistortPoints(
            points, self.matrix, self.distortion, R=self.tilt, P=self.projection
        )
        return ideal.reshape(-1, 2)

    @cached_property
    def window(self) -> Box:
        """The straightened pixels that every ring's frame really shows."""
        corners = self.sensor.corners
        sides = [np.linspace(corners[n], corners[(n + 1) % 4], 21) for n in range(4)]
        half = np.array(self.sensor.centre)
        reaches = [np.abs(self.straightened(side) - half).min(axis=0) for side in sides]
        lost = max(half[1 - n % 2] - reach[1 - n % 2] for n, reach in enumerate(reaches))
        colours = np.abs(self.colour_shift - (1, 0, 0)) @ (half.max(), 1, 1)
        # In steps, so that a new calibration seldom changes the scan's windows.
        return self.sensor.grown(-8 * math.ceil((max(lost, 0) + colours.max() + 2) / 8))

    def maps(self, ring: int) -> tuple[Array, Array]:
        """For `cv2.remap`, from that ring's frame to the window."""
        magnification, *shift = self.colour_shift[ring]
        ring_matrix = affine(
            np.eye(2) * self.focal_px * magnification, np.add(self.sensor.centre, shift)
        )
        projection = affine(np.eye(2), np.negative(self.window[:2])) @ self.projection
        return cv2.initUndistortRectifyMap(
            ring_matrix, self.distortion, self.tilt, projection, self.window.size, cv2.CV_32FC1
        )


@dataclass(frozen=True)
class Calibration:
    lens: Lens
    exposure_us: tuple[float, ...]
    dark: Array
    flat_gain: Array
    """Both are coarse, and stretch over a frame: the first is subtracted, the second multiplies."""
    image_from_stage: Transform
    """How far the field moves over the scene, in pixels, for a stage move in millimetres."""
    backlash_mm: Array

    @property
    def frame(self) -> Box:
        """A corrected window."""
        return self.lens.window.within(self.lens.window)

    @property
    def mm_per_px(self) -> float:
        return 1 / scale_of(self.image_from_stage)

    @property
    def rotation_deg(self) -> float:
        """How far the X rail is from square in the picture, whichever way up the camera is."""
        return self._off_square_deg(0)

    @property
    def skew_deg(self) -> float:
        """How much farther the Y rail is turned."""
        return self._off_square_deg(1) - self._off_square_deg(0)

    @cached_property
    def revision(self) -> str:
        lens = self.lens
        parts = (lens.distortion, lens.tilt, lens.colour_shift, self.dark, self.flat_gain)
        content = b"".join(
            part.tobytes() for part in (*parts, self.image_from_stage, self.backlash_mm)
        )
        return hashlib.sha256(content).hexdigest()[:12]

    def _off_square_deg(self, axis: int) -> float:
        x, y = self.image_from_stage[:2, axis]
        return (math.degrees(math.atan2(y, x)) + 45) % 90 - 45


class Corrector:
    """Holds a calibration's tables at full size."""

    def __init__(self, calibration: Calibration) -> None:
        self.revision, self.sensor = calibration.revision, calibration.lens.sensor
        self._rings = []
        for ring in range(3):
            maps = calibration.lens.maps(ring)
            dark, gain = (
                cv2.remap(_stretched(field[..., ring], self.sensor), *maps, cv2.INTER_NEAREST)
                for field in (calibration.dark, calibration.flat_gain)
            )
            self._rings.append((maps, cv2.convertScaleAbs(dark), gain))

    def window(self, frames: Sequence[Array]) -> Array:
        """The colour window of a red, a green and a blue frame."""
        return cv2.merge(
            [
                cv2.multiply(
                    cv2.subtract(cv2.remap(frame, *maps, cv2.INTER_CUBIC), dark),
                    gain,
                    dtype=cv2.CV_8U,
                )
                for frame, (maps, dark, gain) in zip(frames, self._rings, strict=True)
            ]
        )


def _stretched(field: Array, sensor: Box) -> Array:
    """Carried on in a straight line past its outer cells, where shading is steepest."""
    wider = np.pad(field, 1, "reflect", reflect_type="odd")
    sensor_from_cells = resizing(*np.divide(sensor.size, field.shape[::-1])) @ translation(-1, -1)
    return cv2.warpAffine(
        wider, sensor_from_cells[:2], sensor.size, borderMode=cv2.BORDER_REPLICATE
    )
