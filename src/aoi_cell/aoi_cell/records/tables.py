"""The tables as they are today. Any change needs a migration."""

from typing import Any

import sqlalchemy as sql
from sqlalchemy import Column, Float, ForeignKey, Index, Integer, LargeBinary, Table

from aoi_core.geometry import Box

MAP_SIDE = 48
"""A defect's `spot` is its cell, in reading order, in a grid of so many a side over the board."""


class Text(sql.TypeDecorator[str]):
    """PostgreSQL cannot store a NUL, which a barcode can hold."""

    impl, cache_ok = sql.Text, True

    def process_bind_param(self, value: str | None, dialect: Any) -> str | None:
        return value and value.replace("\0", "␀")


def _count(name: str) -> Column[int]:
    return Column(name, sql.BigInteger, nullable=False, server_default="0")


def _of_board(**options: Any) -> Column[int]:
    return Column("board_id", ForeignKey("boards.id"), nullable=False, **options)


schema = sql.MetaData()
products = Table(
    "products",
    schema,
    Column("id", Integer, primary_key=True),
    Column("cell", Text, nullable=False),
    Column("name", Text, nullable=False),
    sql.UniqueConstraint("cell", "name", name="one_product"),
)
boards = Table(
    "boards",
    schema,
    Column("id", Integer, primary_key=True),
    Column("scan_id", Text, nullable=False, unique=True),
    Column("board", Text, nullable=False),
    Column("inspected_at", sql.DateTime, nullable=False),
    Column("verdict", Text, nullable=False),
    Column("score", Float, nullable=False),
    Column("reason", Text),
    Column("recipe", Text, nullable=False),
    Column("recipe_revision", Text, nullable=False),
    Column("calibration_revision", Text, nullable=False),
    Column("model_revision", Text, nullable=False),
    Column("classifier_revision", Text),
    Column("picture", Text),
    Column("picture_from_board", sql.JSON),
    Column("timings", sql.JSON, nullable=False),
    *(Column(name, sql.JSON) for name in ("serials", "sub_boards", "board_px")),
    Column("seconds", Float),
    *map(_count, ("product_id", "epoch_s", "is_first", "is_archived", "stored_bytes")),
    *map(_count, ("part_count", "calls", "confirmed", "cleared", "undecided")),
    Column("line_id", Text),
    Column("stage_from_board", sql.JSON),
    Column("unit_serials", sql.JSON),
    Column("fault_code", Integer),
    *(Column(name, sql.JSON) for name in ("not_inspected", "notes")),
    Index("boards_by_time", "epoch_s"),
    Index("boards_to_review", "undecided"),
    Index(
        "boards_for_trends",
        *("product_id", "epoch_s", "verdict", "is_first", "part_count", "calls", "cleared"),
        "seconds",
    ),
)
names = Table(
    "names",
    schema,
    _of_board(index=True),
    Column("name", Text, nullable=False),
    # A B-tree of PostgreSQL's refuses the longest barcodes.
    Index("boards_by_name", "name", postgresql_using="hash"),
)
overviews = Table(
    "overviews", schema, _of_board(primary_key=True), Column("jpeg", LargeBinary, nullable=False)
)
parts = Table(
    "parts",
    schema,
    _of_board(primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("part", Text, nullable=False),
    Column("present", sql.Boolean, nullable=False),
    *(Column(name, Float) for name in ("x_mm", "y_mm", "rotation_deg")),
    *(Column(name, Float) for name in ("max_offset_mm", "max_rotation_deg")),
    Column("faults", sql.JSON, nullable=False),
)
defects = Table(
    "defects",
    schema,
    Column("id", Integer, primary_key=True),
    _of_board(index=True),
    *(Column(edge, Integer, nullable=False) for edge in Box._fields),
    Column("kind", Text, nullable=False),
    Column("score", Float, nullable=False),
    *(Column(name, Text) for name in ("part", "region", "decision", "judged_kind")),
    Column("spot", Integer),
    Column("why", sql.JSON),
    # The board's, repeated so that each trend is read from one index.
    *map(_count, ("product_id", "epoch_s")),
    *(
        Index(f"defects_by_{axis}", "product_id", axis, "decision", "epoch_s")
        for axis in ("part", "judged_kind", "spot")
    ),
)
crops = Table(
    "crops",
    schema,
    Column("defect_id", ForeignKey("defects.id"), primary_key=True),
    *(Column(name, LargeBinary, nullable=False) for name in ("golden", "found", "mask")),
)
heat_maps = Table(
    "heat_maps",
    schema,
    Column("defect_id", ForeignKey("defects.id"), primary_key=True),
    Column("box", sql.JSON, nullable=False),
    Column("png", LargeBinary, nullable=False),
)
decisions = Table(
    "decisions",
    schema,
    Column("id", Integer, primary_key=True),
    Column("defect_id", ForeignKey("defects.id"), nullable=False, index=True),
    Column("key", Text, nullable=False, unique=True),
    Column("action", Text, nullable=False),
    Column("kind", Text),
    Column("refers_to", Text),
    Column("person", Text, nullable=False),
    Column("decided_at", sql.DateTime, nullable=False),
)
