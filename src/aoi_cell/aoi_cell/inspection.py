"""Inspects a board piece by piece. Files and scans both go through here."""

from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np

from aoi_cell.defects import find_defects, join_across_seams
from aoi_cell.evidence import PairModel, network_evidence, score_of
from aoi_core.clock import Stopwatch
from aoi_core.errors import NotInspectable
from aoi_core.geometry import Array, Box, Transform
from aoi_core.images import is_grey, without_colour
from aoi_core.results import Defect, Result
from aoi_recipe import screen
from aoi_recipe.marks import locate_board
from aoi_recipe.recipe import Recipe
from aoi_recipe.view import TILE_PX, take_view
from aoi_stitching.registration import Registrar, is_backwards

MAX_DEFECTIVE_SHARE = 0.15
SMALLEST_BOARD_PX = 500_000
"""A smaller picture may be of one part, and one defect may fill it."""


class Inspection:
    """Gives a verdict only once the cores added cover the whole board; their order is free."""

    def __init__(self, recipe: Recipe, model: PairModel, watch: Stopwatch | None = None) -> None:
        self._recipe, self._model, self._watch = recipe, model, watch or Stopwatch()
        self._is_grey = is_grey(recipe.golden)
        self._defects: list[tuple[Box, list[Defect]]] = []
        self._peak = 0.0
        self._defective_px = 0

    def add(
        self, image: Array, image_from_board: Transform, core: Box, *, search_px: int
    ) -> Transform:
        """Judge `core` on this picture alone; return where it truly lay."""
        recipe, step = self._recipe, self._watch.step
        with step("register"):
            view = take_view(
                without_colour(image) if self._is_grey and not is_grey(image) else image,
                image_from_board,
                core,
                golden=recipe.golden,
                outline=recipe.outline,
                search_px=search_px,
            )
        with step("screen"):
            found, golden = view.equally_sharp()
            spread = recipe.spread[view.region.slices]
            deviation = screen.deviation(screen.smoothed(found), screen.smoothed(golden), spread)
        with step("siamese"):
            own = core.within(view.region)
            evidence = network_evidence(self._model, golden, found, deviation, own)
        with step("decide"):
            sure = screen.outright_deviation(deviation, golden, recipe.sure_deviation)
            outright = deviation[own.slices] / sure
            evidence[own.slices] = np.maximum(evidence[own.slices], outright)
            if not np.isfinite(evidence).all():
                raise NotInspectable("the model gave values that are not numbers; replace it")
            defects, mask = find_defects(evidence, view)
        self._defects.append((core, defects))
        self._peak = max(self._peak, float(evidence.max()))
        self._defective_px += int((mask & view.on_board).sum())
        return view.image_from_board

    def result(self, board: str) -> Result:
        whole, cores = self._recipe.board, [core for core, _ in self._defects]
        covered = sum(core.intersection(whole).area for core in cores)
        if covered != whole.area or any(a.overlaps(b) for a, b in combinations(cores, 2)):
            raise NotInspectable("the windows do not cover the board exactly once")
        share = self._defective_px / cv2.contourArea(self._recipe.outline.astype(np.int32))
        if share > MAX_DEFECTIVE_SHARE and whole.area >= SMALLEST_BOARD_PX:
            raise NotInspectable(
                f"{share:.0%} of the board is unlike the taught one; "
                "check that it is whole, uncovered and the right product"
            )
        return Result(board, score_of(self._peak), tuple(join_across_seams(self._defects)))


class PictureInspector:
    """Inspects whole pictures, without the graph."""

    def __init__(self, recipe: Recipe, model: PairModel, *, max_turn_deg: float = 180) -> None:
        self._recipe, self._model = recipe, model
        self._registrar = Registrar(recipe.golden, max_turn_deg=max_turn_deg)

    def inspect(self, board: str, image: Array) -> Result:
        recipe, notes = self._recipe, list[str]()
        image_from_board = locate_board(image, recipe, self._registrar)
        if is_backwards(image_from_board):
            notes.append("the board lies backwards in the picture, and was turned to fit")
        if is_grey(recipe.golden):
            image = without_colour(image)
        elif is_grey(image):
            recipe = replace(recipe, golden=without_colour(recipe.golden))
            notes.append("the picture is grey, so its colours were not inspected")
        inspection = Inspection(recipe, self._model)
        for core in recipe.board.tiles(TILE_PX):
            inspection.add(image, image_from_board, core, search_px=self._registrar.error_px)
        return replace(inspection.result(board), notes=tuple(notes))
