"""Learns a recipe from aligned good boards, and sets its limits on each of them held out."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from aoi_core.clock import Stopwatch
from aoi_core.geometry import Array, Box
from aoi_core.images import overlaid
from aoi_core.threads import THREADS, in_threads
from aoi_inference.siamese.model import PairModel
from aoi_inspection.board.photometry import extra_blur_px
from aoi_inspection.board.window import MAX_BLUR_PX, RIM_PX, TILE_PX, AlignedWindow
from aoi_inspection.parts.learning import LearnedParts
from aoi_inspection.parts.reference import compose, region_for
from aoi_inspection.surface import limits
from aoi_inspection.surface.evidence import weigh
from aoi_inspection.surface.specks import with_specks_weakened
from aoi_inspection.surface.variation import Variation
from aoi_recipe.recipe import Recipe

_TILES_IN_MEMORY = 100


def learn_pixels(
    first: Recipe,
    boards: Array,
    parts: LearnedParts,
    model: PairModel,
    on_step: Callable[[], object],
) -> tuple[Recipe, Array]:
    """The recipe with its mean and spread; and per board, its peaks against the other boards."""
    board, scope, noting = first.board, first.scope(), threading.Lock()
    golden, spread = np.array(boards[0]), np.zeros(boards.shape[1:], np.uint8)
    peaks = np.zeros((len(boards), 3, *limits.grid_of(board)), np.float16)

    def learn(core: Box) -> None:
        near = [known for known in parts.known if known.extent.overlaps(core)]
        region = region_for(core, near).intersection(board)
        inner, judged = core.within(region).slices, scope.judged(region)
        judged &= _inside(board.grown(-RIM_PX), region)
        if judged[inner].any():
            crops = np.array(boards[:, *region.slices])
            variation = Variation(crops)
            golden[core.slices], spread[core.slices] = (each[inner] for each in variation.of_all())
            for index, crop in enumerate(crops):
                others, their_spread = variation.without(index)
                found = overlaid(others, crop, judged)
                blur_px = min(extra_blur_px(found, others), MAX_BLUR_PX)
                view = AlignedWindow(
                    region, core, others, found, crop, judged, judged, blur_px, np.eye(3)
                )
                held_out = [parts.without(known, index, boards[index]) for known in near]
                reference = compose(view, their_spread, held_out, first)
                evidence = weigh(
                    reference.view,
                    reference.spread,
                    model,
                    sure=first.sure_deviation,
                    watch=Stopwatch(),
                )
                evidence = with_specks_weakened(evidence, reference, first)
                with noting:
                    limits.note_peaks(peaks[index], evidence, view)

    threads = min(THREADS, _TILES_IN_MEMORY // len(boards))
    for _ in in_threads(learn, board.tiles(TILE_PX), threads):
        on_step()
    return replace(first, golden=golden, spread=spread, parts=parts.known), peaks


def unlearn(boards: Array, odd: dict[int, list[Box]], parts: Sequence[Box]) -> None:
    """Cover each odd place, and any part that it touches, with that of a board that is not odd."""
    for index, places in odd.items():
        for place in places:
            touched = [box.corners for box in (place, *parts) if box.overlaps(place)]
            box = Box.around(np.vstack(touched)).intersection(Box.of(boards[0]))
            sound = (n for n in range(len(boards)) if not any(map(box.overlaps, odd.get(n, ()))))
            boards[index, *box.slices] = boards[next(sound, index), *box.slices]


def _inside(box: Box, region: Box) -> Array:
    mask = np.zeros(region.size[::-1], bool)
    mask[box.slices_in(region)] = True
    return mask
