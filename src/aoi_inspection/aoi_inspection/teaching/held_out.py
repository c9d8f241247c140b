"""Inspects each taught board against the others."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_core.images import overlaid
from aoi_core.threads import in_threads
from aoi_inference.siamese.model import PairModel
from aoi_inspection.board.window import RIM_PX, TILE_PX, AlignedWindow
from aoi_inspection.parts.detector import PartDetector
from aoi_inspection.parts.teaching import TaughtParts
from aoi_inspection.surface import limits
from aoi_inspection.surface.detector import SurfaceDetector
from aoi_inspection.surface.reference import LEAST_PLAY_PX, PLAY_MARGIN
from aoi_inspection.surface.scoring import Scores
from aoi_recipe.recipe import Recipe


class HeldOut:
    """One taught board, with the recipe as the others would have made it."""

    def __init__(self, recipe: Recipe, parts: TaughtParts, index: int, model: PairModel) -> None:
        self.board, self._mask = recipe.boards[index], recipe.scope()
        if len(recipe.boards) > 1:
            assert recipe.play_px is not None
            recipe = replace(
                recipe,
                parts=parts.without(index).parts,
                boards=[board for n, board in enumerate(recipe.boards) if n != index],
                # This board's own lean is in the play, so it does without the margin.
                play_px=np.maximum(recipe.play_px / PLAY_MARGIN, LEAST_PLAY_PX),
            )
        self._recipe, self._surface = recipe, SurfaceDetector(recipe, model)
        self._parts = PartDetector(recipe, self._mask)

    def region_for(self, core: Box) -> Box:
        boxes = self._surface.region_for(core), self._parts.region_for(core)
        return Box.around(np.vstack([box.corners for box in boxes])).intersection(
            self._recipe.board
        )

    def measure(self, core: Box, picture: Array | None = None, *, parts: bool = True) -> Scores:
        """`picture` stands in for the board in the core's region."""
        recipe, region = self._recipe, self.region_for(core)
        golden = mean_of([board[region.slices] for board in recipe.boards])
        judged = np.zeros(region.size[::-1], bool)
        inner = recipe.board.grown(-RIM_PX).slices_in(region)
        judged[inner] = self._mask.judged(region)[inner]
        seen = np.array(self.board[region.slices]) if picture is None else picture
        found = overlaid(golden, seen, judged)
        window = AlignedWindow(region, core, golden, found, seen, judged, judged, 0, np.eye(3))
        placed = self._parts.look(window).placed if parts else None
        return self._surface.measure(window, placed)


def mean_of(pictures: Sequence[Array]) -> Array:
    total = np.zeros(pictures[0].shape, np.float32)
    for picture in pictures:
        cv2.accumulate(picture, total)
    return cv2.convertScaleAbs(total, alpha=1 / len(pictures))


def judged_tiles(recipe: Recipe) -> list[Box]:
    return [tile for tile in recipe.board.tiles(TILE_PX) if recipe.scope().judged(tile).any()]


def peaks_of(
    boards: Sequence[HeldOut], recipe: Recipe, counter: Callable[[int], Callable[[], object]]
) -> Array:
    """By board, check and cell, the highest measure."""
    peaks, noting = np.stack([limits.blank_peaks(recipe.board)] * len(boards)), threading.Lock()
    work = [(n, tile) for tile in judged_tiles(recipe) for n in range(len(boards))]

    def measure(job: tuple[int, Box]) -> None:
        index, tile = job
        scores = boards[index].measure(tile)
        with noting:
            limits.note_peaks(peaks[index], scores, boards[index].region_for(tile))

    advance = counter(len(work))
    for _ in in_threads(measure, work):
        advance()
    return peaks
