from concurrent.futures import ThreadPoolExecutor

import numpy as np

from aoi_core.geometry import Box
from aoi_stitching.pyramid import Pyramid, read_level, write_pyramid


def test_any_box_of_any_level_is_read_exactly(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "board.tif"
    image = rng.integers(256, size=(700, 1300, 3), dtype=np.uint8)
    with ThreadPoolExecutor(1) as pool:
        write_pyramid(path, lambda box: image[box.slices], Box.of(image), pool)
    with Pyramid(path) as pyramid:
        for level, whole in enumerate((image, read_level(path, at_least_px=600)[0])):
            for corners in rng.integers(Box.of(whole).size, size=(20, 2, 2)):
                box = Box.around(corners)
                assert np.array_equal(pyramid.read(box, level), whole[box.slices])
