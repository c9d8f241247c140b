import numpy as np
import pytest

from aoi_cell.replaying import replanned
from aoi_core.geometry import apply
from aoi_core.scan import Window
from aoi_inspection.teaching.first_picture import recipe_of


def test_windows_are_planned_again_for_a_recipe_in_other_pixels(recipe):
    new = recipe_of(recipe.golden[30:-10, 50:].copy())
    windows = [Window((0, 0), core, np.eye(3)) for core in recipe.board.tiles(500)]
    again = replanned(windows, recipe, new)
    covered = np.zeros(new.golden.shape[:2], int)
    for window in again:
        covered[window.core.slices] += 1
    assert (covered == 1).all() and again[0].core.moved(50, 30)[2:] == windows[0].core[2:]
    assert apply(again[0].image_from_board, (0, 0)) == pytest.approx((50, 30), abs=0.5)
