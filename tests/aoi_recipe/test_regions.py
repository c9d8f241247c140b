import cv2
import numpy as np
import pytest

from aoi_core.geometry import Box
from aoi_inspection.pictures import PictureInspector
from aoi_inspection.teaching.first_picture import recipe_of
from aoi_recipe.regions import Region, segment
from aoi_sim.render.board import Renderer
from aoi_sim.render.layout import random_design
from aoi_sim.render.substrate import draw_artwork
from tests.support.scenes import painted


def true_regions(design):
    """Away from their edges, from the films that the board was drawn by."""
    films = draw_artwork(design, 0.025)
    clear = (films.legend < 0.02) & (films.openings < 0.02) & (films.drills < 0.02)
    masks = {
        Region.MASK: clear & (films.copper < 0.02),
        Region.TRACE: clear & (films.copper > 0.98),
        Region.LEGEND: (films.legend > 0.98) & (films.openings < 0.02),
        Region.PAD: (films.openings > 0.98) & (films.copper > 0.98) & (films.drills < 0.02),
    }
    return {
        region: cv2.erode(np.uint8(mask), np.ones((3, 3))) > 0 for region, mask in masks.items()
    }


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_regions_are_those_that_the_board_was_drawn_with(seed):
    design = random_design(seed, (24, 18))
    image = Renderer(design).bare(0).image
    regions = segment(image, recipe_of(image).scope())
    for region, mask in true_regions(design).items():
        assert (regions[mask] == region).mean() > 0.85, region


def test_a_defect_is_said_to_lie_on_its_region(recipe, model, good_board):
    room = cv2.distanceTransform(np.uint8(recipe.regions == Region.TRACE), cv2.DIST_C, 3)[
        40:-40, 40:-40
    ]
    y, x = np.unravel_index(room.argmax(), room.shape)
    image = painted(good_board.image, Box.around([(x + 40, y + 40)]).grown(3))
    assert [d.region for d in PictureInspector(recipe, model).inspect("b", image).defects] == [
        "trace"
    ]
