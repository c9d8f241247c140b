import numpy as np
import pytest

from aoi_core.errors import BadInput
from aoi_core.geometry import Box
from aoi_sim.render import dome
from aoi_sim.render.board import ASSEMBLY_DEFECTS, NoPlace, Renderer
from aoi_sim.render.design import Placement
from aoi_sim.render.etching import SUBSTRATE_DEFECTS
from aoi_sim.render.layout import design_for, random_design


@pytest.fixture(scope="module")
def small():
    return Renderer(random_design(5, (20, 16), density=1.3))


def change(a, b):
    return np.abs(a.image - b.image.astype(int)).max(axis=2)


def test_a_seed_fixes_a_specimen_and_another_varies_a_little(small):
    first = small.assembled(1)
    assert not change(first, Renderer(small.design).assembled(1)).any()
    assert 0.5 < change(first, small.assembled(2)).mean() < 12


@pytest.mark.parametrize("kind", ASSEMBLY_DEFECTS)
def test_an_assembly_defects_mask_is_what_it_changed(small, kind):
    bad = small.assembled(1, [kind])
    changed = change(small.assembled(1), bad)
    assert [defect.kind for defect in bad.defects] == [kind]
    assert (bad.mask > 0).sum() > 20
    assert changed[bad.mask > 0].min() >= 15
    assert changed[bad.mask == 0].max() <= 17


@pytest.mark.parametrize("kind", SUBSTRATE_DEFECTS)
def test_a_substrate_defect_shows_in_its_box_and_nowhere_else(small, kind):
    bad = small.bare(1, [kind])
    changed, [defect] = change(small.bare(1), bad), bad.defects
    assert changed[bad.mask > 0].mean() > 12
    changed[defect.box.grown(8).intersection(Box.of(changed)).slices] = 0
    assert changed.max() <= 3


def test_a_placement_list_puts_a_part_with_height_where_it_says():
    renderer = Renderer(design_for([Placement("R7", "R0805", 9, 4, 90, "103")], (14, 10)))
    rows, columns = np.nonzero(renderer.assembled(0).height_um > 300)
    assert (columns.mean() / 40, rows.mean() / 40) == pytest.approx((9, 4), abs=0.1)
    assert np.ptp(rows) > np.ptp(columns)
    assert renderer.assembled(0, ["missing"]).defects[0].part == "R7"
    with pytest.raises(NoPlace):
        renderer.assembled(0, ["bridge"])
    with pytest.raises(BadInput, match="unknown defect"):
        renderer.assembled(0, ["tombstoned"])


def test_flat_solder_is_red_and_steep_solder_blue():
    assert dome.metal(np.array([0, 40])).argmax(axis=1).tolist() == [0, 2]
