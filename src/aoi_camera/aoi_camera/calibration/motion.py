"""Fits scale, camera rotation, axis skew and backlash to how the target follows the stage."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aoi_camera.calibration.target import Sighting, pixels_from_squares
from aoi_core.calibration import Lens
from aoi_core.geometry import Array, Transform, affine


@dataclass(frozen=True)
class Motion:
    image_from_stage: Transform
    backlash_mm: Array
    square_px: float
    target_deg: float
    corner_misses_px: Array
    """Of every sighted corner, from where a perfect lens would show it."""
    stage_misses_px: Array
    """Of every stop, from where the model puts it."""


def target_stops_mm(count: int, *, reach_mm: float, field_mm: float) -> Array:
    """From the target's middle: at each of its four corners, small moves out and back in turn.

    The corners give the longest lever, and both directions at each keep backlash apart from scale.
    """
    rng, stops = np.random.default_rng(0), list[Array]()
    for corner in np.array([(1, 1), (1, -1), (-1, -1), (-1, 1)]):
        for number in range(count // 4):
            inwards = rng.uniform(0.05, 0.09, 2) if number % 2 else rng.uniform(0, 0.04, 2)
            stops.append(corner * (reach_mm - inwards * field_mm))
    return np.array(stops)


def fit_motion(
    sightings: Sequence[Sighting], lens: Lens, stops_mm: Array, directions: Array
) -> Motion:
    """`directions` says, as +1 or -1, which way each axis last moved before each stop."""
    seen = [lens.straightened(each.pixels[1]) - lens.sensor.centre for each in sightings]
    views = list(zip((each.squares for each in sightings), seen, strict=True))
    factors = [pixels_from_squares(*view) for view in views]
    turn = np.average(factors, weights=[len(pixels) ** 2 for pixels in seen])
    # Each corner tells which place on the target, in pixels, is under the middle of the frame.
    middles = [squares @ (turn, turn * 1j) - pixels @ (1, 1j) for squares, pixels in views]
    places = np.array([middle.mean() for middle in middles])
    misses = np.hstack([middle.mean() - middle for middle in middles])
    places_px = np.column_stack([places.real, places.imag])
    design = np.column_stack([stops_mm, directions, np.ones(len(stops_mm))])
    fit = np.linalg.lstsq(design, places_px, rcond=None)[0]
    backlash_mm = -2 * np.diag(np.linalg.solve(fit[:2].T, fit[2:4].T))
    return Motion(
        image_from_stage=affine(fit[:2].T),
        backlash_mm=np.maximum(backlash_mm, 0),
        square_px=float(abs(turn)),
        target_deg=float(np.angle(turn, deg=True)),
        corner_misses_px=np.column_stack([misses.real, misses.imag]),
        stage_misses_px=places_px - design @ fit,
    )
