"""How surfaces look under the dome, whose rings run red, green, blue from the top down."""

import cv2
import numpy as np

from aoi_core.geometry import Array
from aoi_core.images import blurred

# A mirror tilted by an angle shows the camera the ring at twice that angle from the lens.
_SLOPES_DEG = (0, 7, 13, 19, 26, 36, 50, 75)
_RESPONSE = (
    (250, 240, 205, 104, 66, 52, 42, 24),
    (84, 112, 170, 122, 68, 56, 44, 24),
    (52, 58, 62, 78, 86, 84, 62, 32),
)


def metal(slope_deg: Array) -> Array:
    """Flat metal is red and steep metal blue; walls reflect no ring at all."""
    channels = [np.interp(slope_deg, _SLOPES_DEG, response) for response in _RESPONSE]
    return np.stack(channels, axis=-1).astype(np.float32)


def slope_deg(height_mm: Array, mm_per_px: float) -> Array:
    along_y, along_x = np.gradient(height_mm, mm_per_px)
    return np.degrees(np.arctan(np.hypot(along_x, along_y)))


def grain(rng: np.random.Generator, shape: tuple[int, ...], size_px: float) -> Array:
    """Smooth noise of about unit deviation, with features of the given size."""
    step = max(size_px, 1.0)
    coarse = rng.standard_normal([int(side / step) + 2 for side in shape[:2]], np.float32)
    return cv2.resize(blurred(coarse, 0.7), shape[1::-1], interpolation=cv2.INTER_CUBIC) * 2.4
