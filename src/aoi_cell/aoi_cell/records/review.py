"""People's decisions on the cell's calls. They are only ever added to, and an undo is one too."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sql

from aoi_cell.records import tables as t
from aoi_cell.records.store import Records
from aoi_core.desk.records import Call, Decide, Decision, Outcome
from aoi_core.errors import BadInput
from aoi_core.geometry import Box
from aoi_core.results import check_class_name

QUEUE_BOARDS, QUEUE_CALLS = 50, 300
_COUNTED = {"confirmed": "confirmed", "cleared": "cleared", "undecided": None}
"""A board's counts of calls, each with the decision that it counts."""


def standing(history: Sequence[Decision]) -> tuple[Decision | None, str | None]:
    """The decision that counts, and the class that a person gave.

    It is the latest, except that nobody clears a defect without having seen that it was confirmed.
    """
    undone = {each.refers_to for each in history if each.action == "undo"}
    position = {each.key: number for number, each in enumerate(history)}
    counting, kind, confirmed_at = None, None, -1
    for number, each in enumerate(history):
        if each.action == "undo" or each.key in undone:
            continue
        if each.action != "clear":
            counting, kind, confirmed_at = each, each.kind or kind, number
        elif position.get(each.refers_to or "", -1) >= confirmed_at:
            counting = each
    return counting, kind


def outcome_of(history: Sequence[Decision]) -> tuple[Outcome | None, str | None]:
    counting, kind = standing(history)
    if not counting:
        return None, kind
    return "cleared" if counting.action == "clear" else "confirmed", kind


def decide(records: Records, request: Decide) -> Call:
    """A request that is repeated, because its reply was lost, counts once."""
    kind = check_class_name(request.kind or "") if request.action == "rename" else None
    own = t.defects.c.id == request.call
    with records.writing() as connection:
        board_id = connection.scalar(sql.select(t.defects.c.board_id).where(own))
        if board_id is None:
            raise BadInput(f"the records have no call {request.call}; it may have expired")
        connection.execute(sql.select(t.boards.c.id).filter_by(id=board_id).with_for_update())
        [before] = _calls(connection, own)
        if any(each.key == request.key for each in before.history):
            return before
        authors = {each.key: each.person for each in before.history if each.action != "undo"}
        if request.action == "undo" and authors.get(request.refers_to or "") != request.person:
            raise BadInput("only the person who made a decision can undo it")
        row = request.model_dump(include={"key", "action", "refers_to", "person"})
        row |= {"kind": kind, "decided_at": datetime.now(UTC).replace(tzinfo=None)}
        connection.execute(t.decisions.insert(), row | {"defect_id": request.call})
        outcome, named = outcome_of([*before.history, Decision(**row)])
        judged = {"decision": outcome, "judged_kind": named or before.kind}
        connection.execute(t.defects.update().where(own), judged)
        counts = {
            name: t.boards.c[name] + (int(outcome == state) - int(before.decision == state))
            for name, state in _COUNTED.items()
        }
        connection.execute(t.boards.update().filter_by(id=board_id).values(counts))
        return _calls(connection, own)[0]


def waiting(records: Records, *, last: Collection[str] = ()) -> list[Call]:
    """This cell's undecided calls, oldest board first, but those with a scan ID in `last` last."""
    # The sum keeps SQLite to the index of the few boards that wait.
    oldest = _to_review(records, t.boards.c.id + 0).order_by(t.boards.c.id).limit(QUEUE_BOARDS)
    with records.reading() as connection:
        wanted = t.defects.c.board_id.in_(connection.scalars(oldest).all())
        is_open = sql.func.coalesce(t.defects.c.decision, "") == ""
        order = t.boards.c.scan_id.in_(last)
        return _calls(connection, wanted & is_open, first=order, limit=QUEUE_CALLS)


def count_waiting(records: Records) -> int:
    with records.reading() as connection:
        return int(connection.scalar(_to_review(records, sql.func.sum(t.boards.c.undecided))) or 0)


def calls_of(records: Records, scan_id: str) -> list[Call]:
    with records.reading() as connection:
        return _calls(connection, t.boards.c.scan_id == scan_id)


def call_numbered(records: Records, number: int) -> Call:
    with records.reading() as connection:
        for call in _calls(connection, t.defects.c.id == number):
            return call
    raise BadInput(f"the records have no call {number}; it may have expired")


def confirmed_calls(records: Records, limit: int) -> list[Call]:
    """This cell's newest."""
    query = sql.select(t.defects.c.id).where(t.defects.c.decision == "confirmed")
    query = query.where(records.owns(t.defects))
    with records.reading() as connection:
        newest = connection.scalars(query.order_by(t.defects.c.id.desc()).limit(limit)).all()
        return _calls(connection, t.defects.c.id.in_(newest))


def _to_review(records: Records, column: Any) -> sql.Select[Any]:
    return sql.select(column).where(t.boards.c.undecided > 0, records.owns(t.boards))


def _calls(
    connection: sql.Connection, wanted: Any, *, first: Any = None, limit: int | None = None
) -> list[Call]:
    query = sql.select(t.defects, t.boards.c.scan_id, t.boards.c.board).join(t.boards).where(wanted)
    order = [*([] if first is None else [first]), t.defects.c.board_id, t.defects.c.id]
    rows = connection.execute(query.order_by(*order).limit(limit)).all()
    histories = defaultdict[int, list[Decision]](list)
    made = (
        t.decisions.select().select_from(t.decisions.join(t.defects).join(t.boards)).where(wanted)
    )
    for row in connection.execute(made.order_by(t.decisions.c.id)):
        values = {name: getattr(row, name) for name in Decision.model_fields}
        values["decided_at"] = row.decided_at.replace(tzinfo=UTC)
        histories[row.defect_id].append(Decision(**values))
    return [
        Call(
            **{name: getattr(row, name) for name in Call.model_fields if hasattr(row, name)}
            | {"why": row.why or ()},
            box=Box(row.x0, row.y0, row.x1, row.y1),
            history=histories[row.id],
        )
        for row in rows
    ]
