"""The cell's results, in SQLite."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from pydantic import TypeAdapter

from aoi_core.errors import BadInput
from aoi_core.geometry import Box
from aoi_core.results import Crops, Defect, PartResult, Result

FORMAT = 3
_PARTS = TypeAdapter(tuple[PartResult, ...])

_schema = sql.MetaData()
_boards = sql.Table(
    "boards",
    _schema,
    sql.Column("id", sql.Integer, primary_key=True),
    sql.Column("scan_id", sql.Text, nullable=False, unique=True),
    sql.Column("board", sql.Text, nullable=False, index=True),
    sql.Column("inspected_at", sql.DateTime, nullable=False),
    sql.Column("verdict", sql.Text, nullable=False),
    sql.Column("score", sql.Float, nullable=False),
    sql.Column("reason", sql.Text),
    sql.Column("recipe", sql.Text, nullable=False),
    sql.Column("recipe_revision", sql.Text, nullable=False),
    sql.Column("calibration_revision", sql.Text, nullable=False),
    sql.Column("model_revision", sql.Text, nullable=False),
    sql.Column("classifier_revision", sql.Text),
    sql.Column("picture", sql.Text),
    sql.Column("picture_from_board", sql.JSON),
    sql.Column("timings", sql.JSON, nullable=False),
    *(sql.Column(name, sql.JSON) for name in ("serials", "sub_boards", "parts")),
)
_defects = sql.Table(
    "defects",
    _schema,
    sql.Column("id", sql.Integer, primary_key=True),
    sql.Column("board_id", sql.ForeignKey(_boards.c.id), nullable=False, index=True),
    *(sql.Column(edge, sql.Integer, nullable=False) for edge in Box._fields),
    sql.Column("kind", sql.Text, nullable=False),
    sql.Column("score", sql.Float, nullable=False),
    *(sql.Column(crop, sql.LargeBinary) for crop in ("golden", "found", "mask")),
    *(sql.Column(name, sql.Text) for name in ("part", "region")),
)
_SINCE_FORMAT_1 = (
    *_boards.c["serials", "sub_boards", "parts", "classifier_revision"],
    *_defects.c["part", "region"],
)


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
    """The stitched board's TIFF."""
    picture_from_board: list[list[float]] | None = None
    timings: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Record:
    result: Result
    provenance: Provenance


class Records:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._engine = sql.create_engine(sql.URL.create("sqlite", database=str(path)))
        with self._transaction() as connection:
            version = connection.exec_driver_sql("PRAGMA user_version").scalar()
            is_new = version == 0 and not sql.inspect(connection).get_table_names()
            if not is_new and version not in range(1, FORMAT + 1):
                raise BadInput(f"{path}: not a records file of format {FORMAT}; choose another")
            # Readers, such as a report, must not hold the cell up.
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            for column in () if is_new else _SINCE_FORMAT_1:
                _add_column(connection, column)
            connection.exec_driver_sql(f"PRAGMA user_version={FORMAT}")
            _schema.create_all(connection)

    def add(self, record: Record) -> None:
        """When this returns, the record is on disk."""
        result = record.result
        row = vars(record.provenance) | {
            "board": result.board,
            "verdict": result.verdict,
            "score": result.score,
            "reason": result.reason,
            "serials": result.serials,
            "sub_boards": result.sub_boards,
            "parts": [vars(part) for part in result.parts],
        }
        with self._transaction() as connection:
            connection.exec_driver_sql("PRAGMA synchronous=FULL")
            board_id = connection.scalar(_boards.insert().values(row).returning(_boards.c.id))
            for defect in result.defects:
                values = defect.box._asdict() | (vars(defect.crops) if defect.crops else {})
                values |= {"board_id": board_id, "kind": defect.kind, "score": defect.score}
                values |= {"part": defect.part, "region": defect.region}
                connection.execute(_defects.insert(), values)

    def get(self, scan_id: str) -> Record | None:
        with self._transaction() as connection:
            row = connection.execute(_boards.select().filter_by(scan_id=scan_id)).first()
            if row is None:
                return None
            query = _defects.select().filter_by(board_id=row.id).order_by(_defects.c.id)
            defects = tuple(_defect(each) for each in connection.execute(query))
        values = {name: getattr(row, name) for name in Provenance.__dataclass_fields__}
        values["inspected_at"] = row.inspected_at.replace(tzinfo=UTC)
        result = Result(
            row.board,
            row.score,
            defects,
            row.reason,
            parts=_PARTS.validate_python(row.parts or ()),
            serials=tuple(row.serials or ()),
            sub_boards=tuple(row.sub_boards or ()),
        )
        return Record(result, Provenance(**values))

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self) -> Iterator[sql.Connection]:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._engine.begin() as connection:
                yield connection
        except (sql.exc.DBAPIError, OSError) as error:
            cause = getattr(error, "orig", error)
            raise BadInput(
                f"records ({self._path}): {cause}; check the file and the disk"
            ) from None


def _add_column(connection: sql.Connection, column: sql.Column[Any]) -> None:
    """A later format, or an upgrade that was cut short, has some already."""
    table = column.table.name
    if all(
        present["name"] != column.name for present in sql.inspect(connection).get_columns(table)
    ):
        connection.exec_driver_sql(f"ALTER TABLE {table} ADD COLUMN {column.name} {column.type}")


def _defect(row: Any) -> Defect:
    crops = Crops(row.golden, row.found, row.mask) if row.golden else None
    return Defect(
        Box(row.x0, row.y0, row.x1, row.y1), row.score, row.kind, crops, row.part, row.region
    )
