from aoi_core.geometry import Box
from aoi_core.heat_maps import coloured
from tests.support.records import HEAT_MAP


def test_a_heat_map_is_drawn_where_it_lies_in_the_crop_and_is_warm_only_over_the_limit():
    picture = coloured(HEAT_MAP, Box(8, 8, 32, 32)).astype(int)
    # The crop spans 96 px from -28, at twice the size.
    warmth = picture[..., 0] - picture[..., 2]
    assert picture.shape == (192, 192, 3)
    assert (warmth[56:96, 56:96] > 0).all() and (warmth > 0).sum() == 40 * 40
    assert picture[76, 116, 2] > picture[116, 116, 2]
