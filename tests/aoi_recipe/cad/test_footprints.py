import pytest
from hypothesis import given
from hypothesis import strategies as st

from aoi_recipe.cad.footprints import footprint, is_part, is_polarised
from aoi_sim.render.packages import PACKAGES


@pytest.mark.parametrize(
    ("name", "size_mm", "pads"),
    [
        ("Capacitor_SMD:C_0201_0603Metric", (0.3, 0.6), 2),
        ("R_0603_1608Metric", (0.8, 1.6), 2),
        ("1005Metric", (0.5, 1.0), 2),
        ("805", (1.25, 2.0), 2),
        ("RESC1005X40N", (0.5, 1.0), 2),
        ("CP_EIA-3528-21_Kemet-B", (2.8, 3.5), 2),
        ("D_SMA", (2.6, 4.3), 2),
        ("SOT23-5", (1.6, 2.9), 5),
        ("SOT-223-3_TabPin2", (3.5, 6.5), 4),
        ("SOIC-16W_7.5x10.3mm_P1.27mm", (7.5, 10.3), 16),
        ("SOP-8_L4.9-W3.9-P1.27-LS6.0-BL", (3.9, 4.9), 8),
        ("TSSOP20", (4.4, 6.5), 20),
        ("QFN-32 5x5", (5, 5), 32),
        ("QFN-20-1EP_3x3mm_P0.4mm_EP1.65x1.65mm", (3, 3), 20),
        ("TQFP100", (14, 14), 100),
        ("QFP50P1200X1200X160-64N", (10, 10), 64),
        ("BGA-96_9.0x13.0mm_Layout2x3x16_P0.8mm", (9, 13), 0),
        ("Crystal_SMD_3225-4Pin_3.2x2.5mm", (2.5, 3.2), 0),
    ],
)
def test_sizes_are_the_data_sheets(name, size_mm, pads):
    found = footprint("U1", name)
    assert sorted(found.size_mm) == pytest.approx(size_mm, rel=0.06)
    assert len(found.pads) == pads


@pytest.mark.parametrize("package", PACKAGES.values(), ids=PACKAGES)
def test_the_rendered_packages_are_known(package):
    found = footprint("U1", package.name)
    assert sorted(found.size_mm) == pytest.approx(sorted([package.length, package.width]), abs=0.35)
    assert len(found.pads) == len(package.terminals)


@pytest.mark.parametrize("name", ["", "52207-0402", "PinHeader_1x04_P2.54mm", "SMA_EDGE"])
def test_a_name_that_says_nothing_gives_no_size(name):
    assert footprint("J1", name) is None


def test_polarity_follows_the_package_and_the_designator():
    polarised = [("D1", "0603"), ("PWR", "LED0805"), ("C1", "CP_Elec_4x5.4"), ("U1", "QFN-16")]
    plain = [("R1", "R0402"), ("C1", "C0805"), ("D1", "D0402-BI"), ("E$2", "R1206")]
    assert [part for part in polarised + plain if is_polarised(*part)] == polarised


def test_marks_holes_and_logos_are_not_parts():
    others = [("FID1", ""), ("X", "Fiducial_1mm"), ("TP3", ""), ("H1", "MountingHole_3.2mm")]
    parts = [("U1", "TPS62130"), ("J1", "SOCKET-NOHOLES"), ("H1", "HDR-1X2"), ("F1", "F1206")]
    assert [part for part in [*others, ("G1", "lib:OSH-LOGO"), *parts] if is_part(*part)] == parts


@given(
    st.lists(
        st.sampled_from(["QFN", "QFP", "SOT-23", "SO", "BGA", "DFN", "SOP", *"-_0128xP.", "mm"])
    )
)
def test_no_name_gives_an_absurd_size(pieces):
    found = footprint("U1", "".join(pieces))
    assert found is None or 0.1 < min(found.size_mm) <= max(found.size_mm) < 100
