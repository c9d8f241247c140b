"""Learns the appearance of good boards, and its limits from each board held out in turn."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, Transform, resizing, translation
from aoi_core.images import blurred
from aoi_inference.backbone import Backbone
from aoi_inspection.appearance.held_out import limit_from, odd_from
from aoi_inspection.appearance.probes import with_probes
from aoi_recipe.appearance.model import CELL_PX, Appearance, Level, describe, steadied
from aoi_recipe.appearance.neighbours import nearest

MIN_BOARDS = 3
MAX_PIXELS, LOOSE_PIXELS = 900_000, 66_000
FEATURES = 128
OWN_PLACE_SHARE = 0.3
ODD_MARGIN = 1.5
PROBED_BOARDS = 3


class _Plan(NamedTuple):
    reduction: int
    radius: int
    boards: int
    """The most that are kept."""
    is_main: bool
    """Only the main level may fail a good board so as to find a probe."""


RIGID_LEVELS = _Plan(1, 1, 50, True), _Plan(2, 5, 16, False)
LOOSE_LEVELS = _Plan(1, 1000, 16, False), _Plan(2, 1000, 50, True)


def working_frame(extent: Box, *, loose: bool) -> tuple[Box, Transform]:
    """The picture in which `extent` is looked at, and the transform to it."""
    scale = min(1.0, math.sqrt((LOOSE_PIXELS if loose else MAX_PIXELS) / extent.area))
    width, height = (4 * CELL_PX * max(2, round(s * scale / 4 / CELL_PX)) for s in extent.size)
    shrink = resizing(width / extent.width, height / extent.height)
    return Box(0, 0, width, height), shrink @ translation(-extent.x0, -extent.y0)


def learn_appearance(
    pictures: Sequence[Array],
    judged: Array,
    golden: Array,
    small_from_board: Transform,
    *,
    backbone_file: bytes,
    loose: bool,
) -> tuple[Appearance, dict[int, Array]]:
    """Also returns the boards that are odd, and so not learned, each with its worst pixel.

    `judged` has a mask per picture.
    """
    backbone, levels, odd = Backbone(backbone_file), list[Level](), dict[int, Array]()
    for plan in LOOSE_LEVELS if loose else RIGID_LEVELS:
        study = _Study(
            backbone, pictures, judged, plan, own_place_share=OWN_PLACE_SHARE * (not loose)
        )
        study.hold_out([index for index in range(len(pictures)) if index not in odd])
        if plan.is_main and (found := study.odd_boards()):
            odd |= found
            study.hold_out([index for index in range(len(pictures)) if index not in odd])
        levels.append(study.level())
    return Appearance(backbone_file, small_from_board, golden, tuple(levels)), odd


class _Study:
    """Of the good boards at one level."""

    def __init__(
        self,
        backbone: Backbone,
        pictures: Sequence[Array],
        judged: Array,
        plan: _Plan,
        own_place_share: float,
    ) -> None:
        self._backbone, self._pictures, self._plan = backbone, pictures, plan
        self._own_place_share = own_place_share
        self._grid = [side // CELL_PX // plan.reduction for side in judged.shape[1:]]
        self._cells = np.stack([self._describe(picture) for picture in pictures])
        self._masks = np.stack(
            [cv2.resize(m.astype(np.uint8), self._grid[::-1]) > 0 for m in judged]
        )
        self._anywhere = self._masks.max(axis=0)

    def hold_out(self, good: Sequence[int]) -> None:
        """Each good board's distances, with a projection and a bank that know nothing of it."""
        self._good = np.array(good)
        chosen = np.unique(np.linspace(0, len(good) - 1, self._plan.boards).round().astype(int))
        self._kept = kept = self._good[chosen]
        self._distances = np.empty((len(good), *self._grid), np.float32)
        self._probes: list[tuple[int, Array, list[Box]]] = []
        folds = min(len(good), max(3, 40 // len(good)))
        for start in range(folds):
            held = self._good[start::folds]
            asked, own = [self._cells[index] for index in held], list(held)
            if is_probed := self._plan.is_main and start < PROBED_BOARDS:
                spoiled, boxes = with_probes(self._pictures[held[0]], self._masks[held[0]], start)
                asked, own = [*asked, self._describe(spoiled)], [*own, held[0]]
            projection = self._whitening(np.setdiff1d(self._good, held))
            distances = steadied(
                nearest(
                    _projected(asked, projection),
                    _projected([self._cells[index] for index in kept], projection),
                    radius=self._plan.radius,
                    own=np.where(np.isin(own, kept), np.searchsorted(kept, own), -1),
                )
            )
            self._distances[start::folds] = distances[: len(held)]
            if is_probed:
                self._probes.append((start, distances[-1], boxes))

    def odd_boards(self) -> dict[int, Array]:
        ratios = self._ratios()
        peaks = ratios.max(axis=(1, 2))
        [odd] = np.nonzero(peaks > odd_from(peaks, ODD_MARGIN))
        return {
            int(self._good[n]): (np.argwhere(ratios[n] == peaks[n])[0, ::-1] + 0.5)
            * CELL_PX
            * self._plan.reduction
            for n in odd
            if len(peaks) - len(odd) >= MIN_BOARDS
        }

    def level(self) -> Level:
        """Above every good board, unless a tenth of the probes would then escape."""
        peaks = self._ratios().max(axis=(1, 2))
        threshold = limit_from(peaks, over_typical=1.15, over_worst=1.06)
        probes = [
            (distances / self._usual(without=n))[box.slices].max()
            for n, distances, boxes in self._probes
            for box in boxes
        ]
        if self._plan.is_main:
            wanted = np.percentile(probes, 10) if probes else 0
            share = np.clip(1 - 2.5 / len(peaks), 0.55, 0.8)
            # Held out, a board has one fewer to match, which tells where there are few.
            least = 1.02 * np.quantile(peaks, share)
            threshold = min(threshold, max(wanted, least))
        projection = self._whitening(self._good)
        bank = _projected([self._cells[index] for index in self._kept], projection)
        return Level(self._plan.radius, projection, bank, np.float32(threshold) * self._usual())

    def _describe(self, picture: Array) -> Array:
        return describe(self._backbone, picture, self._grid).astype(np.float16)

    def _ratios(self) -> Array:
        ratios = [distance / self._usual(without=n) for n, distance in enumerate(self._distances)]
        return self._masks[self._good] * ratios

    def _usual(self, without: int | None = None) -> Array:
        """Few boards say little about one place, so it is mostly held to the board's usual."""
        others = self._distances if without is None else np.delete(self._distances, without, axis=0)
        own, share = blurred(others.mean(axis=0), 1.5), self._own_place_share
        return share * own + (1 - share) * float(np.percentile(own[self._anywhere], 75)) + 1e-3

    def _whitening(self, boards: Array) -> Array:
        """Even out what varies between boards at one place, then keep what tells places apart."""
        step = self._anywhere.sum() * len(boards) // 16_000 + 1
        rows, columns = (axis[::step] for axis in np.nonzero(self._anywhere))
        sample = self._cells[boards[:, None], rows, columns].astype(np.float32)
        within, total = (
            np.cov(each.reshape(-1, each.shape[2]).T, dtype=np.float32)
            for each in (sample - sample.mean(axis=0), sample)
        )
        sizes, directions = np.linalg.eigh(within)
        even = directions / np.sqrt(np.maximum(sizes, 0) + 0.1 * sizes.mean() + 1e-7)
        _, telling = np.linalg.eigh(even.T @ total @ even)
        return (even @ telling[:, -FEATURES:]).astype(np.float32)


def _projected(boards: Sequence[Array], projection: Array) -> Array:
    return np.stack(
        [(cells.astype(np.float32) @ projection).astype(np.float16) for cells in boards]
    )
