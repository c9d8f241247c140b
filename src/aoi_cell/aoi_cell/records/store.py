"""Stores a board's record, and reads it back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite

from aoi_cell.records import tables as t
from aoi_cell.records.database import Database
from aoi_core.errors import BadInput
from aoi_core.geometry import Box
from aoi_core.results import Crops, Defect, Exclusion, HeatMap, PartResult, Reason, Result

_BOARD_BYTES, _ROW_BYTES = 1500, 200
BEFORE_FORMAT_6 = "an earlier release stored this board, without what was not inspected or why"


@dataclass
class Provenance:
    """How a result came about; filled in as far as the inspection got."""

    scan_id: str
    inspected_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    recipe: str = ""
    recipe_revision: str = ""
    calibration_revision: str = ""
    model_revision: str = ""
    classifier_revision: str | None = None
    picture: str | None = None
    """The stitched board's TIFF. Unless it is archived, it lasts while the cache has room."""
    picture_from_board: list[list[float]] | None = None
    board_px: list[int] | None = None
    """The golden image's width and height."""
    timings: dict[str, float] = field(default_factory=dict)
    seconds: float | None = None
    line_id: str | None = None
    """The board's ID in the line: Hermes's BoardId."""
    stage_from_board: list[list[float]] | None = None
    """From the golden image's pixels to millimetres of the stage."""
    unit_serials: list[str] | None = None
    fault_code: int | None = None
    overview: bytes | None = field(default=None, repr=False)
    """A JPEG file of the board, lying as the golden image does."""


@dataclass(frozen=True)
class Record:
    result: Result
    provenance: Provenance


def product_of(recipe: str | Path) -> str:
    """The name of the recipe's folder, also where one revision is named."""
    path = Path(recipe)
    return unquote((path.parent if (path / "recipe.yaml").is_file() else path).name)


class Records(Database):
    def __init__(self, place: str | Path, folder: Path = Path(), *, cell: str = "") -> None:
        super().__init__(place, folder)
        self.cell = "" if self.file else cell
        """Tells apart the cells that share a server. A file is one cell's."""

    def own_products(self) -> sql.Select[Any]:
        return sql.select(t.products.c.id).filter_by(cell=self.cell)

    def owns(self, table: sql.Table) -> sql.ColumnElement[bool]:
        """For a few rows that another index finds: the sum keeps SQLite off the product's."""
        return (table.c.product_id + 0).in_(self.own_products())

    def add(self, record: Record) -> None:
        """When this returns, the record is on disk."""
        result, row = record.result, dict(vars(record.provenance))
        overview, moment = row.pop("overview"), row["inspected_at"].astimezone(UTC)
        with self.writing() as connection:
            shared = {
                "product_id": self._product(connection, product_of(row["recipe"])),
                "epoch_s": int(moment.timestamp()),
            }
            row |= shared | {
                name: getattr(result, name)
                for name in ("board", "verdict", "score", "reason", "serials", "sub_boards")
            }
            row |= {
                "inspected_at": moment.replace(tzinfo=None),
                "is_first": int(_is_first(connection, result, shared["product_id"])),
                "not_inspected": [each.as_json() for each in result.not_inspected],
                "notes": result.notes,
                "part_count": len(result.parts),
                "calls": len(result.defects),
                "undecided": len(result.defects),
                "stored_bytes": _bytes_of(result) + len(overview or b""),
            }
            board = {"board_id": connection.scalar(t.boards.insert().returning(t.boards.c.id), row)}
            names = {result.board, *filter(None, result.serials)}
            _insert(connection, t.names, [board | {"name": name} for name in names])
            _insert(connection, t.overviews, [board | {"jpeg": overview}] if overview else [])
            _insert(connection, t.parts, [board | _part_row(*p) for p in enumerate(result.parts)])
            for defect in result.defects:
                values = board | shared | _defect_row(defect, row["board_px"])
                number = connection.scalar(t.defects.insert().returning(t.defects.c.id), values)
                if defect.crops:
                    _insert(connection, t.crops, [vars(defect.crops) | {"defect_id": number}])
                if heat_map := defect.heat_map:
                    where = {"defect_id": number, "box": list(map(int, heat_map.box))}
                    _insert(connection, t.heat_maps, [where | {"png": heat_map.png}])

    def add_picture(self, scan_id: str, path: str, picture_from_board: list[list[float]]) -> None:
        """For a board whose verdict did not wait for it."""
        update = t.boards.update().filter_by(scan_id=scan_id)
        with self.writing() as connection:
            connection.execute(update.values(picture=path, picture_from_board=picture_from_board))

    def get(self, scan_id: str, *, with_crops: bool = True) -> Record | None:
        with self.reading() as connection:
            if (row := _board_row(connection, scan_id)) is None:
                return None
            calls = t.defects.select().filter_by(board_id=row.id).order_by(t.defects.c.id)
            calls = calls.add_columns(t.heat_maps.c.box, t.heat_maps.c.png)
            calls = calls.outerjoin_from(t.defects, t.heat_maps)
            if with_crops:
                calls = calls.add_columns(t.crops).outerjoin_from(t.defects, t.crops)
            defects = tuple(map(_defect, connection.execute(calls)))
            measured = t.parts.select().filter_by(board_id=row.id).order_by(t.parts.c.number)
            parts = tuple(map(_part, connection.execute(measured)))
        result = Result(
            row.board,
            row.score,
            defects,
            row.reason,
            parts=parts,
            serials=tuple(row.serials or ()),
            sub_boards=tuple(row.sub_boards or ()),
            not_inspected=exclusions_of(row),
            notes=notes_of(row),
        )
        return Record(result, _provenance(row))

    def provenance(self, scan_id: str) -> Provenance:
        with self.reading() as connection:
            if (row := _board_row(connection, scan_id)) is None:
                raise BadInput(f"the records have no scan {scan_id}")
        return _provenance(row)

    def crops(self, call: int) -> Crops | None:
        with self.reading() as connection:
            row = connection.execute(t.crops.select().filter_by(defect_id=call)).first()
        return Crops(row.golden, row.found, row.mask) if row else None

    def heat_map(self, call: int) -> HeatMap | None:
        with self.reading() as connection:
            row = connection.execute(t.heat_maps.select().filter_by(defect_id=call)).first()
        return _heat_map(row) if row else None

    def _product(self, connection: sql.Connection, name: str) -> Any:
        values = {"cell": self.cell, "name": name}
        known = sql.select(t.products.c.id).filter_by(**values)
        if (number := connection.scalar(known)) is None:
            insert = (sqlite if self.file else postgresql).insert
            connection.execute(insert(t.products).on_conflict_do_nothing(), values)
        return number or connection.scalar(known)


def exclusions_of(board: Any) -> tuple[Exclusion, ...]:
    """Of a row of `boards`."""
    stored = board.not_inspected or ()
    return tuple(Exclusion(**each | {"box": Box(*each["box"])}) for each in stored)


def notes_of(board: Any) -> tuple[str, ...]:
    """Of a row of `boards`. An old one must not seem to say that everything was inspected."""
    return (BEFORE_FORMAT_6,) if board.not_inspected is None else tuple(board.notes)


def _board_row(connection: sql.Connection, scan_id: str) -> Any:
    found = sql.select(t.boards, t.overviews.c.jpeg.label("overview")).outerjoin(t.overviews)
    return connection.execute(found.where(t.boards.c.scan_id == scan_id)).first()


def _provenance(row: Any) -> Provenance:
    values = {name: getattr(row, name) for name in Provenance.__dataclass_fields__}
    values["inspected_at"] = row.inspected_at.replace(tzinfo=UTC)
    return Provenance(**values)


def _insert(connection: sql.Connection, table: sql.Table, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        connection.execute(table.insert(), rows)


def _is_first(connection: sql.Connection, result: Result, product_id: int) -> bool:
    """A board is known by its barcodes, or else by its name. An `error` is no pass through."""
    names = list(filter(None, result.serials)) or [result.board]
    same = sql.select(t.products.c.name).filter_by(id=product_id).correlate(None)
    earlier = (
        sql.select(t.boards.c.id)
        .join(t.names)
        .join(t.products, t.products.c.id == t.boards.c.product_id + 0)
        .where(t.names.c.name.in_(list(filter(None, names))), t.boards.c.is_first == 1)
        .where(t.products.c.name == same.scalar_subquery())
    )
    return result.verdict != "error" and connection.scalar(earlier.limit(1)) is None


def _bytes_of(result: Result) -> int:
    files = [file for d in result.defects if d.crops for file in vars(d.crops).values()]
    files += [defect.heat_map.png for defect in result.defects if defect.heat_map]
    brief = (*result.parts, *result.not_inspected, *(r for d in result.defects for r in d.why))
    rows = len(brief) // 2 + len(result.defects)
    return _BOARD_BYTES + _ROW_BYTES * rows + sum(map(len, files))


def _defect_row(defect: Defect, board_px: Sequence[int] | None) -> dict[str, Any]:
    spot = None
    if board_px:
        column, line = (
            min(max(int(t.MAP_SIDE * at / side), 0), t.MAP_SIDE - 1)
            for at, side in zip(defect.box.centre, board_px, strict=True)
        )
        spot = line * t.MAP_SIDE + column
    edges = {edge: int(value) for edge, value in defect.box._asdict().items()}
    about = {name: getattr(defect, name) for name in ("kind", "score", "part", "region")}
    why = [vars(reason) for reason in defect.why]
    return edges | about | {"judged_kind": defect.kind, "spot": spot, "why": why}


def _defect(row: Any) -> Defect:
    crops = Crops(row.golden, row.found, row.mask) if getattr(row, "golden", None) else None
    box = Box(row.x0, row.y0, row.x1, row.y1)
    why = tuple(Reason(**each) for each in row.why or ())
    return Defect(box, row.score, row.kind, crops, row.part, row.region, why, _heat_map(row))


def _heat_map(row: Any) -> HeatMap | None:
    return HeatMap(Box(*row.box), row.png) if row.png else None


def _part_row(number: int, part: PartResult) -> dict[str, Any]:
    values = dict(vars(part))
    x_mm, y_mm = values.pop("offset_mm") or (None, None)
    return values | {"number": number, "x_mm": x_mm, "y_mm": y_mm, "present": bool(part.present)}


def _part(row: Any) -> PartResult:
    offset_mm = None if row.x_mm is None else (row.x_mm, row.y_mm)
    limits = row.max_offset_mm, row.max_rotation_deg
    return PartResult(row.part, row.present, offset_mm, row.rotation_deg, *limits, (*row.faults,))
