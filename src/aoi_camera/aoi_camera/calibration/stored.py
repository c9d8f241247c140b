"""A calibration on disk. Its folder holds numbered, immutable revisions."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile

from aoi_core.calibration import Calibration, Lens
from aoi_core.errors import BadInput
from aoi_core.geometry import Array, Box, affine
from aoi_core.images import write_image
from aoi_core.revisions import digest, new_folder, newest_revision, next_revision
from aoi_core.schema import Schema, read_versioned, write_yaml

MANIFEST, FIELDS, RESIDUALS = "calibration.yaml", "fields.tif", "residuals.png"
Measurement = tuple[str, float, str]
"""A name, a value and its unit."""
_Pair = tuple[float, float]
_Triple = tuple[float, float, float]


class Manifest(Schema):
    format: int = 1
    revision: str
    fields_digest: str
    sensor_px: tuple[int, int]
    focal_px: float
    distortion: tuple[float, float, float, float, float]
    tilt: tuple[_Triple, _Triple, _Triple]
    colour_shift: tuple[_Triple, _Triple, _Triple]
    exposure_us: _Triple
    image_from_stage: tuple[_Pair, _Pair]
    backlash_mm: _Pair
    square_px: float
    target_deg: float
    white_level: float
    measurements: tuple[Measurement, ...]


@dataclass(frozen=True)
class Commissioning:
    """A calibration, what a drift check compares with, and its report."""

    calibration: Calibration
    square_px: float
    target_deg: float
    white_level: float
    measurements: tuple[Measurement, ...]
    residuals: Array | None = None
    """A picture."""


def save_calibration(commissioning: Commissioning, folder: Path) -> Path:
    calibration, lens = commissioning.calibration, commissioning.calibration.lens
    revision = next_revision(folder)
    with new_folder(revision) as draft:
        fields = np.stack([calibration.dark, calibration.flat_gain])
        tifffile.imwrite(draft / FIELDS, fields, photometric="rgb")
        if commissioning.residuals is not None:
            write_image(draft / RESIDUALS, commissioning.residuals)
        manifest = Manifest(
            revision=calibration.revision,
            fields_digest=digest([draft / FIELDS]),
            sensor_px=lens.sensor.size,
            focal_px=lens.focal_px,
            distortion=lens.distortion.tolist(),
            tilt=lens.tilt.tolist(),
            colour_shift=lens.colour_shift.tolist(),
            exposure_us=calibration.exposure_us,
            image_from_stage=calibration.image_from_stage[:2, :2].tolist(),
            backlash_mm=calibration.backlash_mm.tolist(),
            square_px=commissioning.square_px,
            target_deg=commissioning.target_deg,
            white_level=commissioning.white_level,
            measurements=commissioning.measurements,
        )
        write_yaml(draft / MANIFEST, manifest)
    return revision


def load_calibration(folder: Path) -> Commissioning | None:
    """The newest revision, if there is one."""
    if not (revision := newest_revision(folder)):
        return None
    said = read_versioned(Manifest, revision / MANIFEST, format_version=1)
    damaged = BadInput(f"{revision}: it is damaged or was edited; run `aoi calibrate`")
    if digest([revision / FIELDS]) != said.fields_digest:
        raise damaged
    tables = (np.array(table) for table in (said.distortion, said.tilt, said.colour_shift))
    lens = Lens(Box(0, 0, *said.sensor_px), said.focal_px, *tables)
    dark, gain = tifffile.imread(revision / FIELDS)
    calibration = Calibration(
        lens,
        said.exposure_us,
        dark,
        gain,
        affine(said.image_from_stage),
        np.array(said.backlash_mm),
    )
    if calibration.revision != said.revision:
        raise damaged
    return Commissioning(
        calibration, said.square_px, said.target_deg, said.white_level, said.measurements
    )
