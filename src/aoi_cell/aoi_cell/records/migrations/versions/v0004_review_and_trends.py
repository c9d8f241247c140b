"""Adds people's decisions, and what looking up and trends need."""

import re
from datetime import UTC
from pathlib import PurePath
from typing import Any

import sqlalchemy as sql
from alembic import op
from sqlalchemy import Column, Float, ForeignKey, Integer, LargeBinary, Text

revision, down_revision = "0004", "0003"


def upgrade() -> None:
    _create_tables()
    counts = "is_first", "is_archived", "stored_bytes", "part_count"
    counts += "calls", "confirmed", "cleared", "undecided"  # type: ignore[assignment]
    for table, own in (("boards", counts), ("defects", ())):
        for name in ("product_id", "epoch_s", *own):
            op.add_column(table, Column(name, sql.BigInteger, nullable=False, server_default="0"))
    for table, name, kind in (
        ("boards", "board_px", sql.JSON),
        ("boards", "seconds", Float),
        ("defects", "decision", Text),
        ("defects", "judged_kind", Text),
        ("defects", "spot", Integer),
    ):
        op.add_column(table, Column(name, kind))
    _fill(op.get_bind())
    op.drop_column("boards", "parts")
    for crop in ("golden", "found", "mask"):
        op.drop_column("defects", crop)
    op.drop_index("ix_boards_board", "boards")
    op.create_index("boards_by_name", "names", ["name"], postgresql_using="hash")
    op.create_index("boards_by_time", "boards", ["epoch_s"])
    op.create_index("boards_to_review", "boards", ["undecided"])
    trends = "product_id epoch_s verdict is_first part_count calls cleared seconds"
    op.create_index("boards_for_trends", "boards", trends.split())
    for axis in ("part", "judged_kind", "spot"):
        op.create_index(
            f"defects_by_{axis}", "defects", ["product_id", axis, "decision", "epoch_s"]
        )
    if op.get_bind().dialect.name == "sqlite":
        # Releases that know no Alembic go by this, and must refuse the file.
        op.execute("PRAGMA user_version=4")


def _create_tables() -> None:
    def of(owner: str, **options: Any) -> Column[int]:
        return Column(f"{owner}_id", Integer, ForeignKey(f"{owner}s.id"), nullable=False, **options)

    def needed(kind: Any, *names: str) -> list[Column[Any]]:
        return [Column(name, kind, nullable=False) for name in names]

    op.create_table(
        "products",
        Column("id", Integer, primary_key=True),
        *needed(Text, "cell", "name"),
        sql.UniqueConstraint("cell", "name", name="one_product"),
    )
    op.create_table("names", of("board", index=True), *needed(Text, "name"))
    op.create_table("overviews", of("board", primary_key=True), *needed(LargeBinary, "jpeg"))
    op.create_table(
        "parts",
        of("board", primary_key=True),
        Column("number", Integer, primary_key=True),
        *needed(Text, "part"),
        *needed(sql.Boolean, "present"),
        *(Column(name, Float) for name in ("x_mm", "y_mm", "rotation_deg")),
        *needed(Float, "max_offset_mm", "max_rotation_deg"),
        *needed(sql.JSON, "faults"),
    )
    op.create_table(
        "crops", of("defect", primary_key=True), *needed(LargeBinary, "golden", "found", "mask")
    )
    op.create_table(
        "decisions",
        Column("id", Integer, primary_key=True),
        of("defect", index=True),
        Column("key", Text, nullable=False, unique=True),
        *needed(Text, "action", "person"),
        *(Column(name, Text) for name in ("kind", "refers_to")),
        *needed(sql.DateTime, "decided_at"),
    )


def _fill(connection: sql.Connection) -> None:
    (schema := sql.MetaData()).reflect(connection, only=["boards", "products", "names", "parts"])
    boards, products, names, parts = (
        schema.tables[name] for name in ("boards", "products", "names", "parts")
    )
    product_ids, seen = dict[str, int](), set[tuple[str, str]]()
    for number in connection.scalars(sql.select(boards.c.id).order_by(boards.c.id)).all():
        row = connection.execute(boards.select().filter_by(id=number)).one()
        product = PurePath(re.sub(r"/\d{4}/?$", "", row.recipe)).name
        if product not in product_ids:
            product_ids[product] = len(product_ids) + 1
            connection.execute(products.insert(), {"cell": "", "name": product})
        serials = set(filter(None, row.serials or ()))
        own = {(product, name) for name in serials or {row.board} if name}
        is_first = row.verdict != "error" and seen.isdisjoint(own)
        seen |= own if is_first else set()
        for name in serials | {row.board}:
            connection.execute(names.insert(), {"board_id": number, "name": name})
        for index, part in enumerate(row.parts or ()):
            x_mm, y_mm = part.pop("offset_mm") or (None, None)
            where = {"board_id": number, "number": index, "x_mm": x_mm, "y_mm": y_mm}
            connection.execute(parts.insert(), part | where)
        connection.execute(
            boards.update().filter_by(id=number),
            {
                "product_id": product_ids[product],
                "epoch_s": int(row.inspected_at.replace(tzinfo=UTC).timestamp()),
                "is_first": int(is_first),
                # Pictures used to be kept for good, so these still are.
                "is_archived": int(row.picture is not None),
                "part_count": len(row.parts or ()),
            },
        )
    for statement in (
        "INSERT INTO crops (defect_id, golden, found, mask) "
        "SELECT id, golden, found, mask FROM defects WHERE golden IS NOT NULL",
        "UPDATE defects SET judged_kind = kind, (product_id, epoch_s) = "
        "(SELECT product_id, epoch_s FROM boards WHERE boards.id = board_id)",
        "UPDATE boards SET (calls, undecided) = "
        "(SELECT count(*), count(*) FROM defects WHERE board_id = boards.id)",
    ):
        connection.exec_driver_sql(statement)
