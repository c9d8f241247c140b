import base64
import csv
from contextlib import closing

import pytest

from aoi_cell.records.store import Records
from aoi_core.results import PartResult
from tests.support.command import aoi
from tests.support.records import HEAT_MAP, add, decide, defect

NAMES = ["=1+1", "../x", "<b>板 {{ 7*7 }}"]


@pytest.fixture
def folder(tmp_path):
    with closing(Records(tmp_path / "cell" / "records.sqlite")) as records:
        for name in NAMES:
            [call], _ = add(records, name, defect(part=name), serials=(name,), model_revision="m1")
            decide(records, call, "rename", person=name, kind=name)
            decide(records, call, "clear", person="who had not seen that")
        add(records, "lost", reason="<b>camera", hours_ago=100)
    return tmp_path / "cell"


def test_names_stay_text_in_every_export(folder, tmp_path):
    files = "--csv", tmp_path / "r.csv", "--html", tmp_path / "r.html", "--images", tmp_path / "i"
    run = aoi("results", folder, *files, "--json")
    assert (run.status, [line["board"] for line in run.results]) == (0, [*NAMES, "lost"])
    first = run.results[0]
    assert (first["reviewed"], first["model_revision"]) == ("fail", "m1")
    assert first["defects"][0]["history"][0]["person"] == "=1+1"
    with (tmp_path / "r.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["board"] for row in rows] == ["'=1+1", *NAMES[1:], "lost"]
    assert (rows[1]["decision"], rows[1]["by"]) == ("confirmed", "../x")
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "0 passed, 3 failed, 1 not inspected" in page and "&lt;b&gt;板 {{ 7*7 }}" in page
    assert "box {},{},{},{}<".format(*first["defects"][0]["box"]) in " ".join(page.split())
    assert "<b>板" not in page and "<b>camera" not in page
    assert page.count("src=") == page.count('src="data:image/png') == 12
    assert {path.name for path in tmp_path.iterdir()} == {"cell", "r.csv", "r.html", "i"}
    assert len(list(tmp_path.glob("i/*/1_found.png"))) == 3


def test_every_export_says_why_and_what_was_not_inspected(folder, tmp_path):
    with closing(Records(folder / "records.sqlite")) as records:
        add(records, "x", defect(), parts=[PartResult("listed", True, None, 2.0, None, None)])
    files = "--csv", tmp_path / "r.csv", "--html", tmp_path / "r.html", "--images", tmp_path / "i"
    [line] = aoi("results", folder, "--serial", "x", *files, "--json").results
    [call] = line["defects"]
    assert call["why"][1] == {"check": "offset", "value": 0.31, "limit": 0.175, "unit": "mm"}
    assert base64.b64decode(call["heat_map"]["png"]) == HEAT_MAP.png
    assert line["not_inspected"][1] == {
        "what": "part",
        "name": "<b>J1",
        "box": [300, 300, 340, 320],
        "reason": "excluded at teaching",
    }
    assert (line["notes"], line["parts"][0]["max_offset_mm"]) == (["it lay upside down"], None)
    assert next(tmp_path.glob("i/*/1_heat_map.png")).read_bytes() == HEAT_MAP.png
    page, table = ((tmp_path / name).read_text(encoding="utf-8") for name in ("r.html", "r.csv"))
    shown = aoi("results", folder, "--serial", "x")
    for text in (page, table, shown.stderr):
        assert "offset: 0.31 mm (limit 0.175)" in text and "it lay upside down" in text
        assert "region 100,110,200,150: ignored by the recipe" in text
    assert "<b>J1" not in page and "+2.0" in page and "1 region" in shown.stdout


def test_archiving_says_where_the_picture_is(folder):
    (picture := folder / "b.tif").write_bytes(b"pixels")
    with closing(Records(folder / "records.sqlite")) as records:
        add(records, "kept", picture=str(picture))
    run = aoi("results", folder, "--serial", "kept", "--archive")
    assert run.status == 0 and f"Archived kept as {folder / 'archive/b.tif'}" in run.stderr


def test_a_board_is_looked_up_and_bad_input_changes_nothing(folder, tmp_path):
    assert "../x" in aoi("results", folder / "records.sqlite", "--serial", "../x").stdout
    for arguments, message in (
        ([tmp_path / "absent.sqlite"], "no records here"),
        ([folder, "--since", "01/03/2026"], "not a time"),
        ([folder, "--csv", folder / "records.sqlite"], "is no .csv file"),
    ):
        run = aoi("results", *arguments)
        assert run.status == 2 and message in run.stderr
    assert list(tmp_path.iterdir()) == [folder]
