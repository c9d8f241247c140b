"""A cell's results in the order in which they were stored, for those who pass them on."""

from collections.abc import Sequence

import sqlalchemy as sql

from aoi_cell.records import tables as t
from aoi_cell.records.store import Records
from aoi_core.errors import BadInput

AT_ONCE, MAX_ASKED = 20, 10_000


def after(records: Records, scan_id: str, since_s: float) -> list[str]:
    """Scan IDs. The time counts only where the records do not have that scan."""
    board = t.boards.c
    with records.reading() as connection:
        last = connection.scalar(sql.select(board.id).filter_by(scan_id=scan_id))
        newer = board.epoch_s >= int(since_s) if last is None else board.id > last
        return list(connection.scalars(_own(records).where(newer)))


def reviewed(records: Records, scan_ids: Sequence[str]) -> list[str]:
    if len(scan_ids) > MAX_ASKED:
        raise BadInput(f"cell: ask for at most {MAX_ASKED} scans at once")
    decided = t.boards.c.scan_id.in_(scan_ids), t.boards.c.undecided == 0
    with records.reading() as connection:
        return list(connection.scalars(_own(records).where(*decided)))


def latest_of(records: Records, line_id: str) -> str:
    query = sql.select(t.boards.c.scan_id).filter_by(line_id=line_id).order_by(t.boards.c.id.desc())
    with records.reading() as connection:
        return connection.scalar(query.limit(1)) or ""


def decisions(records: Records, scan_id: str) -> list[str]:
    query = sql.select(t.defects.c.decision).join(t.boards).where(t.boards.c.scan_id == scan_id)
    with records.reading() as connection:
        return [each or "" for each in connection.scalars(query.order_by(t.defects.c.id))]


def _own(records: Records) -> sql.Select[str]:
    query = sql.select(t.boards.c.scan_id).where(records.owns(t.boards))
    return query.order_by(t.boards.c.id).limit(AT_ONCE)
