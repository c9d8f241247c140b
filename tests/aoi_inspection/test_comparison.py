import numpy as np
import pytest

from aoi_core.errors import NotInspectable
from aoi_core.geometry import Box
from aoi_inspection.comparison import compare_pair
from aoi_inspection.teaching.first_picture import recipe_of


def test_crops_that_are_framed_differently_can_fail_but_not_pass(good_board, model):
    golden, spot = recipe_of(good_board.image[:500, :600].copy()), Box(300, 200, 320, 220)
    image = good_board.image.copy()
    with pytest.raises(NotInspectable, match="only part"):
        compare_pair("b", golden, image[30:540, 40:650], model)
    image[spot.slices] = (250, 250, 0)
    [defect] = compare_pair("b", golden, image[30:540, 40:650], model).defects
    assert defect.box == pytest.approx(spot, abs=5)
    with pytest.raises(NotInspectable, match="only part"):
        compare_pair("b", golden, image[:500, :340], model)


def test_the_crop_of_a_reversed_part_is_not_turned_back(good_board, model):
    crop = good_board.image[300:600, 300:600].copy()
    with pytest.raises(NotInspectable, match="does not show"):
        compare_pair("b", recipe_of(crop), crop[::-1, ::-1].copy(), model)


def test_a_nearly_empty_pair_is_registered_without_features(model):
    y, x = np.indices((400, 400, 3))[:2]
    golden, image = (np.uint8(np.hypot(x - 200, y - row) > 90) * 255 for row in (250, 254))
    image[60:68, 100:108] = 0
    [defect] = compare_pair("b", recipe_of(golden), image, model).defects
    assert defect.box == pytest.approx((100, 56, 108, 64), abs=4)
