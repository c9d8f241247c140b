"""Draws what a calibration corrects, and what it leaves over."""

import cv2
import numpy as np

from aoi_camera.calibration.motion import Motion
from aoi_core.calibration import Calibration
from aoi_core.geometry import Array, Box

WIDTH_PX, HEIGHT_PX = 480, 400
_INK, _BLUE = (30, 30, 30), (20, 90, 200)


def draw_residuals(calibration: Calibration, motion: Motion, corners_px: Array) -> Array:
    lens = calibration.lens
    grid = (
        np.array(np.meshgrid(*(np.linspace(0, side - 1, 13) for side in lens.sensor.size)))
        .reshape(2, -1)
        .T
    )
    few = slice(None, None, len(corners_px) // 500 + 1)
    panels = [
        _arrows("Distortion, corrected", lens.sensor, grid, grid - lens.straightened(grid)),
        _arrows("Lens residuals", lens.sensor, corners_px[few], motion.corner_misses_px[few]),
        _flat_field(calibration.flat_gain),
        _scatter("Stage residuals", motion.stage_misses_px),
    ]
    return np.vstack([np.hstack(panels[:2]), np.hstack(panels[2:])])


def _blank() -> Array:
    return np.full((HEIGHT_PX, WIDTH_PX, 3), 255, np.uint8)


def _framed(picture: Array, title: str) -> Array:
    panel = cv2.copyMakeBorder(picture, 44, 16, 16, 16, cv2.BORDER_CONSTANT, value=(255, 255, 255))
    cv2.rectangle(panel, (15, 43), (16 + WIDTH_PX, 44 + HEIGHT_PX), (170, 170, 170))
    return cv2.putText(panel, title, (16, 30), cv2.FONT_HERSHEY_SIMPLEX, 0.55, _INK, 1, cv2.LINE_AA)


def _arrows(title: str, sensor: Box, places: Array, vectors: Array) -> Array:
    picture, longest = _blank(), np.linalg.norm(vectors, axis=1).max() + 1e-9
    starts = places / sensor.size * (WIDTH_PX - 50, HEIGHT_PX - 50) + 25
    for start, end in (
        np.stack([starts, starts + vectors * 24 / longest], 1).round().astype(int).tolist()
    ):
        cv2.line(picture, start, end, _BLUE, 1, cv2.LINE_AA)
        cv2.circle(picture, start, 1, _INK, -1)
    return _framed(picture, f"{title}: the longest is {longest:.2f} px")


def _flat_field(gain: Array) -> Array:
    light = gain.min(axis=(0, 1)) / gain
    picture = cv2.resize(cv2.convertScaleAbs(light, alpha=250), (WIDTH_PX, HEIGHT_PX))
    return _framed(picture, f"Flat field, corrected: down to {light.min():.0%}")


def _scatter(title: str, misses: Array) -> Array:
    picture, farthest = _blank(), np.linalg.norm(misses, axis=1).max() + 1e-9
    middle, radius = (WIDTH_PX // 2, HEIGHT_PX // 2), HEIGHT_PX // 2 - 20
    cv2.circle(picture, middle, radius, (170, 170, 170), 1, cv2.LINE_AA)
    cv2.drawMarker(picture, middle, _INK)
    for point in (middle + misses * radius / farthest).round().astype(int).tolist():
        cv2.circle(picture, point, 3, _BLUE, -1, cv2.LINE_AA)
    return _framed(picture, f"{title}: the circle is at {farthest:.2f} px")
