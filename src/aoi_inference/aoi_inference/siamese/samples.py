"""Training crops, cut from pairs and varied until they cover more than those pairs show."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, rotation, translation
from aoi_core.images import blurred, strongest
from aoi_inference.siamese import nuisance, synthetic
from aoi_inference.siamese.pairs import Pair

CROP_PX = 96
IGNORED = 255
"""The label of pixels that are too close to a defect, or too faint, to count either way."""
Sample = tuple[Array, Array, Array, Array]
"""Golden crop, found crop, variation and labels."""


@dataclass(frozen=True)
class Source:
    golden: Array
    found: Array
    variation: Array
    labels: Array
    """0 where it is good, and else one more than the class's index."""
    defect_points: Array
    busy_points: Array
    """Where good boards differ most: the places to learn not to call."""


def source_of(pair: Pair, classes: Sequence[str]) -> Source:
    labels, points = np.zeros(pair.found.shape[:2], np.uint8), [np.empty((0, 2))]
    for label in pair.labels:
        mask = np.ones(label.box.size[::-1], bool) if label.mask is None else label.mask
        labels[label.box.slices][mask] = classes.index(label.kind) + 1
        # Equal shares per defect, or the large ones would crowd out the subtle ones.
        points.append(some_points(np.argwhere(mask), 16) + label.box[:2])
    unknown = np.zeros(pair.found.shape, np.uint8)
    variation = unknown if pair.variation is None else pair.variation
    busy = busy_points(pair.golden, pair.found, labels)
    return Source(pair.golden, pair.found, variation, labels, np.vstack(points), busy)


def busy_points(golden: Array, found: Array, labels: Array) -> Array:
    """Half of them are the very worst, since one false call fails a board."""
    near = cv2.dilate(labels, np.ones((21, 21), np.uint8))
    unlike = strongest(blurred(cv2.absdiff(golden, found), 1.5)) * (near == 0)
    return np.vstack(
        [some_points(np.argwhere(unlike > level), 128) for level in (25, 0.7 * unlike.max())]
    )


def some_points(rows_and_columns: Array, count: int) -> Array:
    if not len(rows_and_columns):
        return np.empty((0, 2))
    return rows_and_columns[np.linspace(0, len(rows_and_columns) - 1, count).astype(int), ::-1]


def plain_sample(source: Source, rng: np.random.Generator) -> Sample:
    """Colours are kept, since a class may depend on them."""
    golden, found, variation, labels = _cut(source, rng, shares=(0.6, 0.35, 0.05), zoom=0.08)
    sharpness = rng.uniform(0.1, 0.6)
    return (
        nuisance.shot(golden, sharpness, rng),
        nuisance.shot(found, sharpness, rng),
        variation,
        labels,
    )


def varied_sample(source: Source, rng: np.random.Generator) -> Sample:
    """The same for one class, in other colours and light, and with defects painted in."""
    golden, found, variation, labels = _cut(source, rng, shares=(0.42, 0.5, 0.08), zoom=0.2)
    mask = labels > 0
    if rng.random() < 0.05:
        found, mask = golden.copy(), np.zeros_like(mask)
    # Other colours would make a known variation untrue.
    if rng.random() < (0.2 if variation.any() else 0.7):
        variation = np.zeros_like(variation)
        golden, found = nuisance.restyled(golden, found, mask, rng)
    elif rng.random() < 0.5:
        order = rng.permutation(3)
        golden, found = golden.take(order, axis=2), found.take(order, axis=2)
    if rng.random() < (0.05 if variation.any() else 0.3):
        mask |= synthetic.spoil(found, rng)
    labels = _labels(mask, golden, found)
    if rng.random() < 0.3:
        found = nuisance.roughened(found, rng)
    if rng.random() < 0.2:
        golden, found = (
            nuisance.relit(c, rng) if rng.random() < 0.6 else c for c in (golden, found)
        )
    sharpness = rng.uniform(0.2, 1.1)
    return (
        nuisance.shot(golden, sharpness, rng),
        nuisance.shot(found, sharpness, rng),
        variation,
        labels,
    )


def _cut(
    source: Source, rng: np.random.Generator, *, shares: tuple[float, float, float], zoom: float
) -> Sample:
    """`shares` of the crops are round a defect, round a busy place, and anywhere."""
    points = (source.defect_points, source.busy_points, np.empty(0))[rng.choice(3, p=shares)]
    size = Box.of(source.labels).size
    centre = rng.choice(points) if len(points) else rng.uniform((0, 0), size)
    angle = 90 * rng.integers(4) + (rng.uniform(0, 90) if rng.random() < 0.15 else 0)
    image_from_crop = (
        translation(*(centre + rng.uniform(-22, 22, 2)))
        @ rotation(angle, scale=np.exp(rng.normal(0, zoom)))
        @ np.diag([rng.choice([-1, 1]), 1, 1])
        @ translation(-CROP_PX / 2, -CROP_PX / 2)
    )

    def cut(image: Array, interpolation: int, border: int) -> Array:
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, image_from_crop[:2], (CROP_PX, CROP_PX), None, flags, border)

    golden, found = (
        cut(image, cv2.INTER_LINEAR, cv2.BORDER_REFLECT).astype(np.float32)
        for image in (source.golden, source.found)
    )
    variation, labels = (
        cut(image, cv2.INTER_NEAREST, cv2.BORDER_REFLECT)
        for image in (source.variation, source.labels)
    )
    return golden, found, variation, labels


def _labels(mask: Array, golden: Array, found: Array) -> Array:
    if not mask.any():
        return np.zeros(mask.shape, np.uint8)
    solid = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))
    labels = cv2.dilate(solid, np.ones((9, 9), np.uint8)) * np.uint8(IGNORED)
    count, pieces = cv2.connectedComponents(labels)
    visible = mask & (strongest(np.abs(blurred(golden - found, 1.0))) > synthetic.FAINTEST_LEVELS)
    is_visible = np.bincount(pieces[visible], minlength=count) >= 12
    # A hairline is widened, or the steadied peak could not rise on it.
    labels[(cv2.dilate(solid, np.ones((3, 3), np.uint8)) > 0) & is_visible[pieces.astype(int)]] = 1
    return labels
