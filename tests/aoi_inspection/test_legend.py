import numpy as np
import pytest

from aoi_inspection.parts.legend import lay_legend
from aoi_recipe.regions import Region

COLOURS = {Region.TRACE: (30, 80, 20), Region.LEGEND: (170, 170, 160), Region.PAD: (220, 90, 50)}


def painted(regions):
    return np.array([COLOURS.get(each, (0, 0, 0)) for each in Region], np.uint8)[regions]


def differences(gap_px, shift_px, *, bridged=False):
    """Two pads that no CAD data names, 3 px from a line of a grid of ink that moves onto them."""
    regions = np.full((400, 400), Region.TRACE, np.uint8)
    regions[200:240, 109:130] = regions[200:240, 130 + gap_px : 190] = Region.PAD
    ink = np.zeros(regions.shape, bool)
    ink[20:380, 100:106] = ink[20:380, 300:306] = ink[190:196, 20:380] = True
    now = np.where(np.roll(ink, shift_px, axis=1), Region.LEGEND, regions)
    if bridged:
        now[200:208, 130 : 130 + gap_px] = Region.LEGEND
    regions[ink] = Region.LEGEND
    golden, found = painted(regions), painted(now)
    lay_legend(golden, np.zeros_like(golden), found, regions, [])
    return (golden != found).any(axis=2)


def test_ink_is_followed_over_the_mask_but_not_onto_a_pad():
    assert not differences(8, 3).any()
    assert np.argwhere(differences(8, 6)).tolist() == [
        [y, x] for y in range(200, 240) for x in range(109, 112)
    ]


@pytest.mark.parametrize("gap_px", [3, 8, 14, 24, 26, 40])
@pytest.mark.parametrize("shift_px", [-6, -2, 2, 3])
def test_an_ink_coloured_bridge_stays_a_difference(gap_px, shift_px):
    bridge = differences(gap_px, shift_px, bridged=True)[200:208, 130 : 130 + gap_px]
    assert bridge.mean() > 0.5
