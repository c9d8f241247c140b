import numpy as np
import pytest
import tifffile
from PIL import Image

from aoi_core.errors import BadInput
from aoi_stitching.mosaic import blend, read_level, write_pyramid
from tests.support.scenes import cut, speckle


def test_blended_tiles_give_the_scene_back():
    scene, places = speckle(560, 300), np.array([(0, 0), (220.4, 0.3)])
    mosaic = blend([cut(scene, *place, (300, 260)) for place in places], places)
    assert np.abs(mosaic[2:258, 2:518] - scene[2:258, 2:518].astype(int)).mean() < 0.8


def test_a_seam_between_unequal_tiles_has_no_step():
    tiles = [np.full((200, 300, 3), level, np.uint8) for level in (100, 140)]
    row = blend(tiles, np.array([(0, 0), (220, 0)]))[100, :, 0].astype(int)
    assert (row[0], row[-1], np.abs(np.diff(row)).max()) == (100, 140, 1)


def test_the_pyramid_is_lossless_and_knows_its_scale(tmp_path):
    path, scene = tmp_path / "board.tif", speckle(1400, 600)
    write_pyramid(path, scene, mm_per_px=0.025)
    with Image.open(path) as other_reader:
        assert np.array_equal(other_reader, scene)
        assert other_reader.info["dpi"] == pytest.approx((1016, 1016))
    with tifffile.TiffFile(path) as tiff:
        assert tiff.pages[0].is_tiled
        assert [level.shape[1] for level in tiff.series[0].levels] == [1400, 700, 350]
    assert read_level(path, at_least_px=500)[0].shape == (300, 700, 3)


def test_an_unwritable_place_is_named(tmp_path):
    with pytest.raises(BadInput, match="cannot write"):
        write_pyramid(tmp_path / "absent" / "board.tif", speckle(64, 64), mm_per_px=0.025)
