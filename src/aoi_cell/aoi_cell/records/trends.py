"""Yield, false calls and the like. Each sum reads one index, and no table."""

import time
from collections import Counter, defaultdict
from typing import Any

import sqlalchemy as sql

from aoi_cell.records import tables as t
from aoi_cell.records.store import Records
from aoi_core.desk.trends import Bar, GetTrends, Offset, Period, Product, Trends

PERIODS, BARS, CHARTED_BOARDS = 60, 12, 100
_WIDTHS_S = (10, 60, 300, 900, 3600, 4 * 3600, 86400, 7 * 86400, 30 * 86400)


def trends(records: Records, request: GetTrends) -> Trends:
    since_s = int(time.time() - request.span_s) if request.span_s else 0
    with records.reading() as connection:
        products = [Product(**row._mapping) for row in connection.execute(t.products.select())]
        ids = [each.id for each in products if request.product in (None, each.id)]
        periods, width_s = _periods(connection, ids, since_s)
        by_part, by_class = (_tally(connection, a, ids, since_s) for a in ("part", "judged_kind"))
        about_one: dict[str, Any] = {}
        if len(ids) == 1:
            spots = _tally(connection, "spot", ids, since_s)
            about_one = {"spots": {spot: tally.total() for spot, tally in spots.items()}}
            about_one |= _latest(connection, ids[0], since_s, request.part)
    return Trends(
        products=products,
        periods=periods,
        period_s=width_s,
        by_part=_pareto(by_part),
        by_class=_pareto(by_class),
        map_side=t.MAP_SIDE,
        **about_one,
    )


def _periods(connection: sql.Connection, ids: list[int], since_s: int) -> tuple[list[Period], int]:
    board = t.boards.c
    chosen = board.product_id.in_(ids), board.epoch_s >= since_s
    start_s, end_s = connection.execute(
        sql.select(sql.func.min(board.epoch_s), sql.func.max(board.epoch_s)).where(*chosen)
    ).one()
    span_s = (end_s or 0) - (start_s or 0)
    width_s = next((each for each in _WIDTHS_S if span_s <= PERIODS * each), _WIDTHS_S[-1])
    is_error = board.verdict == "error"

    def total(value: Any, where: Any = None) -> Any:
        chosen = value if where is None else sql.case((where, value), else_=0)
        return sql.func.coalesce(sql.func.sum(chosen), 0)

    sums = {
        "inspected": total(1, ~is_error),
        "errors": total(1, is_error),
        "first": total(board.is_first),
        "first_passed": total(board.is_first, board.verdict == "pass"),
        "first_good": total(board.is_first, board.calls == board.cleared),
        "parts": total(board.part_count),
        "false_calls": total(board.cleared),
        "false_on_parts": total(board.cleared, board.part_count > 0),
        "timed": total(1, ~is_error & board.seconds.is_not(None)),
        "seconds": total(board.seconds, ~is_error),
    }
    start = (board.epoch_s - board.epoch_s % width_s).label("start_s")
    query = sql.select(start, *(value.label(name) for name, value in sums.items())).where(*chosen)
    rows = connection.execute(query.group_by("start_s").order_by("start_s"))
    return [Period(**row._mapping) for row in rows], width_s


def _tally(
    connection: sql.Connection, axis: str, ids: list[int], since_s: int
) -> dict[Any, Counter[str | None]]:
    defect, tallies = t.defects.c, defaultdict[Any, Counter[str | None]](Counter)
    keys = defect.product_id, defect[axis], defect.decision
    query = sql.select(*keys, sql.func.count()).group_by(*keys)
    query = query.where(defect.product_id.in_(ids), defect.epoch_s >= since_s)
    for _, key, decision, count in connection.execute(query):
        if key is not None:
            tallies[key][decision] += count
    return tallies


def _pareto(tallies: dict[str, Counter[str | None]]) -> list[Bar]:
    return [
        Bar(name=name, confirmed=n["confirmed"], cleared=n["cleared"], undecided=n[None])
        for name, n in sorted(tallies.items(), key=lambda item: (-item[1].total(), item[0]))[:BARS]
    ]


def _latest(connection: sql.Connection, product: int, since_s: int, part: str) -> dict[str, Any]:
    """The newest overview, and one part's offsets on the newest boards."""
    board, measured = t.boards.c, t.parts.c
    newest = sql.select(board.id).where(board.product_id == product, board.epoch_s >= since_s)
    newest = newest.where(board.verdict != "error").order_by(board.epoch_s.desc())
    ids = connection.scalars(newest.limit(CHARTED_BOARDS)).all()
    last = max(ids, default=0)
    names = connection.scalars(
        sql.select(measured.part).filter_by(board_id=last).order_by(measured.number)
    ).all()
    part = part if part in names else next(iter(names), "")
    query = t.parts.select().where(measured.board_id.in_(ids), measured.part == part)
    is_charted = (measured[name].is_not(None) for name in Offset.model_fields)
    rows = connection.execute(query.where(*is_charted).order_by(measured.board_id))
    return {
        "overview": connection.scalar(sql.select(t.overviews.c.jpeg).filter_by(board_id=last)),
        "parts": names,
        "part": part,
        "offsets": [Offset.model_validate(row, from_attributes=True) for row in rows],
    }
