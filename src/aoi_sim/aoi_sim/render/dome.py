"""How surfaces look under the dome, whose rings run red, green, blue from the top down."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from aoi_core.geometry import Array
from aoi_core.images import blurred

# A mirror tilted by an angle shows the camera the ring at twice that angle from the lens.
_SLOPES_DEG = (0, 7, 13, 19, 26, 36, 50, 75)
RINGS = (
    (250, 240, 205, 104, 66, 52, 42, 24),
    (84, 112, 170, 122, 68, 56, 44, 24),
    (52, 58, 62, 78, 86, 84, 62, 32),
)
WHITE = np.outer((1, 0.98, 0.92), (235, 225, 205, 180, 150, 120, 90, 60))
"""Under a diffuse white light."""


def metal(slope_deg: Array, response: ArrayLike = RINGS) -> Array:
    """Under the rings, flat metal is red and steep metal blue; walls reflect no ring at all."""
    channels = [np.interp(slope_deg, _SLOPES_DEG, levels) for levels in np.asarray(response)]
    return np.stack(channels, axis=-1).astype(np.float32)


def glints(rng: np.random.Generator) -> Array:
    """A response for a bench lamp, where it is chance which slopes catch the light."""
    levels = rng.uniform(70, 190) * np.exp(rng.normal(0, 0.45, len(_SLOPES_DEG)))
    return np.minimum(np.outer((1, 0.98, 0.92), levels), 255)


def slope_deg(height_mm: Array, mm_per_px: float) -> Array:
    along_y, along_x = np.gradient(height_mm, mm_per_px)
    return np.degrees(np.arctan(np.hypot(along_x, along_y)))


def grain(rng: np.random.Generator, shape: tuple[int, ...], size_px: float) -> Array:
    """Smooth noise of about unit deviation, with features of the given size."""
    step = max(size_px, 1.0)
    coarse = rng.standard_normal([int(side / step) + 2 for side in shape[:2]], np.float32)
    return cv2.resize(blurred(coarse, 0.7), shape[1::-1], interpolation=cv2.INTER_CUBIC) * 2.4
