import os
from pathlib import Path

import pytest

from aoi_cell.records import storage
from aoi_cell.records.search import Filter, find_boards
from aoi_core.errors import BadInput, NotReady
from tests.support.records import add, decide, defect, part


@pytest.fixture
def cache(tmp_path):
    """Five pictures of 100 bytes, oldest first, and a file that is not the cell's."""
    (folder := tmp_path / "recent").mkdir()
    for number, name in enumerate(["mine", *(f"{9 - n:032x}" for n in range(5))]):
        (folder / f"{name}.tif").write_bytes(bytes(100))
        os.utime(folder / f"{name}.tif", (number, number))
    return folder


def test_the_cache_keeps_the_newest_and_the_archive_its_own(records, cache, tmp_path):
    pictures = storage.cached_pictures(cache)
    kept, gone = (add(records, "b", picture=str(path))[1] for path in pictures[:2])
    storage.archive(records, kept, tmp_path / "archive")
    storage.make_room(cache, [], cache_bytes=250, free=0)
    assert set(cache.iterdir()) == {*pictures[3:], cache / "mine.tif"}
    assert Path(records.get(kept).provenance.picture).read_bytes() == bytes(100)
    with pytest.raises(BadInput, match="no longer kept"):
        storage.archive(records, gone, tmp_path / "archive")


def test_the_cache_gives_way_before_a_full_disk_stops_the_cell(cache, monkeypatch):
    monkeypatch.setattr(storage, "free_bytes", lambda _: 1000 - 100 * len(list(cache.iterdir())))
    storage.make_room(cache, [], cache_bytes=10**6, free=600)
    assert len(storage.cached_pictures(cache)) == 3
    with pytest.raises(NotReady, match="is full"):
        storage.make_room(cache, [], cache_bytes=10**6, free=900)


def test_only_old_records_that_are_not_archived_expire(records, cache, tmp_path):
    [call], _ = add(records, "old", defect(), hours_ago=49, parts=[part()], overview=b"j")
    decide(records, call, "confirm")
    picture = str(storage.cached_pictures(cache)[0])
    storage.archive(records, add(records, "chosen", hours_ago=49, picture=picture)[1], tmp_path)
    storage.expire(records, keep_days=2)
    [later], _ = add(records, "new", defect(), hours_ago=47)
    assert later.id > call.id
    storage.expire(records, keep_days=2)
    assert [board.board for board in find_boards(records, Filter())] == ["chosen", "new"]
    assert records.crops(call.id) is None


@pytest.mark.parametrize("place", ["sqlite"], indirect=True)
def test_the_days_left_follow_what_is_stored(records, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "free_bytes", lambda _: 30 * 10**6)
    assert storage.disk_outlook(records, tmp_path, tmp_path, 0).days is None
    add(records, "b", hours_ago=48, overview=bytes(4 * 10**6))
    outlook = storage.disk_outlook(records, tmp_path, tmp_path, 10**7)
    assert (outlook.free_gb, outlook.days) == pytest.approx((0.03, 10), rel=0.01)
