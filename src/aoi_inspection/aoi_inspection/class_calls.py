"""Looks for the classes that a recipe was taught from masks."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_core.results import Defect, Reason
from aoi_inference.few_shot.taught import Finder
from aoi_inspection.board.window import AlignedWindow
from aoi_inspection.defects import find_spots, join_across_seams, joined, score_of, with_crops
from aoi_recipe.recipe import Recipe

LOG_ODDS_A_UNIT = 8
"""Of evidence."""
BLOCK_PX, CONTEXT_PX, REACH_PX = 768, 64, 25
SAME_DEFECT = 0.25
"""The share of a call's box that a class's must cover, to name it."""


class ClassCalls:
    def __init__(self, recipe: Recipe, finder: Finder | None) -> None:
        classes, self._golden = recipe.classes, recipe.golden
        self._about = [each.about for each in classes.classes] if classes else []
        self._finder = finder or (classes.finder() if classes else None)
        self._defects = defaultdict[str, list[tuple[Box, list[Defect]]]](list)

    def add(self, view: AlignedWindow, differing: tuple[Array, Array]) -> None:
        """Only the rows and columns that no good board explains are looked at."""
        if not self._finder:
            return
        suspect = np.zeros_like(view.judged)
        suspect[differing] = True
        likeliest, log_odds = _segment(self._finder, view, suspect)
        for number, about in enumerate(self._about):
            spots, mask = find_spots(
                (1 + log_odds / LOG_ODDS_A_UNIT) * (log_odds > 0) * (likeliest == number)
            )
            calls = [
                Defect(
                    spot.box.moved(*view.region[:2]),
                    score_of(spot.peak),
                    about.name,
                    why=(
                        Reason(
                            "taught_class",
                            round(LOG_ODDS_A_UNIT * (spot.peak - 1), 2),
                            0,
                            "log-odds",
                        ),
                    ),
                )
                for spot in spots
                if about.is_enough(len(spot.points), LOG_ODDS_A_UNIT * (spot.peak - 1))
                and suspect[spot.points[:, 1], spot.points[:, 0]].any()
            ]
            golden = self._golden[view.region.slices]
            calls = with_crops(calls, view.region, golden, view.found, mask)
            self._defects[about.name].append((view.core, calls))

    def joined_to(self, others: Sequence[Defect]) -> list[Defect]:
        calls = (call for cores in self._defects.values() for call in join_across_seams(cores))
        return taken_in(calls, others)


def taken_in(calls: Iterable[Defect], others: Sequence[Defect]) -> list[Defect]:
    """A class's defect takes in the calls that it covers, and never drops one."""
    defects, own = list(others), list[Defect]()
    for call in calls:
        same = [d for d in defects if d.box.intersection(call.box).area > SAME_DEFECT * d.box.area]
        parts = {each.part for each in same} - {None}
        # Two parts stay two defects.
        same = [each for each in same if len(parts) < 2 or not each.part]
        defects = [each for each in defects if each not in same]
        own.append(replace(joined([call, *same]), part=parts.pop() if len(parts) == 1 else None))
    return defects + own


def _segment(finder: Finder, view: AlignedWindow, suspect: Array) -> tuple[Array, Array]:
    """Whatever the golden image seems to show as well is part of a good board."""
    whole = Box.of(suspect)
    wanted = cv2.dilate(suspect.astype(np.uint8), np.ones((REACH_PX, REACH_PX), np.uint8)) > 0
    wanted &= view.judged
    likeliest, log_odds = np.zeros(suspect.shape, np.uint8), np.zeros(suspect.shape, np.float32)
    for block in (block for block in whole.tiles(BLOCK_PX) if wanted[block.slices].any()):
        region = block.grown(CONTEXT_PX).intersection(whole)
        where, inner = region.slices, block.within(region).slices
        asked = np.zeros(region.size[::-1], bool)
        asked[inner] = wanted[block.slices]
        classes, odds = finder(view.found[where], asked)
        called = asked & (odds > 0)
        if called.any():
            good = finder(view.golden[where], called)[1] > 0
            called &= cv2.dilate(good.astype(np.uint8), np.ones((5, 5), np.uint8)) == 0
        likeliest[block.slices], log_odds[block.slices] = classes[inner], (odds * called)[inner]
    return likeliest, log_odds
