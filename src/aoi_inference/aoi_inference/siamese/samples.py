"""Training crops, cut from a folder of pairs and varied until they cover more than our renderer."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from aoi_core.errors import BadInput
from aoi_core.geometry import Array, Box, rotation, translation
from aoi_core.images import blurred, grey, read_image, resampled

CROP_PX = 80
IGNORED = 255
"""The label of pixels that are too close to a defect, or too faint, to count either way."""
FAINTEST_LEVELS = 12


@dataclass(frozen=True)
class Pair:
    group: str
    """The file name up to its last underscore. A group is never split for validation."""
    golden: Array
    found: Array
    mask: Array
    defect_points: Array
    busy_points: Array
    """Where good boards differ most: the places to learn not to call."""


def read_pairs(folder: Path) -> list[Pair]:
    """Read `golden/`, `found/` and `masks/`, whose files have equal names."""
    names = sorted(path.name for path in (folder / "found").glob("*.png"))
    if not names:
        raise BadInput(f"{folder}: no PNG files in found/; make a set with `aoi render pairs`")
    return [_read_pair(folder, name) for name in names]


def _read_pair(folder: Path, name: str) -> Pair:
    golden, found, mask = (
        read_image(folder / side / name) for side in ("golden", "found", "masks")
    )
    if not golden.shape == found.shape == mask.shape:
        raise BadInput(f"{folder}: the golden, found and mask files named {name} differ in size")
    mask = (grey(mask) > 0).astype(np.uint8)
    near = cv2.dilate(mask, np.ones((21, 21), np.uint8))
    # Equal shares per defect, or the large ones would crowd out the subtle ones.
    count, labels = cv2.connectedComponents(near)
    defects = [_some(np.argwhere((labels == n) & (mask > 0)), 16) for n in range(1, count)]
    unlike = blurred(cv2.absdiff(golden, found), 1.5).max(axis=2) * (near == 0)
    # Half the points are the very worst, since one false call fails a board.
    busy = [_some(np.argwhere(unlike > level), 128) for level in (25, 0.7 * unlike.max())]
    points = np.vstack([np.empty((0, 2)), *defects])
    return Pair(name.rsplit("_", 1)[0], golden, found, mask, points, np.vstack(busy))


def _some(rows_and_columns: Array, count: int) -> Array:
    if not len(rows_and_columns):
        return np.empty((0, 2))
    return rows_and_columns[np.linspace(0, len(rows_and_columns) - 1, count).astype(int), ::-1]


def draw_sample(pair: Pair, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Golden crop, found crop, and labels: 0 good, 1 defective, or `IGNORED`."""
    golden, found, mask = _cut(pair, rng)
    if rng.random() < 0.2:
        found, mask = golden.copy(), np.zeros_like(mask)
    if rng.random() < 0.55:
        golden, found = _restyle(golden, found, rng)
    if rng.random() < 0.22:
        mask |= _blemish(found, rng)
    labels = _labels(mask, golden, found)
    if rng.random() < 0.25:
        found = _roughened(found, rng)
    sharpness = rng.uniform(0.3, 1.2)
    return _shoot(golden, sharpness, rng), _shoot(found, sharpness, rng), labels


def _cut(pair: Pair, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    points = (pair.defect_points, pair.busy_points, np.empty(0))[rng.choice(3, p=(0.42, 0.48, 0.1))]
    centre = rng.choice(points) if len(points) else rng.uniform((0, 0), Box.of(pair.mask).size)
    angle = 90 * rng.integers(4) + (rng.uniform(0, 90) if rng.random() < 0.2 else 0)
    image_from_crop = (
        translation(*(centre + rng.uniform(-20, 20, 2)))
        @ rotation(angle, scale=np.exp(rng.normal(0, 0.15)))
        @ translation(-CROP_PX / 2, -CROP_PX / 2)
    )
    crop = Box(0, 0, CROP_PX, CROP_PX)
    golden, found, mask = (
        resampled(image, image_from_crop, crop) for image in (pair.golden, pair.found, pair.mask)
    )
    return golden.astype(np.float32), found.astype(np.float32), mask > 0


def _restyle(golden: Array, found: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Give both crops the same other colours and surface texture."""
    mix = np.eye(3)[rng.permutation(3)] if rng.random() < 0.5 else np.eye(3)
    greyness = rng.choice([0, rng.random(), 1], p=(0.4, 0.4, 0.2))
    mix = (1 - greyness) * mix + greyness * rng.dirichlet(np.ones(3) * 2)
    gain = rng.uniform(0.7, 1.7) * (rng.uniform(0.8, 1.2, 3) if greyness < 1 else 1)
    gamma, invert = rng.uniform(0.55, 1.3), rng.random() < 0.12
    texture = _noise(rng, rng.uniform(0.6, 4)) * rng.exponential(5)

    def restyled(image: Array) -> Array:
        image = 255 * (np.maximum(image @ mix.T, 0) / 255) ** gamma * gain + texture[..., None]
        return np.clip(255 - image if invert else image, 0, 255).astype(np.float32)

    return restyled(golden), restyled(found)


def _noise(rng: np.random.Generator, size_px: float) -> Array:
    field = blurred(rng.standard_normal((CROP_PX, CROP_PX), np.float32), size_px)
    return field / field.std()


def _roughened(image: Array, rng: np.random.Generator) -> Array:
    """Edges wander by a pixel or so, and etching makes lines a little wider or narrower."""
    size_px, reach_px = rng.uniform(2, 10), np.float32(rng.uniform(0.2, 0.8))
    rows, columns = np.indices(image.shape[:2], np.float32)
    x, y = (np.asarray(axis + _noise(rng, size_px) * reach_px) for axis in (columns, rows))
    image = cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    etch = cv2.dilate if rng.random() < 0.5 else cv2.erode
    return image + (etch(image, np.ones((3, 3), np.uint8)) - image) * np.float32(rng.random() ** 2)


def _blemish(found: Array, rng: np.random.Generator) -> Array:
    """Paint a spot, scratch or misplaced piece into the crop; return its pixels."""
    shape = np.zeros(found.shape[:2], np.uint8)
    start = rng.integers(10, CROP_PX - 10, 2)
    if rng.random() < 0.4:
        end = start + rng.integers(-25, 25, 2)
        cv2.line(shape, start.tolist(), end.tolist(), 255, int(rng.integers(2, 9)))
    else:
        radii = np.exp(rng.uniform(np.log(3), np.log(18), 2)).astype(int).tolist()
        cv2.ellipse(shape, start.tolist(), radii, rng.uniform(0, 180), 0, 360, 255, -1)
    elsewhere = np.roll(found, tuple(rng.integers(14, CROP_PX - 14, 2)), (0, 1))
    paint = (
        elsewhere,
        elsewhere[0, 0],
        rng.uniform(0, 255, 3),
        found + rng.choice([-1, 1]) * rng.uniform(15, 60) * rng.uniform(0.2, 1, 3),
    )[rng.integers(4)]
    change = blurred(shape / np.float32(255), 0.7)[..., None] * (np.clip(paint, 0, 255) - found)
    found += change
    return np.abs(change).max(axis=2) > FAINTEST_LEVELS


def _labels(mask: Array, golden: Array, found: Array) -> Array:
    solid = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    labels = cv2.dilate(solid, np.ones((7, 7), np.uint8)) * np.uint8(IGNORED)
    visible = np.abs(blurred(golden - found, 1.0)).max(axis=2) > FAINTEST_LEVELS
    if (visible & mask).sum() >= 12:
        labels[solid > 0] = 1
    return labels


def _shoot(image: Array, sharpness_px: float, rng: np.random.Generator) -> Array:
    """What a camera adds, and registration and light matching leave over."""
    slip = translation(*rng.normal(0, rng.choice([0.1, 0.3, 0.6]), 2))
    image = blurred(resampled(image, slip, Box.of(image)), sharpness_px * rng.uniform(0.8, 1.25))
    noise = rng.standard_normal(image.shape, np.float32) * rng.uniform(0, 3)
    image = image * rng.normal(1, 0.02, 3) + rng.normal(0, 1) + noise
    return np.clip(image + 0.5, 0, 255).astype(np.uint8)
