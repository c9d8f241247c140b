"""The steps of a calibration, and of the check that it still holds."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from aoi_camera.calibration import fields
from aoi_camera.calibration.lens import fit_lens
from aoi_camera.calibration.motion import Motion, fit_motion, target_stops_mm
from aoi_camera.calibration.plot import draw_residuals
from aoi_camera.calibration.stored import Commissioning, Measurement
from aoi_camera.calibration.target import Sighting, pixels_from_squares, sight_target
from aoi_camera.config import CalibrationConfig
from aoi_core.calibration import Calibration
from aoi_core.errors import DeviceFault, Drifted
from aoi_core.geometry import Array, Box, travel_directions
from aoi_core.images import LIGHTS
from aoi_core.scan import Progress

SCALE_TOLERANCE = 0.1
MAX_TURN_DEG = 0.1
MAX_ROTATION_DEG, MAX_SKEW_DEG = 5, 2
MAX_CORNER_MISS_PX, MAX_STAGE_MISS_PX = 0.6, 8


class Rig(Protocol):
    def shoot(
        self,
        stops_mm: Array,
        on_picture: Callable[[int, Array], object],
        *,
        exposure_us: Sequence[float],
        lit: bool = True,
    ) -> Sequence[float]:
        """Hand over each stop's uncorrected picture. An exposure of 0 is the camera's own;
        those that were used come back."""


def one_picture(
    rig: Rig, at_mm: tuple[float, float], exposure_us: Sequence[float], *, lit: bool = True
) -> tuple[Array, Array]:
    """The picture, and the exposures that it had."""
    pictures: dict[int, Array] = {}
    used_us = rig.shoot(np.array([at_mm]), pictures.__setitem__, exposure_us=exposure_us, lit=lit)
    return pictures[0], np.array(used_us)


def calibrate(
    rig: Rig, config: CalibrationConfig, progress: Progress = lambda *_: None
) -> Commissioning:
    progress("exposure", 0, 0)
    white, exposure_us = _exposed_white(rig, config)
    progress("fields", 0, 0)
    black, _ = one_picture(rig, config.white_tile_mm, exposure_us, lit=False)
    dark, gain = fields.dark_and_gain(black, white, white_level=config.white_level)

    sensor, mm_per_px = Box.of(white), config.um_per_px / 1000
    field_mm = max(sensor.size) * mm_per_px
    target_mm = config.target_squares * config.target_square_mm
    reach_mm = max((target_mm - 1.1 * field_mm) / 2, 0.2 * field_mm)
    stops_mm = target_stops_mm(config.calibration_stops, reach_mm=reach_mm, field_mm=field_mm)
    # The middle goes first, and only so that every other stop is reached from a known side.
    path_mm = np.vstack([(0, 0), stops_mm]) + config.target_mm
    seen: dict[int, Sighting] = {}

    def on_picture(index: int, picture: Array) -> None:
        seen[index] = sight_target(picture, config.target_squares)
        progress("target", len(seen), len(path_mm))

    rig.shoot(path_mm, on_picture, exposure_us=exposure_us)
    sightings = [seen[index + 1] for index in range(len(stops_mm))]
    lens = fit_lens(sightings, sensor, focal_px=config.lens_distance_mm / mm_per_px)
    motion = fit_motion(sightings, lens, stops_mm, travel_directions(path_mm)[1:])
    _check_motion(motion, config)
    calibration = Calibration(
        lens, exposure_us, dark, gain, motion.image_from_stage, motion.backlash_mm
    )
    if abs(calibration.rotation_deg) > MAX_ROTATION_DEG:
        angle = abs(calibration.rotation_deg)
        raise DeviceFault(f"calibration: the camera is turned {angle:.1f}° to the rails; square it")
    if abs(calibration.skew_deg) > MAX_SKEW_DEG:
        raise DeviceFault(f"calibration: the rails are {abs(calibration.skew_deg):.1f}° off square")
    corners_px = np.vstack([each.pixels[1] for each in sightings])
    return Commissioning(
        calibration,
        motion.square_px,
        motion.target_deg,
        config.white_level,
        _measurements(calibration, motion, config),
        draw_residuals(calibration, motion, corners_px),
    )


def check_drift(rig: Rig, config: CalibrationConfig, stored: Commissioning) -> None:
    """Raise `Drifted` if the light, the scale or the rotation has changed."""
    calibration, remedy = stored.calibration, "find the cause, then run `aoi calibrate`"
    white, _ = one_picture(rig, config.white_tile_mm, calibration.exposure_us)
    if Box.of(white) != calibration.lens.sensor:
        raise Drifted("the frame's size has changed since calibration; run `aoi calibrate`")
    shares = (fields.coarse(white) - calibration.dark) * calibration.flat_gain / stored.white_level
    # A dead segment of a ring darkens only one side of the field.
    for light, ends in zip(LIGHTS, np.percentile(shares, (5, 95), axis=(0, 1)).T, strict=True):
        if abs((share := ends[np.abs(ends - 1).argmax()]) - 1) > config.max_brightness_drift:
            raise Drifted(
                f"drift: the {light} ring gives {max(share, 0):.0%} of its calibrated brightness; "
                f"{'check its lamp and cable, then reset' if share < 0.5 else remedy}"
            )
    picture, _ = one_picture(rig, config.target_mm, calibration.exposure_us)
    sighting = sight_target(picture, config.target_squares)
    seen = pixels_from_squares(sighting.squares, calibration.lens.straightened(sighting.pixels[1]))
    turn_deg = (np.angle(seen, deg=True) - stored.target_deg + 180) % 360 - 180
    if abs(turn_deg) > MAX_TURN_DEG:
        raise Drifted(f"drift: the camera or the target has turned {turn_deg:+.2f}°; {remedy}")
    if abs(change := abs(seen) / stored.square_px - 1) > config.max_scale_drift:
        raise Drifted(f"drift: the scale has changed by {change:+.2%}; {remedy}")


def _exposed_white(rig: Rig, config: CalibrationConfig) -> tuple[Array, tuple[float, ...]]:
    wanted_us = np.zeros(3)
    for _ in range(10):
        white, used_us = one_picture(rig, config.white_tile_mm, wanted_us.tolist())
        wanted_us = fields.better_exposure_us(white, used_us, white_level=config.white_level)
        if np.allclose(wanted_us, used_us, atol=1):
            return white, tuple(used_us.tolist())
    raise DeviceFault("calibration: the brightness does not follow the exposure; check for flicker")


def _rms(misses: Array) -> float:
    return float(np.sqrt(np.square(misses).sum(axis=1).mean()))


def _check_motion(motion: Motion, config: CalibrationConfig) -> None:
    px_per_mm = np.linalg.norm(motion.image_from_stage[:2, :2], axis=0)
    if (
        px_per_mm.min() < 0.5 * 1000 / config.um_per_px
        or _rms(motion.stage_misses_px) > MAX_STAGE_MISS_PX
    ):
        raise DeviceFault("calibration: the picture does not follow the stage; check its drives")
    if (miss := _rms(motion.corner_misses_px)) > MAX_CORNER_MISS_PX:
        raise DeviceFault(
            f"calibration: the target's corners are {miss:.1f} px off; check that it is flat, "
            "fixed, in focus, and printed to one scale in both directions"
        )
    if np.abs(px_per_mm * config.um_per_px / 1000 - 1).max() > SCALE_TOLERANCE:
        x, y = 1000 / px_per_mm
        raise DeviceFault(
            f"calibration: measured {x:.2f} by {y:.2f} µm a pixel, but cell.um_per_px is "
            f"{config.um_per_px:g}; check it, the camera's height and the stage's steps per mm"
        )


def _measurements(
    calibration: Calibration, motion: Motion, config: CalibrationConfig
) -> tuple[Measurement, ...]:
    lens, corners = calibration.lens, calibration.lens.sensor.corners
    from_centre = corners - lens.sensor.centre
    colours = [
        np.linalg.norm(from_centre * (m - 1) + shift, axis=1).max()
        for m, *shift in lens.colour_shift
    ]
    rows = [
        *(
            (f"{light} exposure", us, "µs")
            for light, us in zip(LIGHTS, calibration.exposure_us, strict=True)
        ),
        ("dark level", calibration.dark.mean(), "levels"),
        ("vignetting", 100 * (1 - calibration.flat_gain.min() / calibration.flat_gain.max()), "%"),
        (
            "distortion in the corners",
            np.linalg.norm(lens.straightened(corners) - corners, axis=1).max(),
            "px",
        ),
        ("red from green", colours[0], "px"),
        ("blue from green", colours[2], "px"),
        ("scale by the stage", calibration.mm_per_px * 1000, "µm/px"),
        ("scale by the target", config.target_square_mm * 1000 / motion.square_px, "µm/px"),
        ("camera rotation", calibration.rotation_deg, "°"),
        ("axis skew", calibration.skew_deg, "°"),
        ("X backlash", calibration.backlash_mm[0] * 1000, "µm"),
        ("Y backlash", calibration.backlash_mm[1] * 1000, "µm"),
        ("lens residual", _rms(motion.corner_misses_px), "px RMS"),
        ("stage residual", _rms(motion.stage_misses_px), "px RMS"),
    ]
    return tuple((name, round(float(value), 4), unit) for name, value, unit in rows)
