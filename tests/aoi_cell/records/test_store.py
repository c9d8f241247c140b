import secrets
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import sqlalchemy as sql
from alembic import command, config
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from aoi_cell.records import review, tables
from aoi_cell.records.database import database_url
from aoi_cell.records.search import Filter, find_boards
from aoi_cell.records.store import BEFORE_FORMAT_6, Provenance, Record, Records
from aoi_core.errors import AoiError, BadInput
from aoi_core.geometry import Box
from aoi_core.results import Crops, Defect, PartResult, Result
from tests.support.records import EXCLUDED, HEAT_MAP, WHY, add, decide, defect

NAME = "<script>'); DROP TABLE boards;-- 板 {{ 7*7 }} %s"
DEFECT = Defect(
    Box(1, 2, 30, 40), 0.9, "shifted", Crops(b"g", b"f", b"m"), NAME, "part", WHY, HEAT_MAP
)
PARTS = (
    PartResult(NAME, True, (0.2, -0.01), 1.5, 0.175, 10, ("shifted",)),
    PartResult("R2", False, None, None, 0.175, 10, ("missing",)),
    PartResult("listed", True, None, 2.0, None, None),
)
RESULT = Result(
    NAME,
    0.9,
    (DEFECT,),
    parts=PARTS,
    serials=(NAME, ""),
    sub_boards=("fail",),
    not_inspected=EXCLUDED,
    notes=(NAME,),
)
RECORD = Record(RESULT, Provenance("a1", timings={"scan": 1.5}, overview=b"j", board_px=[9, 9]))


def drift(records):
    with records.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "aoi_version"})
        return compare_metadata(context, tables.schema)


def names(records, newest=None, **wanted):
    return [board.board for board in find_boards(records, Filter(**wanted), newest=newest)]


def test_a_record_comes_back_whole_after_reopening(records, place):
    records.add(RECORD)
    with closing(Records(place)) as again:
        assert again.get("a1") == RECORD
        assert again.get("a1").result.defects[0].crops == DEFECT.crops
        assert again.get("a1", with_crops=False).result.defects[0].heat_map == HEAT_MAP
        [call], [board] = review.waiting(records), find_boards(again, Filter())
        assert (call.why, again.heat_map(call.id)) == (WHY, HEAT_MAP)
        assert (board.not_inspected, board.notes) == (EXCLUDED, (NAME,))
        assert again.get("other") is None
    with pytest.raises(AoiError, match=r"(?i)unique"):
        records.add(Record(Result(NAME, 0.1), RECORD.provenance))
    assert records.get("a1").result.verdict == "fail"
    assert drift(records) == []


def test_boards_are_found_by_any_name_and_by_filters(records, monkeypatch):
    long = secrets.token_hex(2000)
    add(records, "a", hours_ago=30, serials=("SN_1", long))
    _, scan_id = add(records, "b", defect("bridge", "U1"), serials=("SN%1", "nul\0"))
    add(records, "c", reason="lost", recipe="other")
    assert [names(records, serial=s) for s in ("SN_1", long, "a", "SN%1", "nul\0", scan_id)] == [
        *[["a"]] * 3,
        *[["b"]] * 3,
    ]
    day_ago = datetime.now(UTC) - timedelta(days=1)
    assert (names(records, since=day_ago), names(records, until=day_ago)) == (["b", "c"], ["a"])
    assert names(records, kind="Bridge", part="u1") == names(records, verdict="fail") == ["b"]
    assert (names(records, product="other"), names(records, newest=2)) == (["c"], ["b", "c"])
    monkeypatch.setattr("aoi_cell.records.search._PAGE", 1)
    assert names(records) == ["a", "b", "c"]


def test_cells_that_start_together_share_a_server_and_keep_their_own_queues(new_postgres_url):
    url = new_postgres_url()

    def work(cell):
        with closing(Records(url, cell=cell)) as records:
            for number in range(5):
                add(records, f"{cell}{number}", defect())
            return [call.board for call in review.waiting(records)]

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(work, "ab")) == [[f"{c}{n}" for n in range(5)] for c in "ab"]
    with closing(Records(url)) as records:
        assert (len(names(records)), len(names(records, cell="a"))) == (10, 5)
    with pytest.raises(AoiError, match="authentication failed") as refusal:
        Records(url.replace("word@", "wordy@"))
    assert "wordy" not in str(refusal.value)


def test_other_files_and_later_formats_are_refused_and_left_alone(tmp_path):
    (tmp_path / "text").write_text("not a database, but longer than its header would be" * 9)
    with closing(sqlite3.connect(tmp_path / "foreign")) as connection:
        connection.execute("CREATE TABLE orders (id)")
    with closing(Records(tmp_path / "later")) as records, records.writing() as connection:
        connection.exec_driver_sql("UPDATE aoi_version SET version_num = '9999'")
    for path in (tmp_path / name for name in ("text", "foreign", "later")):
        before = path.read_bytes()
        with pytest.raises(AoiError, match=path.name):
            Records(path)
        assert path.read_bytes() == before
    with pytest.raises(BadInput, match="postgresql://"):
        Records("mysql://u:secret@h/d")


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_file_of_an_earlier_format_opens_whole_and_takes_new_records(tmp_path, version):
    later = ["boards DROP classifier_revision"] * (version < 3)
    later += [f"boards DROP {name}" for name in ("serials", "sub_boards", "parts")] * (version < 2)
    later += ["defects DROP part", "defects DROP region"] * (version < 2)
    with closing(sqlite3.connect(path := tmp_path / "records.sqlite")) as connection:
        connection.executescript(Path(__file__).with_name("format_3.sql").read_text())
        connection.executescript("".join(f"ALTER TABLE {each};" for each in later))
        connection.execute(f"PRAGMA user_version={version}")
    with closing(Records(path)) as records:
        records.add(RECORD)
        old, [board] = records.get("a0"), find_boards(records, Filter(serial="b"))
        assert records.get("a1") == RECORD and drift(records) == []
        assert old.result.defects[0].crops == Crops(b"\1", b"\2", b"\3")
        assert (board.product, board.is_archived, board.calls) == ("widget", True, 1)
        assert old.provenance.inspected_at == datetime(2026, 3, 1, 6, tzinfo=UTC)
        assert decide(records, review.waiting(records)[0], "clear").scan_id == "a0"
        if version > 1:
            assert old.result.parts[0].offset_mm == (0.2, -0.01)
            assert names(records, serial="SN-1") == ["b"]


def copy_as_format_5(file, url):
    source, server = sql.create_engine(f"sqlite:///{file}"), sql.create_engine(database_url(url))
    with source.connect() as old, server.begin() as new:
        settings = config.Config(attributes={"connection": new})
        settings.set_main_option("script_location", "aoi_cell.records:migrations")
        command.upgrade(settings, "0005")
        (schema := sql.MetaData()).reflect(old)
        for table in (each for each in schema.sorted_tables if each.name != "aoi_version"):
            target = sql.Table(table.name, sql.MetaData(), autoload_with=new)
            new.execute(target.insert(), [row._asdict() for row in old.execute(table.select())])
            if "id" in table.c:
                new.exec_driver_sql(f"SELECT setval('{table.name}_id_seq', 1)")
    source.dispose()
    server.dispose()


def test_records_of_format_5_open_whole_and_do_not_claim_that_all_was_inspected(place, tmp_path):
    with closing(sqlite3.connect(file := tmp_path / "old.sqlite")) as connection:
        connection.executescript(Path(__file__).with_name("format_5.sql").read_text())
    if isinstance(place, Path):
        place = file
    else:
        copy_as_format_5(file, place)
    with closing(Records(place)) as records:
        records.add(RECORD)
        assert records.get("a1") == RECORD and drift(records) == []
        old, [call] = records.get("a0"), review.calls_of(records, "a0")
    assert old.result == Result(
        "b",
        0.9,
        (Defect(Box(1, 2, 3, 4), 0.9, "shifted", part="R1", region="part"),),
        notes=(BEFORE_FORMAT_6,),
        parts=(replace(PARTS[0], part="R1"), PARTS[1]),
        serials=("SN-1",),
        sub_boards=("fail",),
    )
    assert old.result.defects[0].crops == Crops(b"\1", b"\2", b"\3")
    assert (old.provenance.line_id, old.provenance.overview) == ("L7", b"j")
    assert (call.decision, call.history[0].person, call.why) == ("confirmed", "Ana", ())
