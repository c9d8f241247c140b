"""Defects painted into a float crop of a good place."""

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, rotation, translation
from aoi_core.images import blurred, strongest

FAINTEST_LEVELS = 12


def spoil(crop: Array, rng: np.random.Generator) -> Array:
    """Paint a spot, a scratch or a misplaced piece into the crop; return the changed pixels."""
    shape = np.zeros(crop.shape[:2], np.uint8)
    start, kind = rng.integers(10, len(crop) - 10, 2), rng.random()
    if kind < 0.35:
        end = start + rng.integers(-25, 25, 2)
        cv2.line(shape, start.tolist(), end.tolist(), 255, int(rng.integers(2, 9)))
    elif kind < 0.85:
        radii = np.exp(rng.uniform(np.log(3), np.log(18), 2)).astype(int).tolist()
        cv2.ellipse(shape, start.tolist(), radii, rng.uniform(0, 180), 0, 360, 255, -1)
    else:
        shape[Box(*np.maximum(start - rng.integers(10, 36, 2), 0), *start + 16).slices] = 255
    moved = rotation(rng.choice([0, rng.uniform(25, 335)]), about=tuple(start.tolist()))
    moved @= translation(*rng.choice([-1, 1], 2) * rng.uniform(9, 40, 2))
    elsewhere = cv2.warpAffine(crop, moved[:2], crop.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
    paint = (
        elsewhere,
        elsewhere[tuple(start[::-1])],
        rng.uniform(0, 255, 3),
        crop + (rng.choice([-1, 1]) * rng.uniform(15, 60) * rng.uniform(0.2, 1, 3)).astype("f4"),
    )[rng.integers(4 if kind < 0.85 else 2)]
    change = blurred(shape / np.float32(255), 0.7)[..., None] * (np.clip(paint, 0, 255) - crop)
    crop += change
    return strongest(np.abs(change)) > FAINTEST_LEVELS
