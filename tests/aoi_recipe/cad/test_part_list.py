import pytest

from aoi_core.errors import BadInput
from aoi_recipe.cad.part_list import read_part_list

HEADING = "part,x0,y0,x1,y1,type,polarised\n"


def read(tmp_path, text):
    (tmp_path / "parts.csv").write_text(text)
    parts = read_part_list(tmp_path / "parts.csv")
    return [(part.name, tuple(part.box), part.package, part.polarised) for part in parts]


@pytest.mark.parametrize(
    "text",
    [
        HEADING + "C1,769,366,1366,569,cap,yes\n007,10,20,40,45,,no\n",
        HEADING + 'C1,769,366,"1,366",569,cap,TRUE\n\n007,10,20,40,45,,\nTotal,2\n',
        HEADING + ",px,px,px,px,,\nC1,769.125,366.0,1365.9,569,cap,1\n007,10.125,20,40,45,,0\n",
        "Parts of the board\nPolarized;Ref;Left;Top;Right;Bottom;Package\n"
        "Y;C1;769;366;1.366;569,0;cap\nN;007;10;20;40;45;\n",
    ],
)
def test_a_list_is_read_however_it_was_saved(tmp_path, text):
    assert read(tmp_path, text) == [
        ("C1", (769, 366, 1366, 569), "cap", True),
        ("007", (10, 20, 40, 45), "", False),
    ]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("", "lists 0 parts"),
        ("C1,1,1,30,30,a,no\nC1,50,1,80,30,a,no", "line 3: C1 is listed twice"),
        ("C1,100,100,30,30,a,no", "line 2: the box of C1 is -70 by -70"),
        ("C1,1,1,30,30,a,maybe", "polarised is 'maybe'"),
        ("C1,,,,,a,no", "line 2: x0 is ''"),
        ("C1,-4,1,30,30,a,no", "x0 is '-4'"),
        ("C1,1.250,1,1300,30,a,no", "thousands or a fraction"),
        ("C1,1,1,30,30,10,5 uF,no", "more cells than headings"),
    ],
)
def test_a_bad_row_is_refused_with_its_cause(tmp_path, rows, cause):
    with pytest.raises(BadInput, match=cause):
        read(tmp_path, HEADING + rows)


def test_another_table_is_refused_with_the_heading_that_is_needed(tmp_path):
    with pytest.raises(BadInput, match=HEADING.strip()):
        read(tmp_path, "Designator,Mid X,Mid Y\nR1,3,4\n")
