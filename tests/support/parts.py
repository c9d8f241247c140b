"""Runs the part detector alone, on pictures that are already aligned."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aoi_core.geometry import Box
from aoi_core.images import overlaid
from aoi_inspection.board.window import AlignedWindow
from aoi_inspection.parts.detector import PartDetector
from aoi_inspection.parts.teaching import teach_parts
from aoi_inspection.teaching.options import Listener, TeachOptions
from aoi_recipe.parts.known import KnownPart
from aoi_recipe.recipe import Recipe


class Examined(NamedTuple):
    defects: list
    results: dict
    exclusions: dict

    @property
    def calls(self):
        return sorted((defect.part, defect.kind) for defect in self.defects)


def taught_parts(parts, boards, **fields):
    boards = np.array(boards)
    golden = (boards.sum(axis=0, dtype=np.uint16) // len(boards)).astype(np.uint8)
    spread = np.ptp(boards, axis=0) // 2
    recipe = Recipe(golden, spread, Box.of(golden).corners.astype(int))
    recipe = replace(recipe, parts=tuple(KnownPart(part, 0, 0, ()) for part in parts), **fields)
    return teach_parts(recipe, boards, TeachOptions(), Listener())


def window_of(recipe, image, core=None, *, region=None, shown=None, skipped=()):
    """A camera may have `shown` only some of the region."""
    core = core or recipe.board
    region = (region or core).intersection(recipe.board)
    judged, golden = recipe.scope(skipped).judged(region), recipe.golden[region.slices]
    if shown:
        is_shown = np.zeros_like(judged)
        is_shown[shown.slices_in(region)] = True
        judged &= is_shown
    found = overlaid(golden, image[region.slices], judged)
    return AlignedWindow(region, core, golden, found, found, judged, judged, 0, np.eye(3))


def examined(recipe, image, spots=(), *, cores=None, skipped=()):
    """With `cores`, each window shows its own and 10 px more."""
    detector, defects = PartDetector(recipe, recipe.scope(skipped)), []
    for core in cores or [recipe.board]:
        region, shown = detector.region_for(core), core.grown(10)
        window = window_of(recipe, image, core, region=region, shown=shown, skipped=skipped)
        defects += detector.take(detector.look(window), spots)[0]
    defects = detector.joined(defects)
    results = {result.part: result for result in detector.results()}
    return Examined(defects, results, {each.name: each for each in detector.exclusions()})
