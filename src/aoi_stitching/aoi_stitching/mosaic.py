"""Blends placed tiles into one picture, and keeps it as a pyramidal TIFF."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import tifffile

from aoi_core.errors import BadInput
from aoi_core.geometry import Array, Box, Transform, resizing, translation
from aoi_core.revisions import flush

TIFF_TILE_PX = 512
FEATHER_PX = 96


def blend(images: Sequence[Array], positions_px: Array) -> Array:
    """Each tile fades out towards its edges. Tiles are all of one size."""
    tile = Box.of(images[0])
    width, height = (np.ceil(positions_px.max(axis=0)).astype(int) + tile.size).tolist()
    mosaic = np.zeros((height, width, 3), np.uint8)
    total = np.zeros((height, width), np.float32)
    weight = np.outer(_ramp(tile.height), _ramp(tile.width))
    for image, position in zip(images, positions_px, strict=True):
        corner = np.round(position).astype(int)
        shift = translation(*(position - corner))[:2]
        placed = cv2.warpAffine(image, shift, tile.size, borderMode=cv2.BORDER_REPLICATE)
        where = tile.moved(*corner.tolist()).slices
        # OpenCV adds 1e-5 to the sum of weights, which the ramps are far above.
        mosaic[where] = cv2.blendLinear(mosaic[where], placed, total[where], weight)
        total[where] += weight
    return mosaic


def _ramp(length: int) -> Array:
    from_edge = np.minimum(np.arange(length), np.arange(length)[::-1]) + 1
    return np.minimum(from_edge, FEATHER_PX).astype(np.float32)


def write_pyramid(path: Path, mosaic: Array, *, mm_per_px: float) -> None:
    """Lossless and tiled, with halved levels as SubIFDs. The file appears whole or not at all."""
    levels = [mosaic]
    while max(levels[-1].shape) > TIFF_TILE_PX and min(levels[-1].shape[:2]) > 1:
        levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    draft = path.with_suffix(".draft")
    try:
        with tifffile.TiffWriter(draft) as tiff:
            for depth, level in enumerate(levels):
                tiff.write(
                    level,
                    photometric="rgb",
                    tile=(TIFF_TILE_PX, TIFF_TILE_PX),
                    compression="zlib",
                    compressionargs={"level": 1},
                    predictor=True,
                    resolution=(10 / mm_per_px / 2**depth,) * 2,
                    resolutionunit="CENTIMETER",
                    subifds=None if depth else len(levels) - 1,
                    subfiletype=1 if depth else 0,
                    metadata=None,
                )
        flush(draft)
        draft.replace(path)
    except OSError as error:
        raise BadInput(f"{path}: cannot write the board's picture ({error.strerror})") from None
    finally:
        draft.unlink(missing_ok=True)


def read_level(path: Path, *, at_least_px: int) -> tuple[Array, Transform]:
    """The smallest level that is this long, and the transform from the full picture to it."""
    with tifffile.TiffFile(path) as tiff:
        levels = tiff.series[0].levels
        depth = max(n for n, level in enumerate(levels) if not n or max(level.shape) >= at_least_px)
        return levels[depth].asarray(), resizing(0.5**depth, 0.5**depth)
