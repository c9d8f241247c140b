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
from aoi_inspection.appearance.planting import with_defects
from aoi_inspection.appearance.probes import with_probes
from aoi_recipe.appearance.model import CELL_PX, Appearance, Level, describe, evidence_of, steadied
from aoi_recipe.appearance.neighbours import nearest

MIN_BOARDS = 3
PIXELS = 66_000
FEATURES = 128
ODD_MARGIN = 1.5
PROBED_BOARDS, PROVING_BOARDS = 3, 5


class _Plan(NamedTuple):
    reduction: int
    radius: int
    boards: int
    """The most that are kept."""
    is_main: bool
    """Only the main level may fail a good board so as to find a probe."""


LEVELS = _Plan(1, 1000, 16, False), _Plan(2, 1000, 50, True)


class Trial(NamedTuple):
    """What the specimens scored while they were held out. From 1, evidence is a defect."""

    held_out: dict[int, tuple[Box, float]]
    """By specimen, its worst place and the evidence there."""
    planted: list[tuple[str, Box, float]]
    odd: dict[int, Array]
    """The specimens that were not learned, each with its worst pixel."""


def working_frame(extent: Box) -> tuple[Box, Transform]:
    """The picture in which `extent` is looked at, and the transform to it."""
    scale = min(1.0, math.sqrt(PIXELS / extent.area))
    width, height = (4 * CELL_PX * max(2, round(s * scale / 4 / CELL_PX)) for s in extent.size)
    shrink = resizing(width / extent.width, height / extent.height)
    return Box(0, 0, width, height), shrink @ translation(-extent.x0, -extent.y0)


def learn_appearance(
    pictures: Sequence[Array],
    judged: Array,
    small_from_board: Transform,
    *,
    backbone_file: bytes,
    seed: int,
) -> tuple[Appearance, Trial]:
    """`judged` has a mask per picture."""
    backbone, odd, good = Backbone(backbone_file), dict[int, Array](), list(range(len(pictures)))
    studies = [_Study(backbone, pictures, judged, plan) for plan in LEVELS]
    for study in reversed(studies):
        study.hold_out(good)
        if study.plan.is_main and (odd := study.odd_boards()):
            study.hold_out(good := [index for index in good if index not in odd])
    levels = [study.level() for study in studies]

    def evidence(index: int, distances: Sequence[Array]) -> Array:
        return (
            evidence_of(
                [each / level.limit for each, level in zip(distances, levels, strict=True)],
                Box.of(pictures[0]),
            )
            * judged[index]
        )

    trial = Trial({}, [], odd)
    for n, index in enumerate(good):
        own = evidence(index, [study.distances[n] for study in studies])
        y, x = np.argwhere(own == own.max())[0].tolist()
        trial.held_out[index] = Box(x, y, x + 1, y + 1).grown(CELL_PX), float(own.max())
    for n, index in enumerate(good[:PROVING_BOARDS]):
        kinds, boxes, spoiled = zip(
            *with_defects(pictures[index], judged[index], seed + n), strict=True
        )
        by_level = [study.as_if_held_out(n, spoiled) for study in studies]
        for kind, box, *distances in zip(kinds, boxes, *by_level, strict=True):
            trial.planted.append((kind, box, float(evidence(index, distances)[box.slices].max())))
    return Appearance(backbone_file, small_from_board, pictures[0], tuple(levels)), trial


class _Study:
    """Of the good boards at one level."""

    def __init__(
        self,
        backbone: Backbone,
        pictures: Sequence[Array],
        judged: Array,
        plan: _Plan,
    ) -> None:
        self._backbone, self._pictures, self.plan = backbone, pictures, plan
        self._grid = [side // CELL_PX // plan.reduction for side in judged.shape[1:]]
        self._cells = np.stack([self._describe(picture) for picture in pictures])
        self._masks = np.stack(
            [cv2.resize(m.astype(np.uint8), self._grid[::-1]) > 0 for m in judged]
        )
        self._anywhere = self._masks.max(axis=0)

    def hold_out(self, good: Sequence[int]) -> None:
        """Each good board's distances, with a projection and a bank that know nothing of it."""
        self._good = np.array(good)
        chosen = np.unique(np.linspace(0, len(good) - 1, self.plan.boards).round().astype(int))
        self._kept = self._good[chosen]
        self.distances = np.empty((len(good), *self._grid), np.float32)
        self._probes: list[tuple[int, Array, list[Box]]] = []
        folds = min(len(good), max(3, 40 // len(good)))
        self._projections = [
            self._whitening(np.setdiff1d(self._good, self._good[start::folds]))
            for start in range(folds)
        ]
        for start in range(folds):
            held = self._good[start::folds]
            asked, own = [self._cells[index] for index in held], list(held)
            if is_probed := self.plan.is_main and start < PROBED_BOARDS:
                spoiled, boxes = with_probes(self._pictures[held[0]], self._masks[held[0]], start)
                asked, own = [*asked, self._describe(spoiled)], [*own, held[0]]
            distances = self._distances_of(asked, own, self._projections[start])
            self.distances[start::folds] = distances[: len(held)]
            if is_probed:
                self._probes.append((start, distances[-1], boxes))

    def as_if_held_out(self, n: int, pictures: Sequence[Array]) -> Array:
        """The distances of changed pictures of the `n`th good board."""
        asked, own = list(map(self._describe, pictures)), [self._good[n]] * len(pictures)
        return self._distances_of(asked, own, self._projections[n % len(self._projections)])

    def _distances_of(self, asked: Sequence[Array], own: Sequence[int], projection: Array) -> Array:
        kept = self._kept
        return steadied(
            nearest(
                _projected(asked, projection),
                _projected([self._cells[index] for index in kept], projection),
                radius=self.plan.radius,
                own=np.where(np.isin(own, kept), np.searchsorted(kept, own), -1),
            )
        )

    def odd_boards(self) -> dict[int, Array]:
        ratios = self._ratios()
        peaks = ratios.max(axis=(1, 2))
        [odd] = np.nonzero(peaks > odd_from(peaks, ODD_MARGIN))
        return {
            int(self._good[n]): (np.argwhere(ratios[n] == peaks[n])[0, ::-1] + 0.5)
            * CELL_PX
            * self.plan.reduction
            for n in odd
            if len(peaks) - len(odd) >= MIN_BOARDS
        }

    def level(self) -> Level:
        """Above every good board, unless a tenth of the probes would then escape."""
        peaks = self._ratios().max(axis=(1, 2))
        threshold = limit_from(peaks, over_typical=1.15, over_worst=1.06)
        # A few specimens that are nearly odd must not blunt the recipe for all.
        threshold = min(
            threshold, max(ODD_MARGIN * np.median(peaks), 1.02 * np.quantile(peaks, 0.8))
        )
        probes = [
            (distances / self._usual(without=n))[box.slices].max()
            for n, distances, boxes in self._probes
            for box in boxes
        ]
        if self.plan.is_main:
            wanted = np.percentile(probes, 10) if probes else 0
            share = np.clip(1 - 2.5 / len(peaks), 0.55, 0.8)
            # Held out, a board has one fewer to match, which tells where there are few.
            least = 1.02 * np.quantile(peaks, share)
            threshold = min(threshold, max(wanted, least))
        projection = self._whitening(self._good)
        bank = _projected([self._cells[index] for index in self._kept], projection)
        return Level(self.plan.radius, projection, bank, np.float32(threshold) * self._usual())

    def _describe(self, picture: Array) -> Array:
        return describe(self._backbone, picture, self._grid).astype(np.float16)

    def _ratios(self) -> Array:
        ratios = [distance / self._usual(without=n) for n, distance in enumerate(self.distances)]
        return self._masks[self._good] * ratios

    def _usual(self, without: int | None = None) -> Array:
        others = self.distances if without is None else np.delete(self.distances, without, axis=0)
        own = blurred(others.mean(axis=0), 1.5)
        return np.full_like(own, np.percentile(own[self._anywhere], 75) + 1e-3)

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
