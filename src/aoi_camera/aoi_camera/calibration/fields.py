"""Exposure, dark field and flat field, from the white tile."""

import cv2
import numpy as np

from aoi_core.errors import DeviceFault
from aoi_core.geometry import Array
from aoi_core.images import LIGHTS, blurred, shrunk

CELLS = 64
MAX_EXPOSURE_US = 200_000
HEADROOM = 0.9
"""The tile's brightest place is exposed to this share of its level, so that highlights survive."""


def coarse(picture: Array) -> Array:
    return shrunk(picture.astype(np.float32), CELLS)[0]


def better_exposure_us(white: Array, exposure_us: Array, *, white_level: float) -> Array:
    """Per ring; unchanged where it is right already."""
    peaks = coarse(white).max(axis=(0, 1))
    is_clipped = (white[::4, ::4] == 255).mean(axis=(0, 1)) > 0.002
    factors = np.where(is_clipped, 0.4, np.minimum(HEADROOM * white_level / (peaks + 1e-3), 8))
    better = np.round(exposure_us * np.where(np.abs(factors - 1) < 0.05, 1, factors))
    for light, wanted in zip(LIGHTS, better, strict=True):
        if wanted > MAX_EXPOSURE_US:
            raise DeviceFault(
                f"calibration: the white tile stays dark under the {light} ring; "
                "check that ring, the lens cap and cell.white_tile_mm"
            )
        if wanted < 20:
            raise DeviceFault(f"calibration: the {light} frame stays overexposed; dim that ring")
    return better


def dark_and_gain(black: Array, white: Array, *, white_level: float) -> tuple[Array, Array]:
    """What to subtract, and the gain that then brings the tile to `white_level`."""
    dark, lit = coarse(black), coarse(white)
    for light, share in zip(LIGHTS, np.divide(cv2.mean(dark)[:3], cv2.mean(lit)[:3]), strict=True):
        if share > 0.25:
            raise DeviceFault(
                f"calibration: with the {light} ring off, the tile is still {share:.0%} as bright; "
                "check that ring, and shield the cell from other light"
            )
    flat = lit - dark
    blotches = np.abs(flat - blurred(flat, 1.5))[3:-3, 3:-3] / flat.mean()
    if blotches.max() > 0.06 or flat.min() < 0.2 * flat.max():
        raise DeviceFault(
            "calibration: the white tile does not fill the field evenly; "
            "clean it and check cell.white_tile_mm"
        )
    return dark, (white_level / flat).astype(np.float32)
