"""Correlates two tiles coarsely, over all offsets near the expected one."""

from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_core.images import blurred, grey
from aoi_stitching.subpixel import MIN_OVERLAP_PX, fixed_on_the_sensor

MIN_PEAK, RIVAL_SHARE = 0.3, 0.7


@dataclass(frozen=True)
class Peak:
    score: float
    offset_px: Array


def strips(tile: Array, expected_px: Array, reach_px: int) -> tuple[Box, Box]:
    """The parts of the first tile and of the second that could overlap."""
    whole, (x, y) = Box.of(tile), np.round(expected_px).astype(int).tolist()
    one, other = (whole.moved(n * x, n * y).grown(reach_px).intersection(whole) for n in (1, -1))
    return one, other


class Correlation:
    def __init__(self, first: Array, second: Array, expected_px: Array, reach_px: int) -> None:
        narrow_px = float((Box.of(first).size - np.abs(expected_px)).min())
        self._shrink = shrink = int(np.clip(narrow_px // 20, 1, 4))
        one, other = strips(first, expected_px, reach_px)
        (a, a_twin), (b_twin, b) = (
            [_coarse_detail(tile[box.slices], shrink) for tile in (first, second)]
            for box in (one, other)
        )
        self._all = a, b
        self._scene = a * ~fixed_on_the_sensor(a, a_twin, 7), b * ~fixed_on_the_sensor(b, b_twin, 7)
        self._corners = np.subtract(one[:2], other[:2])
        self._reach = reach_px // shrink + 1
        middle = np.round((expected_px - self._corners) / shrink).astype(int)
        self._xs, self._ys = (
            centre + np.arange(-self._reach, self._reach + 1) for centre in middle
        )

    @property
    def fixed_share(self) -> float:
        """How much of the detail stays put on the sensor: dust, or a pattern in step with it."""
        return 1 - sum(cv2.norm(x) ** 2 for x in self._scene) / sum(
            cv2.norm(x) ** 2 + 1e-9 for x in self._all
        )

    def peaks(self, *, with_fixed: bool = False) -> list[Peak]:
        """The best offset and its rivals, best first."""
        scores = self._scores(*(self._all if with_fixed else self._scene))
        floor = max(MIN_PEAK, RIVAL_SHARE * scores.max())
        tops = np.argwhere(scores >= np.maximum(cv2.dilate(scores, np.ones((3, 3))), floor))
        places = tops[np.argsort(-scores[*tops.T], kind="stable")].tolist()
        # Along stripes the score is a ridge, whose top is chance: its far end is a rival too.
        ridge = np.argwhere(scores >= max(MIN_PEAK, 0.95 * scores.max()))
        if places and (lengths := np.abs(ridge - places[0]).max(axis=1)).max() > 3:
            end = ridge[lengths.argmax()].tolist()
            places = [places[0], end, *(place for place in places[1:] if place != end)]
        return [
            Peak(
                float(scores[y, x]),
                np.array([self._xs[x], self._ys[y]]) * self._shrink + self._corners,
            )
            for y, x in places
        ]

    def _scores(self, a: Array, b: Array) -> Array:
        """Normalised over each offset's own overlap."""
        xs, ys, reach = self._xs, self._ys, self._reach
        size = [
            cv2.getOptimalDFTSize(side + 2 * reach + 2) for side in np.maximum(a.shape, b.shape)
        ]
        one, other = (
            cv2.dft(np.pad(x, [(0, n) for n in np.subtract(size, x.shape)])) for x in (a, b)
        )
        wrapped = cv2.idft(cv2.mulSpectrums(one, other, 0, conjB=True), flags=cv2.DFT_SCALE)
        energies = _covered(a * a, b.shape, xs, ys) * _covered(b * b, a.shape, -xs, -ys)
        scores = wrapped[np.ix_(ys % size[0], xs % size[1])] / np.sqrt(energies + 1e-6)
        # Slivers correlate by chance, and more so the thinner they are.
        area = _covered(np.ones_like(a), b.shape, xs, ys)
        thinnest = max(MIN_OVERLAP_PX / self._shrink, 4) * max(a.shape) * 0.8
        return np.where(area >= min(thinnest, area[reach, reach]), scores, 0)


def _coarse_detail(image: Array, shrink: int) -> Array:
    rows, columns = (side // shrink for side in image.shape[:2])
    levels = grey(image[: rows * shrink, : columns * shrink])
    small = cv2.resize(levels, (columns, rows), interpolation=cv2.INTER_AREA).astype(np.float32)
    return blurred(small, 0.7) - cv2.blur(small, (7, 7))


def _covered(values: Array, other_shape: tuple[int, ...], xs: Array, ys: Array) -> Array:
    """For each place of the other array's corner, the sum of the values that it covers."""
    table = cv2.integral(values, sdepth=cv2.CV_64F)
    (y0, y1), (x0, x1) = (
        (np.clip(starts, 0, side), np.clip(starts + extent, 0, side))
        for starts, side, extent in zip((ys, xs), values.shape, other_shape, strict=True)
    )
    rows = table[y1] - table[y0]
    return np.maximum(rows[:, x1] - rows[:, x0], 0)
