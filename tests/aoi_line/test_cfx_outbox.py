import json
import resource
import sqlite3
import time
from contextlib import closing, contextmanager

import pytest

from aoi_core.errors import BadInput
from aoi_line.cfx import outbox as module
from aoi_line.cfx.boards import Call, InspectedBoard
from aoi_line.cfx.outbox import Outbox
from aoi_line.cfx.states import State


def failed(scan_id):
    calls = (Call("missing", 0.9),)
    return InspectedBoard(
        scan_id=scan_id, name=scan_id, verdict="fail", began_s=5, ended_s=9, calls=calls
    )


def taken(outbox):
    bodies = []
    while oldest := outbox.oldest():
        bodies.append(json.loads(oldest[1])["MessageBody"])
        outbox.remove(oldest[0])
    return bodies


@pytest.fixture
def opened(tmp_path):
    return lambda: closing(Outbox(tmp_path / "outbox.sqlite", handle="A.B.C"))


@contextmanager
def full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_new_outbox_starts_from_now_and_an_old_one_where_it_was(opened):
    before_s = time.time()
    with opened() as outbox:
        scan_id, since_s = outbox.cursor()
        assert scan_id == "" and since_s >= before_s
        outbox.add_boards([failed("a"), failed("b")])
        outbox.remove(outbox.oldest()[0])
    with opened() as outbox:
        assert (outbox.cursor(), outbox.waiting(), outbox.awaited()) == (("b", 5), 5, ["a", "b"])
        assert [body.get("PrimaryIdentifier") for body in taken(outbox)] == [
            *(None, "a"),
            *("b", None, "b"),
        ]
        assert outbox.waiting() == 0


def test_a_full_disk_loses_nothing_and_repeats_nothing(opened):
    with opened() as outbox:
        outbox.add_boards([failed("a")])
        with full_disk():
            with pytest.raises(BadInput, match="has room"):
                outbox.add_boards([failed("b")])
            for _ in range(3):
                with pytest.raises(BadInput, match="has room"):
                    outbox.remove(outbox.oldest()[0])
            assert (outbox.cursor()[0], outbox.oldest()) == ("a", None)
        outbox.add_boards([failed("b")])
        assert outbox.waiting() == len(taken(outbox)) == 3
    with opened() as outbox:
        assert outbox.waiting() == 0


def test_a_review_is_told_once_and_only_the_newest_are_awaited(opened, monkeypatch):
    monkeypatch.setattr(module, "MAX_AWAITED", 2)
    with opened() as outbox:
        outbox.add_boards([failed(name) for name in "abc"])
        taken(outbox)
        outbox.add_reviews([failed(name) for name in "abb"])
        assert [body["InspectedUnits"][0]["UnitIdentifier"] for body in taken(outbox)] == ["b"]
        assert outbox.awaited() == ["c"]


def test_only_a_change_of_state_is_told_also_across_a_restart(opened):
    for codes in (["2202", "2202", "1100"], ["1100", "2202"]):
        with opened() as outbox:
            for code in codes:
                outbox.set_state(State(code))
    with opened() as outbox:
        assert [
            (body["OldState"], body["NewState"], body["OldStateDuration"] is not None)
            for body in taken(outbox)
        ] == [("6500", "2202", False), ("2202", "1100", True), ("1100", "2202", False)]


def test_a_file_that_cannot_be_the_outbox_is_refused_and_left_alone(tmp_path, opened):
    (tmp_path / "text").write_text("not a database, but long enough to be taken for one")
    with closing(sqlite3.connect(tmp_path / "records")) as other:
        other.execute("CREATE TABLE boards (id)")
    before = (tmp_path / "records").read_bytes()
    remedies = {
        "text": "name another file",
        "records": "not an outbox",
        "absent/outbox": "its folder exists",
        "outbox.sqlite": "another cell is using it",
    }
    with opened():
        for name, remedy in remedies.items():
            with pytest.raises(BadInput, match=remedy):
                Outbox(tmp_path / name, handle="A.B.C")
    assert (tmp_path / "records").read_bytes() == before
