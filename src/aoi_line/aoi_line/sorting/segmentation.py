"""Finds what lies on the belt: pixels unlike the empty scene, and unlike the belt around them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from aoi_core.geometry import Array

WORK_PX = 320
"""Frames are shrunk by a whole factor to at most this."""
LEAST_CONTRAST, NOISE_FACTOR = 18, 4
STANDS_OUT, BOLD = 1.5, 3.2
"""By what factor a tenth of an object passes the threshold: anywhere, and beside a seam."""
MOST_GAIN = 2.2
_FLOOR, _RELIT_FRAMES, _LEARN_EVERY, _LEARN_RATE = 8, 3, 4, 0.2
_SMALL, _LARGE, _MARGIN = (np.ones((side, side), np.uint8) for side in (3, 7, 9))


class Rect(NamedTuple):
    x0: float
    y0: float
    x1: float
    y1: float

    @property
    def width(self) -> float:
        return self.x1 - self.x0

    @property
    def height(self) -> float:
        return self.y1 - self.y0

    @property
    def area(self) -> float:
        return (self.x1 - self.x0) * (self.y1 - self.y0)

    @property
    def centre(self) -> complex:
        """x + iy."""
        return complex(self.x0 + self.x1, self.y0 + self.y1) / 2

    def moved(self, by: complex) -> "Rect":
        return Rect(self.x0 + by.real, self.y0 + by.imag, self.x1 + by.real, self.y1 + by.imag)

    def shared(self, other: "Rect") -> float:
        width = min(self.x1, other.x1) - max(self.x0, other.x0)
        return 0 if width <= 0 else width * max(min(self.y1, other.y1) - max(self.y0, other.y0), 0)

    def joined(self, other: "Rect") -> "Rect":
        return Rect(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))


@dataclass(slots=True)
class Blob:
    box: Rect
    """In pixels of the frame."""
    area: float
    is_cut: bool
    """By the border."""
    is_bold: bool


class Segmenter:
    _unlit = 0

    def __init__(self, first: Array, *, least_side_px: float | None = None) -> None:
        self.view = view = _inside_black_bars(first)
        self.factor = -(-max(first.shape[:2]) // WORK_PX)
        height, width = (int(side) // self.factor for side in (view.height, view.width))
        self._size, self._frames = (max(width, 1), max(height, 1)), 0
        self._least_side = (least_side_px or max(first.shape[:2]) / 50) / self.factor
        self.threshold = float(LEAST_CONTRAST)
        self._learn_anew(self._shrunk(first))

    @property
    def is_lit(self) -> bool:
        """The latest frame was exposed about as the scene is."""
        return not self._unlit

    def blobs(self, frame: Array) -> list[Blob]:
        small = self._shrunk(frame)
        gains = self._gains(small)
        self._unlit = 0 if 1 / MOST_GAIN < gains.mean() < MOST_GAIN else self._unlit + 1
        if self._unlit:
            # The light has changed for good, unless there is none or too much.
            if self._unlit > _RELIT_FRAMES and 16 < np.median(small) < 250:
                self._learn_anew(small)
            return []
        if np.abs(gains - 1).max() > 0.02:
            small = cv2.transform(small, np.column_stack([np.diag(gains), _FLOOR * (gains - 1)]))
        self.small, unlike_scene = small, _contrast(small, self.empty)
        contrast = cv2.min(unlike_scene, _contrast(small, self._belt))
        mask = cv2.threshold(contrast, self.threshold, 255, cv2.THRESH_BINARY)[1]
        # An object's light and dark parts meet in a line of the belt's own brightness.
        edged = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _SMALL)
        self.mask: Array = cv2.morphologyEx(edged, cv2.MORPH_OPEN, _SMALL)
        found = list(self._outlines(contrast))
        if self._frames % _LEARN_EVERY == 0:
            self._learn(small, unlike_scene, [outline for outline, _ in found])
        self._frames += 1
        return [self._blob(outline, contrast, is_at_seam) for outline, is_at_seam in found]

    def absorb(self, box: Rect) -> None:
        """What is in this box belongs to the scene."""
        own = box.moved(-complex(*self.view[:2]))
        x0, y0, x1, y1 = (max(round(edge / self.factor), 0) for edge in own)
        place = np.s_[max(y0 - 2, 0) : y1 + 2, max(x0 - 2, 0) : x1 + 2]
        self._scene[place] = self.small[place]
        self._derive()

    def _shrunk(self, frame: Array) -> Array:
        (width, height), factor = self._size, self.factor
        whole = frame[int(self.view.y0) :, int(self.view.x0) :][: height * factor, : width * factor]
        if factor > 2:
            # Four samples a pixel take a fraction of the time of all.
            whole = cv2.resize(
                whole, (2 * width, 2 * height), interpolation=cv2.INTER_NEAREST_EXACT
            )
        return cv2.resize(whole, self._size, interpolation=cv2.INTER_AREA)

    def _learn_anew(self, small: Array) -> None:
        self._scene = _without_objects(small, self.threshold).astype(np.float32)
        self.small, self.mask, self._unlit = small, np.zeros(small.shape[:2], np.uint8), 0
        self._derive()

    def _gains(self, small: Array) -> Array:
        """For each colour, what takes out a change of exposure."""
        ratios = np.atleast_3d((small[::11, ::11] + np.float32(_FLOOR)) / self._probes)
        # On a crowded belt most probes lie on objects, but the rest are as they were.
        is_same = np.abs(ratios - 1).max(axis=2) < 0.04
        chosen = (is_same, self.mask[::11, ::11] == 0, is_same | True)
        ratios = ratios[next(each for each in chosen if each.mean() > 0.2)]
        return 1 / np.partition(ratios, middle := len(ratios) // 2, axis=0)[middle]

    def _outlines(self, contrast: Array) -> Iterator[tuple[Array, bool]]:
        """A belt's seams and patches are faint, and run out to the border."""

        @cache
        def reaching_border() -> Array:
            faint = cv2.dilate((contrast > 0.5 * self.threshold).astype(np.uint8), _SMALL)
            framed = cv2.copyMakeBorder(faint, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=1)
            return cv2.floodFill(framed, None, (0, 0), 2)[1][1:-1, 1:-1] == 2

        def is_at_seam(outline: Array) -> bool:
            return bool(reaching_border()[outline[0, 0, 1], outline[0, 0, 0]])

        for whole in cv2.findContours(self.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            _, _, width, height = cv2.boundingRect(whole)
            if min(width, height) < self._least_side:
                continue
            is_straggly = _area(whole) < 0.5 * width * height and is_at_seam(whole)
            for outline in self._without_thin_lines(whole) if is_straggly else [whole]:
                x, y, width, height = cv2.boundingRect(outline)
                if (area := _area(outline)) < 0.7 * self._least_side * max(width, height):
                    continue
                inside = contrast[y : y + height, x : x + width].ravel()
                rank = len(inside) - 1 - min(int(area / 10), len(inside) - 1)
                strength = np.partition(inside, rank)[rank] / self.threshold
                if strength > BOLD or (strength > STANDS_OUT and not is_at_seam(outline)):
                    yield outline, False
                elif strength > STANDS_OUT and max(width, height) < 3 * min(width, height):
                    # It may be an object after all: it does not count, but the gate hears of it.
                    yield outline, True

    def _without_thin_lines(self, outline: Array) -> Sequence[Array]:
        filled = cv2.drawContours(np.zeros_like(self.mask), [outline], 0, 255, cv2.FILLED)
        opened = cv2.morphologyEx(filled, cv2.MORPH_OPEN, _LARGE)
        return cv2.findContours(opened, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]

    def _blob(self, outline: Array, contrast: Array, is_at_seam: bool) -> Blob:
        x, y, width, height = cv2.boundingRect(outline)
        columns, rows = self._size
        inside = contrast[y : y + height, x : x + width]
        borders = zip(
            (x == 0, y == 0, x + width == columns, y + height == rows),
            (inside[:, :1], inside[:1], inside[:, -1:], inside[-1:]),
            strict=True,
        )
        peak = int(inside.max())
        touching = [int(edge.max()) for touches, edge in borders if touches]
        # A shadow that reaches the border does not cut the object.
        is_cut = is_at_seam or (bool(touching) and max(touching) > 0.4 * peak)
        edges = (self.factor * edge for edge in (x, y, x + width, y + height))
        return Blob(
            Rect(*edges).moved(complex(*self.view[:2])),
            _area(outline) * self.factor**2,
            is_cut,
            peak > BOLD * self.threshold,
        )

    def _learn(self, small: Array, unlike_scene: Array, outlines: list[Array]) -> None:
        """Never under an object, which may stand there for as long as the belt does."""
        covered = cv2.drawContours(np.zeros_like(self.mask), outlines, -1, 255, cv2.FILLED)
        free = cv2.bitwise_not(cv2.dilate(covered, _MARGIN))
        cv2.accumulateWeighted(small, self._scene, _LEARN_RATE, free)
        middle_of_belt = 0.5 * (1 - self.mask.mean() / 255)
        noise = float(np.quantile(unlike_scene[::8, ::8], middle_of_belt, method="lower"))
        self.threshold = max(LEAST_CONTRAST, NOISE_FACTOR * noise)
        self._derive(belt=self._frames % (4 * _LEARN_EVERY) == 0)

    def _derive(self, *, belt: bool = True) -> None:
        self.empty = cv2.convertScaleAbs(self._scene)
        self._probes = self._scene[::11, ::11] + _FLOOR
        if belt:
            self._belt = _smoothed(self.empty)


def _inside_black_bars(frame: Array) -> Rect:
    """Phones and editors pad a video with them."""
    lit = (frame if frame.ndim == 2 else frame.max(axis=2)) > 12
    spans = []
    for axis in (0, 1):
        shares = lit.mean(axis=axis)
        [places] = np.nonzero(shares > 0.02)
        # On a black belt, only the objects are lit, and none spans the picture.
        is_padded = len(places) > len(shares) / 3 and np.median(shares[places]) > 0.95
        start, end = (int(places[0]), int(places[-1]) + 1) if is_padded else (0, len(shares))
        # The bar's edge is blurred.
        spans.append((start and start + 3, end - 3 * (end < len(shares))))
    (x0, x1), (y0, y1) = spans
    return Rect(x0, y0, x1, y1)


def _area(outline: Array) -> float:
    """In whole pixels, of which the outline passes through the outermost."""
    return cv2.contourArea(outline) + cv2.arcLength(outline, True) / 2 + 1


def _contrast(picture: Array, other: Array) -> Array:
    difference = cv2.absdiff(picture, other)
    if difference.ndim == 2:
        return difference
    blue, green, red = cv2.split(difference)
    return cv2.max(cv2.max(blue, green), red)


def _smoothed(picture: Array) -> Array:
    """The median of about half the picture around each place."""
    height, width = picture.shape[:2]
    step = max(height, width) / 32
    coarse = cv2.resize(picture, (max(round(width / step), 1), max(round(height / step), 1)))
    # Repeating the border would make what touches it count for more.
    mirrored = cv2.copyMakeBorder(coarse, 7, 7, 7, 7, cv2.BORDER_REFLECT)
    return cv2.resize(cv2.medianBlur(mirrored, 15)[7:-7, 7:-7], (width, height))


def _without_objects(first: Array, threshold: float) -> Array:
    """A first guess at the empty scene. What spans it, such as a rail, is no object."""
    belt, (rows, columns) = _smoothed(first), first.shape[:2]
    unlike = (_contrast(first, belt) > 0.7 * threshold).astype(np.uint8)
    objects = np.zeros_like(unlike)
    for outline in cv2.findContours(unlike, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        _, _, width, height = cv2.boundingRect(outline)
        if width < columns and height < rows:
            cv2.drawContours(objects, [outline], 0, 255, cv2.FILLED)
    return cv2.copyTo(belt, cv2.dilate(objects, _SMALL), first.copy())
