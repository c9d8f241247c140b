from contextlib import closing

import pytest

from aoi_cell.records.store import Records


@pytest.fixture(params=["sqlite", "postgresql"])
def place(request, tmp_path):
    if request.param == "sqlite":
        return tmp_path / "new folder?" / "记录.sqlite"
    return request.getfixturevalue("new_postgres_url")()


@pytest.fixture
def records(place):
    with closing(Records(place, cell="one")) as records:
        yield records
