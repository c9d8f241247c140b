import pytest

from aoi_cell.records.trends import trends
from aoi_core.desk.trends import GetTrends
from aoi_rqt.trends import rates
from tests.support.records import add, decide, defect, part


def test_the_sums_are_those_of_the_boards(records):
    parts = [part("R1", 0.02), part("U1", -0.05)]
    add(records, "old", defect(), hours_ago=50, parts=parts)
    add(records, "a", reason="lost", seconds=99.0)
    add(records, "a", parts=parts)
    (false,), _ = add(records, "b", defect("bridge", "U1", (470, 0, 480, 8)), parts=parts)
    add(records, "b", parts=parts, seconds=8.0)
    (true, _), _ = add(records, "c", defect("unknown"), defect(), parts=parts)
    add(records, "z", defect(), recipe="other")
    decide(records, false, "clear")
    decide(records, true, "rename", kind="missing")

    [widget] = (p.id for p in trends(records, GetTrends()).products if p.name == "widget")
    day = trends(records, GetTrends(product=widget, span_s=86400, part="U1"))
    expected = {"yield": 100 / 3, "reviewed": 200 / 3, "ppm": 1e6 / 8, "a_board": 0.25, "cycle": 5}
    assert rates(*day.periods) == pytest.approx(expected)
    assert sum(period.errors for period in day.periods) == 1
    bars = [
        [tuple(bar.model_dump().values()) for bar in each] for each in (day.by_part, day.by_class)
    ]
    assert bars == [[("R1", 1, 0, 1), ("U1", 0, 1, 0)], [("missing", 1, 0, 1), ("bridge", 0, 1, 0)]]
    assert day.spots == {47: 1, 48 + 1: 2}
    assert (day.parts, [offset.x_mm for offset in day.offsets]) == (("R1", "U1"), [-0.05] * 4)
    everything = trends(records, GetTrends())
    assert (everything.by_part[0].undecided, everything.spots) == (3, {})
