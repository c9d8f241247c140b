import sqlite3
from contextlib import closing

import pytest

from aoi_cell.records import Provenance, Record, Records
from aoi_cell.report import write_report
from aoi_core.errors import BadInput
from aoi_core.geometry import Box
from aoi_core.results import Crops, Defect, PartResult, Result

NAME = "<script>'); DROP TABLE boards;-- 板 {{ 7*7 }}"
DEFECT = Defect(
    Box(1, 2, 30, 40), 0.9, "shifted", Crops(b"golden", b"found", b"mask"), NAME, "part"
)
PARTS = (
    PartResult(NAME, True, (0.2, -0.01), 1.5, 0.175, 10, ("shifted",)),
    PartResult("R2", False, None, None, 0.175, 10, ("missing",)),
)
RESULT = Result(
    NAME, 0.9, (DEFECT,), parts=PARTS, serials=(NAME, ""), sub_boards=("fail", "skipped")
)
RECORD = Record(RESULT, Provenance("a1", classifier_revision="0002-ab", timings={"scan": 1.5}))


def test_a_record_comes_back_whole_after_reopening(tmp_path):
    path = tmp_path / "new folder?" / "记录.sqlite"
    with closing(Records(path)) as records:
        records.add(RECORD)
    with closing(Records(path)) as records:
        assert records.get("a1") == RECORD
        assert records.get("a1").result.defects[0].crops == DEFECT.crops
        assert records.get("other") is None


def test_a_scan_has_one_verdict(tmp_path):
    with closing(Records(tmp_path / "records.sqlite")) as records:
        records.add(RECORD)
        with pytest.raises(BadInput, match="UNIQUE"):
            records.add(Record(Result(NAME, 0.1), RECORD.provenance))
        assert records.get("a1").result.verdict == "fail"


def test_other_files_are_refused_and_left_alone(tmp_path):
    (tmp_path / "text").write_text("not a database, but longer than its header would be" * 9)
    with closing(sqlite3.connect(tmp_path / "foreign")) as connection:
        connection.execute("CREATE TABLE orders (id)")
    for path in (tmp_path / "text", tmp_path / "foreign"):
        before = path.read_bytes()
        with pytest.raises(BadInput, match=path.name):
            Records(path)
        assert path.read_bytes() == before


def test_the_report_keeps_names_as_text_and_needs_no_other_file(tmp_path):
    lost = Record(Result.error("b2", "<b>camera</b> lost"), Provenance("a2"))
    write_report(tmp_path / "report.html", [RECORD, lost], Box(0, 0, 100, 100))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "0 passed, 1 failed, 1 not inspected" in page
    assert "&lt;script&gt;" in page and "板 {{ 7*7 }}" in page and "&lt;b&gt;camera" in page
    assert "<script" not in page
    assert page.count("src=") == page.count('src="data:image/png') == 3


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_of_an_earlier_format_opens_whole_and_takes_new_records(tmp_path, version):
    path, old = tmp_path / "records.sqlite", Result("b", 0.9, (Defect(Box(1, 2, 3, 4), 0.9),))
    with closing(Records(path)) as records:
        records.add(Record(old, Provenance("a0")))
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(
            f"ALTER TABLE boards DROP classifier_revision; PRAGMA user_version={version};"
            + "ALTER TABLE boards DROP serials; ALTER TABLE boards DROP sub_boards;"
            "ALTER TABLE boards DROP parts; ALTER TABLE defects DROP part;"
            "ALTER TABLE defects DROP region" * (version == 1)
        )
    with closing(Records(path)) as records:
        records.add(RECORD)
        assert (records.get("a0").result, records.get("a1")) == (old, RECORD)
