import csv
import io
import json
import re

import openpyxl
import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from aoi_bringup.cli import cad
from aoi_core.errors import BadInput
from aoi_core.sheets import MAX_ROWS, MAX_TABLE_BYTES
from aoi_recipe.cad.placement import Placement, read_placements

HEADER = "Designator,Mid X,Mid Y,Rotation,Layer\n"
R1 = Placement("R1", 25.4, -12.7, 270, "bottom", "R0603", "4.7 µF")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("placements")

    def read(content, name="board.csv"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_placements(folder / name)

    return read


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def as_xlsx(**sheets):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(data)
    return data.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        'Ref,Val,Package,PosX,PosY,Rot,Side\n"R1","4.7 µF","R0603",25.4,-12.7,-90,bottom',
        "## Unit = inches, Angle = deg.\n"
        "# Ref  Val     Package    PosX     PosY   Rot  Side\n"
        "R1     4.7 µF  R0603    1.0000  -0.5000   270  B.Cu\n## End",
        "Units used: mil\n\n"
        "Designator Comment Layer Footprint Center-X(mil) Center-Y(mil) Rotation\n"
        'R1 "4.7 µF" BottomLayer R0603 1000 -500 270',
        "Designator Footprint Ref X Ref Y Mid X Mid Y TB Rotation Comment\n"
        "R1 R0603 1mm 2mm 25.4mm -12.7mm B 630.00 4.7 µF",
        "sep=;\nMy board;;\n;;\nPART;VALUE;FOOTPRINT;X [cm];Y [cm];ANGLE;SIDE\n;;\n"
        "R1;4.7 µF;R0603;2,54;\u22121,27;270,0°;Bot",
        "ref\tvalue\tpackage\tx_mil\ty_mil\trot\tside\nR1\t4.7 µF\tR0603\t1,000.0\t-500\t270\tb",
        "UUNITS = MILS\nRefDes,SYM_X,SYM_Y,SYM_ROTATE,SYM_MIRROR,Package,Value\n"
        "R1,1000,-500,270,YES,R0603,4.7 µF",
        "Ref,X inch,Y in inches,Rot,Side,Val,Package\nR1,1,-.5,270,B,4.7 µF,R0603\nTotal,1,-.5",
        "Name,X,Y,Angle,Value,Package\nR1,25.4,-12.7,MR270,4.7 µF,R0603",
    ],
)
def test_each_tool_and_habit_gives_the_same_part(read, text):
    assert read(text) == [R1]


def test_eagle_gives_the_side_by_the_name_of_the_file(read):
    assert read("R1 25.40 -12.70 270 4.7 µF R0603\n", "board.mnb") == [R1]
    assert read("R1,25.40,-12.70,270.00,4.7 µF,R0603\n", "PnP_board_back.csv") == [R1]
    assert read("R1 1 2 0  R0603\n", "back.mnt") == [Placement("R1", 1, 2, 0, "top", "R0603")]


def test_each_sheet_of_a_workbook_is_read(read):
    header = ["Ref", "X", "Y", "Rot"]
    book = as_xlsx(Top=[header, [7, 1, 2, 0]], Bottom=[["Title"], header, ["007", 3.5, 4, 90]])
    assert read(book, "board.xlsx") == [
        Placement("7", 1, 2, 0, "top"),
        Placement("007", 3.5, 4, 90, "bottom"),
    ]


@pytest.mark.parametrize("content", ["", "\n \n", "\ufeff", HEADER, as_xlsx()], ids=range(5))
def test_a_side_without_parts_is_no_fault(read, content):
    assert read(content) == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HEADER + "R1,1furlong,2furlong,0,T", "line 2: unknown unit 'furlong'"),
        ("Ref,X (pt),Y (pt),Rot\nR1,1,2,0", "unknown unit 'pt'"),
        ("Ref,X_ft,Y_ft,Rot\nR1,1,2,0", "unknown unit 'ft'"),
        ("## Unit = cubits, Angle = deg.\n" + HEADER + "R1,1,2,0,T", "unknown unit 'cubits'"),
        ("Ref,X,Y,Rot (rad)\nR1,1,2,1.57", "unknown unit 'rad'"),
        ("Ref;X (mil);Y (mil);Rot\nR1;1,234;500;0", "decimals or thousands"),
        (HEADER + "R1,100mil,100mil,0,T\nR2,200,200,0,T", "line 3: '200' has no unit"),
        (HEADER + "".join(f"R{i},1.{i},0.5,0,T\n" for i in range(9)), "Units: inch"),
        (HEADER + "R1,100,200,0,T\nR2,2400,200,0,T", "Units: mil"),
        (HEADER + "R1,1,2,0,T\nR2,,,,", "line 3: X of 'R2'"),
        (HEADER + "R1,nan,2,0,T", "not a number"),
        (HEADER + "R1,1e99,2,0,T", "over the limit"),
        (HEADER + "R1,1,5,2,5,0,T", "more cells than headings"),
        (HEADER + ",1,2,0,T", "no designator"),
        (HEADER + "R1,1,2,0,inner", "unknown side 'inner'"),
        (HEADER + "R1,1,2,north,T", "rotation 'north'"),
        ('Ref,X,Y,Rot,Val\nR1,1,2,0,"1k\nR2,3,4,0,2k\n', "never closed"),
        ("Designator,Mid X,Rotation\nR1,1,0", "no column like 'Mid Y'"),
        ("Dear Sir,\nplease find attached", "not a placement file"),
        (b"PK\x03\x04 cut short", "not a readable workbook"),
        (b"\x89PNG\0\0\0", "neither text nor a workbook"),
    ],
)
def test_what_cannot_be_read_for_sure_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(BadInput, match=rf"board\.csv.*{re.escape(cause)}"):
        read(content)


def test_files_over_the_limits_are_refused(read):
    book, data = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["ZZ999999"] = 1
    book.save(data)
    for content in (
        bytes(MAX_TABLE_BYTES + 1),
        "a\n" * (MAX_ROWS + 1),
        "a," * 10**6,
        data.getvalue(),
    ):
        with pytest.raises(BadInput, match="over the limit"):
            read(content)


lengths = st.integers(-300_000, 300_000).map(lambda um: um / 1000)
parts = st.builds(
    Placement,
    part=st.sampled_from(["R1", "=1+1", "007", "1E5", "U$3", "#4", "µZ"]),
    x_mm=lengths,
    y_mm=lengths,
    rotation_deg=st.integers(0, 3599).map(lambda tenths: tenths / 10),
    side=st.sampled_from(["top", "bottom"]),
    package=st.sampled_from(["0805", "SOT-23", "UD-6,3X7,7", ""]),
    value=st.text('10kµ±%,; "é', max_size=9).map(str.strip),
)


@given(
    placements=st.lists(parts, max_size=6),
    order=st.permutations(range(7)),
    unit=st.sampled_from([("mm", 1), ("mil", 0.0254), ("in", 25.4)]),
    delimiter=st.sampled_from(",;\t"),
    mark=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from([[], [["Board 7, rev B"], []]]),
)
def test_what_is_written_is_read(read, placements, order, unit, delimiter, mark, encoding, title):
    rows = [["Ref", f"X ({unit[0]})", f"Y ({unit[0]})", "Rot", "Side", "Package", "Value"]]
    for p in placements:
        numbers = (p.x_mm / unit[1], p.y_mm / unit[1], p.rotation_deg - 360)
        cells = (f"{number:.9f}".replace(".", mark) for number in numbers)
        rows.append([p.part, *cells, p.side, p.package, p.value])
    text = as_csv(title + [[row[i] for i in order] for row in rows], delimiter=delimiter)
    assert read(text.encode(encoding)) == placements


@given(st.lists(st.sampled_from([HEADER, *',;\t\n" #-.e10', "R1", "mil", "T", "Ref X Y Rot\n"])))
def test_any_text_is_read_or_refused(read, pieces):
    try:
        assert all(0 <= p.rotation_deg < 360 for p in read("".join(pieces)))
    except BadInput as error:
        assert "board.csv" in str(error)


def test_the_command_prints_one_object_per_part(tmp_path):
    app, path = typer.Typer(), tmp_path / "board.csv"
    app.command()(cad.placement)
    path.write_text(HEADER + "1E5,100mil,2mm,-90,B")
    assert json.loads(CliRunner().invoke(app, [str(path), "--json"]).stdout) == {
        "part": "1E5",
        "x_mm": 2.54,
        "y_mm": 2,
        "rotation_deg": 270,
        "side": "bottom",
        "package": "",
        "value": "",
    }


LIME = "centroid/altium_limesdr/Pick Place for LimeSDR_Mini_1v{}_Rounded_panel.txt"
# Lines that are not parts, and one part's x, y, rotation and side, as an editor shows them.
REAL = {
    LIME.format(2): (1, "J2", 66.895, 22.9375, 90, "top"),
    LIME.format(3): (10, "FIDUCIAL7", 7.1999, 148.28, 270, "bottom"),
    "centroid/eagle_axiom/axiom_beta_powerboard_v0.30.mnt": (0, "WW", -7.62, 9.53, 0, "top"),
    "centroid/eagle_axiom/axiom_beta_powerboard_v30.mnb": (0, "C1", 46.36, 13.21, 180, "bottom"),
    "centroid/easyeda_motorcover/pick_and_place.csv": (1, "C1", 45.339, 20.1676, 180, "top"),
    "centroid/jlc_cpl/CPL-test.csv": (1, "C1", 128, -123, 270, "top"),
    "centroid/kicad_orangecrab/OrangeCrab-bottom.pos": (6, "C1", -29.392, 17.22, 90, "bottom"),
    "centroid/kicad_orangecrab/OrangeCrab-top-pos.csv": (1, "U7", 9.8, 6.375, 90, "top"),
    "centroid/openpnp/altium-example.csv": (1, "Q1", 42.418, 11.303, 0, "top"),
    "centroid/openpnp/Demo Board v2.mnb": (0, "R0402-9", 20.32, 15.24, 45, "bottom"),
    "centroid/openpnp/EAT001.mnt": (0, "C28", 9.31, 8.66, 0, "top"),
    "centroid/openpnp/kicad-example-F.Cu.pos": (6, "C2", 93.345, -77.47, 180, "top"),
    "centroid/openpnp/mountsmd_whole_numbers.mnt": (0, "E$3", 17, 2.54, 180, "top"),
    "boards_with_cad/ulx3s_v1.7/ulx3s-bottom.pos": (6, "BAT1", 81.915, -43.18, 180, "bottom"),
}


def lines_of(path):
    raw = path.read_bytes()
    return raw.decode("utf-16" if raw.startswith(b"\xff\xfe") else "utf-8").splitlines()


@pytest.mark.parametrize("name", REAL)
def test_real_files_give_every_row(data, name):
    others, part, *expected = REAL[name]
    placements = read_placements(data / name)
    assert len(placements) == sum(bool(line.strip()) for line in lines_of(data / name)) - others
    p = next(p for p in placements if p.part == part)
    assert [p.x_mm, p.y_mm, p.rotation_deg, p.side] == expected


@pytest.mark.parametrize("name", REAL)
def test_real_files_read_the_same_after_a_spreadsheet_has_saved_them(data, read, name):
    path, lines = data / name, lines_of(data / name)[:90]
    expected = read("\n".join(lines), path.name)
    own = "\t" if "\t" in lines[0] else ","
    for delimiter in ",;":
        imports = [csv.reader(lines, delimiter=own if path.suffix == ".csv" else delimiter)]
        if path.suffix != ".csv":
            imports.append(csv.reader(map(str.strip, lines), delimiter=" ", skipinitialspace=True))
        for rows in map(list, imports):
            width = max(map(len, rows))
            padded = [row + [""] * (width - len(row)) for row in rows]
            for saved in (as_csv(padded, delimiter=delimiter), as_xlsx(Sheet1=rows)):
                assert read(saved, f"{path.name}.saved") == expected
