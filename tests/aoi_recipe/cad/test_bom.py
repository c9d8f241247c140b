import pytest
from hypothesis import given
from hypothesis import strategies as st

from aoi_core.errors import BadInput
from aoi_recipe.cad.bom import BomItem, read_bom
from aoi_recipe.cad.files import CadFiles, read_cad


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    folder = tmp_path_factory.mktemp("boms")

    def write(text, name="bom.csv"):
        (folder / name).write_text(text, encoding="utf-8")
        return folder / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        "Reference,Value,DNP\nR1,10nF,\nR2,1k,DNP",
        "Designator;Comment;Fitted\nR1;1k;Fitted\nR2;1k;Not Fitted",
        "Parts\tValue\tPopulate\nR1\tSW NC\t1\nR2\t1k\t0",
        "Ref,Value,Do not fit\nR1,1k,no\nR2,1k,x",
        "Ref,Value\nR1,470nm\nR2,1k (do not fit)",
        "Ref,Value\nR1,NC7SZ08\nR2,10k/NC",
        "Ref,Footprint,MPN\nR1,DNP0012A,X\nR2,0603,DNP",
        "References,Value,Quantity Per PCB\nR1,1k,1\nR2,1k,1 (DNF)",
        "Designator,Qty\nR1,1\nR2,0",
        "Parts list\n\nRef,Value\nR1,1k\n\nDo not fit:\nRef,Value\nR2,1k",
    ],
)
def test_do_not_fit_is_understood_however_it_is_said(write, text):
    assert {n: item.fitted for n, item in read_bom(write(text)).items()} == {
        "R1": True,
        "R2": False,
    }


@given(
    runs=st.lists(
        st.tuples(st.sampled_from(["R", "LED"]), st.integers(1, 200), st.integers(0, 5)), min_size=1
    ),
    through=st.sampled_from(["-{}", "-", " - {}", "..{}", "~{}", "\u2013{}"]),
    between=st.sampled_from([",", ", ", " ", ";", "\n"]),
)
def test_groups_and_ranges_name_each_part(write, runs, through, between):
    cell = between.join(
        f"{p}{n}{through.format(p)}{n + more}" if more else f"{p}{n}" for p, n, more in runs
    )
    names = {f"{p}{n + i}" for p, n, more in runs for i in range(more + 1)}
    items = read_bom(write(f'Value,Designator,Footprint\n1k,"{cell}",0603\n'))
    assert items == dict.fromkeys(names, BomItem("0603", "1k", True))


def test_a_placed_name_is_not_a_range(write):
    assert list(read_bom(write("Ref,Value\nU1-3,x"), known={"U1-3"})) == ["U1-3"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Ref,DNP\nR1,maybe", "'maybe' under 'DNP' is unclear"),
        ("Ref,DNP\nR1,\nR1,yes", "both as fitted and as not"),
        ("Ref,Value\nR9-R2,1k", "backwards"),
        ("Ref,Value\nR1-R999999999,1k", "over the limit"),
        ("Ref,Value\nR1,R2,1k", "more cells than headings"),
        ("Price,Value\n1,1k", "not a BOM"),
    ],
)
def test_an_unclear_bom_is_refused(write, text, cause):
    with pytest.raises(BadInput, match=rf"bom\.csv.*{cause}"):
        read_bom(write(text))


def test_the_bom_completes_the_placements_of_a_panel(write):
    rows = "Ref,X,Y,Rot,Val\nR1,0,0,0,\nR1,9,0,0,\nC1,3,0,0,DNP\nC2,5,0,0,1u\nFID1,7,7,0,"
    placements = [write(rows, "panel.csv")]
    bom = write("Ref,Value,Package,DNP\nR1,1k,0603,\nc2,2u,0805,yes")
    found = [site.placement for site in read_cad(CadFiles(placements, bom)).faces[0].sites]
    assert [(p.part, p.value, p.package, p.fitted) for p in found] == [
        ("R1", "1k", "0603", True),
        ("R1#2", "1k", "0603", True),
        ("C1", "DNP", "", False),
        ("C2", "1u", "0805", False),
    ]
    with pytest.raises(BadInput, match=r"bom\.csv: none of its designators"):
        read_cad(CadFiles(placements, write("Ref,Value\nU9,x")))


def test_real_boms(data):
    crab = read_bom(data / "centroid/kicad_orangecrab/OrangeCrab-bom.csv")
    assert [crab[name].fitted for name in ("C76", "R18", "R36", "J1")] == [
        True,
        False,
        False,
        False,
    ]
    fomu = read_bom(data / "boards_with_cad/fomu_pvt/tomu-fpga-bom.csv")
    assert fomu["C10"].fitted and not fomu["U9"].fitted
    agon = read_bom(data / "boards_with_cad/agonlight/BOM_PCB_AgonLight_R1.0.csv")
    assert agon["U2"] == BomItem("SOP80P1181X120-44N", "AS7C34096A-10TCN", True)
