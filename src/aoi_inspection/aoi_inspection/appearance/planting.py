"""Defects that a loose recipe must catch, planted in a specimen that it has not seen."""

from collections.abc import Iterator

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_core.images import blurred
from aoi_inspection.board.silhouette import depth_of

_SIDE_SHARE = 0.3
"""Of the root of the object's area."""


def with_defects(picture: Array, mask: Array, seed: int) -> Iterator[tuple[str, Box, Array]]:
    """The kind, the box and the picture of a hole, a gap that parts it, and a foreign object."""
    rng, depth = np.random.default_rng(seed), depth_of(np.pad(mask, 1))[1:-1, 1:-1]
    inner = np.argwhere(depth > 0.6 * depth.max())[:, ::-1]
    radius = max(3, round(_SIDE_SHARE * np.sqrt(mask.sum()) / 2))
    own = np.median(picture[mask], axis=0)
    background = np.zeros(3) if mask.all() else np.median(picture[~mask], axis=0)
    foreign = (own + rng.permutation((90, 128, 166))) % 256
    for kind, colour, axes in (
        ("missing", background, (radius, radius)),
        ("missing", background, (3 * radius, radius // 3 + 1)),
        ("foreign_object", foreign, (radius, 2 * radius // 3)),
    ):
        shape, centre = np.zeros(mask.shape, np.uint8), rng.choice(inner).tolist()
        cv2.ellipse(shape, centre, axes, rng.uniform(0, 180), 0, 360, 1, -1)
        x, y, width, height = cv2.boundingRect(shape)
        share = blurred(shape.astype(np.float32), 0.7)[..., None]
        spoiled = (picture * (1 - share) + colour * share).astype(np.uint8)
        yield kind, Box(x, y, x + width, y + height), spoiled
