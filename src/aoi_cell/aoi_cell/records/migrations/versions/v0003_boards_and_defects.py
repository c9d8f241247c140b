"""Creates the two tables of format 3, or completes those of a file of format 1 or 2."""

from typing import Any

import sqlalchemy as sql
from alembic import op
from sqlalchemy import JSON, Column, Float, Integer, Text

revision, down_revision = "0003", None


def upgrade() -> None:
    if not sql.inspect(op.get_bind()).has_table("boards"):
        _create()
    later: dict[str, dict[str, Any]] = {
        "boards": {"classifier_revision": Text, "serials": JSON, "sub_boards": JSON, "parts": JSON},
        "defects": {"part": Text, "region": Text},
    }
    for table, columns in later.items():
        present = {column["name"] for column in sql.inspect(op.get_bind()).get_columns(table)}
        for name in (name for name in columns if name not in present):
            op.add_column(table, Column(name, columns[name]))


def _create() -> None:
    revisions = "recipe_revision", "calibration_revision", "model_revision"
    op.create_table(
        "boards",
        Column("id", Integer, primary_key=True),
        Column("scan_id", Text, nullable=False, unique=True),
        Column("board", Text, nullable=False, index=True),
        Column("inspected_at", sql.DateTime, nullable=False),
        *(Column(name, Text, nullable=False) for name in ("verdict", "recipe", *revisions)),
        Column("score", Float, nullable=False),
        *(Column(name, Text) for name in ("reason", "picture")),
        Column("picture_from_board", JSON),
        Column("timings", JSON, nullable=False),
    )
    op.create_table(
        "defects",
        Column("id", Integer, primary_key=True),
        Column("board_id", Integer, sql.ForeignKey("boards.id"), nullable=False, index=True),
        *(Column(edge, Integer, nullable=False) for edge in ("x0", "y0", "x1", "y1")),
        Column("kind", Text, nullable=False),
        Column("score", Float, nullable=False),
        *(Column(crop, sql.LargeBinary) for crop in ("golden", "found", "mask")),
    )
