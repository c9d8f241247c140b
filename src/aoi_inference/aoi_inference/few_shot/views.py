"""Squares of a few examples, turned, scaled and relit."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, rotation, translation
from aoi_core.images import blurred, is_grey
from aoi_inference.few_shot.support import Example, working_scale

ZOOM, GAIN, TINT = 0.45, 0.25, 0.08
"""As logarithms."""


class Views:
    def __init__(self, examples: Sequence[Example], good: Sequence[Array], seed: int) -> None:
        """`good` pictures show no such defect."""
        self.scale, self.rng = working_scale(examples), np.random.default_rng(seed)
        self._examples, self._count = examples, 0
        self._points = [cv2.findNonZero(e.mask.astype(np.uint8)).reshape(-1, 2) for e in examples]
        self._good = [Example(each, np.zeros(each.shape[:2], bool)) for each in good]

    def __call__(self, count: int, side_px: int) -> tuple[Array, Array]:
        """Pictures, and each pixel's share of the defect. Most are aimed at one."""
        pictures, masks = zip(*(self._next(side_px) for _ in range(count)), strict=True)
        return np.array(pictures), np.array(masks)

    def _next(self, side_px: int) -> tuple[Array, Array]:
        rng, turn, self._count = self.rng, self._count % 4, self._count + 1
        number = int(rng.integers(len(self._examples)))
        zoom = self.scale * math.exp(rng.uniform(-ZOOM, ZOOM))
        example, reach = self._examples[number], side_px / zoom / 2
        if turn < (2 if self._good else 3):
            centre = rng.choice(self._points[number]) + rng.uniform(-0.7, 0.7, 2) * reach
        else:
            if self._good and rng.random() < 0.75:
                example = self._good[rng.integers(len(self._good))]
            centre = rng.uniform(0, Box.of(example.mask).size)
        picture, mask = _cut(example, centre, zoom, side_px, rng)
        light = rng.normal(0, GAIN) + rng.normal(0, TINT, 3) * (not is_grey(picture))
        picture = picture * np.exp(light).astype(np.float32) + np.float32(rng.normal(0, 5))
        return picture.clip(0, 255), mask / np.float32(255)


def _cut(
    example: Example, centre: Array, zoom: float, side_px: int, rng: np.random.Generator
) -> list[Array]:
    whole, reach, half = Box.of(example.mask), side_px / zoom / 2, (side_px - 1) / 2
    least = np.minimum(reach, np.divide(whole.size, 2))
    centre = np.clip(centre, least, whole.size - least)
    near = Box.around([centre]).grown(math.ceil(1.5 * reach)).intersection(whole)
    turn = rotation(90 * rng.integers(4) + rng.normal(0, 5))
    mirror = np.diag([rng.choice([-1, 1]) / zoom, 1 / zoom, 1])
    near_from_view = translation(*centre - near[:2]) @ turn @ mirror @ translation(-half, -half)
    return [
        cv2.warpAffine(
            blurred(each, 0.45 * max(1 / zoom - 1, 0)),
            near_from_view[:2],
            (side_px, side_px),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REFLECT,
        )
        for each in (example.image[near.slices], example.mask[near.slices] * np.uint8(255))
    ]
