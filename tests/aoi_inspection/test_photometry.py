import numpy as np
import pytest
from scipy.ndimage import fourier_gaussian

from aoi_inspection.board.photometry import extra_blur_px
from tests.support.scenes import speckle


@pytest.mark.parametrize("sigma", [0.5, 1, 2])
def test_blur_is_measured_whichever_picture_has_it(good_board, sigma):
    sharp = good_board.image[:600, :600]
    spectrum = fourier_gaussian(np.fft.fft2(sharp, axes=(0, 1)), (sigma, sigma, 0))
    soft = np.fft.ifft2(spectrum, axes=(0, 1)).real.clip(0, 255).round().astype(np.uint8)
    assert extra_blur_px(soft, sharp) == pytest.approx(sigma, rel=0.12)
    assert extra_blur_px(sharp, soft) == pytest.approx(-sigma, rel=0.12)


def test_reflections_that_differ_are_not_blur():
    board, one, other = (speckle(500, 500, seed) // 2 for seed in range(3))
    assert abs(extra_blur_px(board + one, board + other)) < 0.6
