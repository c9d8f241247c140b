from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aoi_cell.records import review
from aoi_cell.records.search import Filter, find_boards
from aoi_cell.records.store import Records
from aoi_core.desk.records import Decision
from aoi_core.errors import BadInput
from tests.support.records import add, decide, defect


def verdicts(records):
    return [(board.verdict, board.reviewed) for board in find_boards(records, Filter())]


def test_both_verdicts_are_kept_with_who_and_when(records):
    (one, other), _ = add(records, "b", defect(), defect("unknown"))
    add(records, "lost", reason="no frame")
    decide(records, one, "clear")
    assert verdicts(records) == [("fail", None), ("error", None)]
    renamed = decide(records, other, "rename", "Bo", kind="=1+1")
    assert (renamed.kind, renamed.judged_kind, renamed.decision) == ("unknown", "=1+1", "confirmed")
    assert (verdicts(records)[0], review.count_waiting(records)) == (("fail", "fail"), 0)
    with pytest.raises(BadInput, match="only the person"):
        decide(records, renamed, "undo", "Ana")
    undone = decide(records, renamed, "undo", "Bo")
    assert (undone.judged_kind, review.waiting(records)) == ("unknown", [undone])
    history = decide(records, undone, "clear").history
    assert [(d.person, d.action) for d in history] == [
        ("Bo", "rename"),
        ("Bo", "undo"),
        ("Ana", "clear"),
    ]
    assert abs((datetime.now(UTC) - history[-1].decided_at).total_seconds()) < 600
    assert verdicts(records)[0] == ("fail", "pass")


def test_a_clear_stands_only_if_its_maker_had_seen_the_confirmation(records):
    [call], _ = add(records, "b", defect())
    decide(records, call, "confirm", "Ana")
    disputed = decide(records, call, "clear", "Bo", key="sent twice")
    assert decide(records, call, "clear", "Bo", key="sent twice") == disputed
    assert (disputed.decision, len(disputed.history)) == ("confirmed", 2)
    assert decide(records, disputed, "clear", "Bo").decision == "cleared"


def test_reviewers_at_once_lose_no_decision(records, place):
    calls, _ = add(records, "b", *[defect()] * 15)

    def work(action):
        with closing(Records(place)) as own:
            for call in calls:
                decide(own, call, action, person=action)

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, ["confirm", "clear"]))
    stored = review.calls_of(records, calls[0].scan_id)
    assert {(call.decision, len(call.history)) for call in stored} == {("confirmed", 2)}
    assert (verdicts(records), review.count_waiting(records)) == ([("fail", "fail")], 0)


@given(
    st.lists(st.tuples(st.sampled_from(["confirm", "clear", "rename"]), st.booleans()), min_size=1)
)
def test_an_undo_restores_what_stood_and_a_blind_clear_changes_no_confirmation(steps):
    history = []

    def note(action, refers_to):
        key, kind = str(len(history)), str(len(history)) if action == "rename" else None
        about = {"person": "p", "decided_at": datetime.now(UTC), "refers_to": refers_to}
        return Decision(key=key, action=action, kind=kind, **about)

    for action, has_seen in steps:
        before = review.outcome_of(history)
        history.append(note(action, history[-1].key if history and has_seen else None))
        is_cleared = action == "clear" and (
            has_seen or not any(d.action != "clear" for d in history)
        )
        expected = "cleared" if is_cleared else before[0] if action == "clear" else "confirmed"
        assert review.outcome_of(history)[0] == expected
        assert review.outcome_of([*history, note("undo", history[-1].key)]) == before
