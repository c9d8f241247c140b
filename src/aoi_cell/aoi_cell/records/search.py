"""Finds boards in the records."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sql

from aoi_cell.records import tables as t
from aoi_cell.records.store import Records, exclusions_of, notes_of
from aoi_core.desk.records import Board

_PAGE = 500


@dataclass(frozen=True)
class Filter:
    serial: str | None = None
    """A barcode, a board's name or a scan ID."""
    verdict: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    product: str | None = None
    cell: str | None = None
    kind: str | None = None
    part: str | None = None


def find_boards(records: Records, wanted: Filter, *, newest: int | None = None) -> Iterator[Board]:
    """Oldest first, and a page at a time, so that a long export holds no transaction open."""
    query, after = _matching(wanted), 0
    if newest:
        last = query.with_only_columns(t.boards.c.id).order_by(t.boards.c.id.desc()).limit(newest)
        with records.reading() as connection:
            ids = connection.scalars(last).all()
        query, after = query.where(t.boards.c.id <= max(ids, default=0)), min(ids, default=1) - 1
    while True:
        page = query.where(t.boards.c.id > after).order_by(t.boards.c.id).limit(_PAGE)
        with records.reading() as connection:
            rows = connection.execute(page).all()
        yield from map(_board, rows)
        if len(rows) < _PAGE:
            return
        after = rows[-1].id


def _matching(wanted: Filter) -> sql.Select[Any]:
    board, defect, product = t.boards.c, t.defects.c, t.products.c
    query = sql.select(t.boards, product.cell, product.name.label("product"))
    query = query.join(t.products, product.id == board.product_id)
    if wanted.serial is not None:
        named = sql.select(t.names.c.board_id).filter_by(name=wanted.serial)
        scanned = sql.select(board.id).filter_by(scan_id=wanted.serial).correlate(None)
        query = query.where(board.id.in_(sql.union(named, scanned)))
    for column, value in (
        (board.verdict, wanted.verdict),
        (product.name, wanted.product),
        (product.cell, wanted.cell),
    ):
        query = query if value is None else query.where(column == value)
    if wanted.since:
        query = query.where(board.epoch_s >= int(wanted.since.timestamp()))
    if wanted.until:
        query = query.where(board.epoch_s < int(wanted.until.timestamp()))
    if wanted.kind or wanted.part:
        calls = sql.select(defect.id).where(defect.board_id == board.id)
        if wanted.kind:
            calls = calls.where(sql.func.lower(defect.judged_kind) == sql.func.lower(wanted.kind))
        if wanted.part:
            calls = calls.where(sql.func.lower(defect.part) == sql.func.lower(wanted.part))
        query = query.where(calls.exists())
    return query


def _board(row: Any) -> Board:
    reviewed = "fail" if row.confirmed else "pass" if 0 < row.calls == row.cleared else None
    reviewed = reviewed if row.verdict == "fail" else None
    plain = {name: getattr(row, name) for name in Board.model_fields if hasattr(row, name)}
    plain |= {"inspected_at": row.inspected_at.replace(tzinfo=UTC), "serials": row.serials or ()}
    plain |= {"not_inspected": exclusions_of(row), "notes": notes_of(row)}
    return Board(**plain, reviewed=reviewed)
