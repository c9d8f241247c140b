"""The mean and the spread of aligned good boards, with all of them and with one held out."""

import cv2
import numpy as np

from aoi_core.geometry import Array
from aoi_recipe import screen


class Variation:
    """Of one region of two or more boards."""

    def __init__(self, crops: Array) -> None:
        self._crops, self._count = crops, len(crops)
        self._total = crops.sum(axis=0, dtype=np.float32)
        self._mean = screen.smoothed(self._total / self._count)
        self._squares = np.zeros_like(self._mean)
        for crop in crops:
            cv2.accumulateSquare(screen.smoothed(crop) - self._mean, self._squares)

    def of_all(self) -> tuple[Array, Array]:
        return _levels(self._total / self._count, self._squares / (self._count - 1))

    def without(self, index: int) -> tuple[Array, Array]:
        count, crop = self._count, self._crops[index]
        own = np.square(screen.smoothed(crop) - self._mean) * (count / (count - 1))
        return _levels(
            (self._total - crop) / (count - 1), (self._squares - own) / max(count - 2, 1)
        )


def _levels(mean: Array, variance: Array) -> tuple[Array, Array]:
    return cv2.convertScaleAbs(mean), cv2.convertScaleAbs(screen.spread_from(variance))
