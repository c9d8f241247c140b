"""Adds why a call was made and what was not inspected, and allows parts without tolerances."""

import sqlalchemy as sql
from alembic import op

revision, down_revision = "0006", "0005"


def upgrade() -> None:
    op.add_column("boards", sql.Column("not_inspected", sql.JSON))
    op.add_column("boards", sql.Column("notes", sql.JSON))
    op.add_column("defects", sql.Column("why", sql.JSON))
    op.create_table(
        "heat_maps",
        sql.Column("defect_id", sql.Integer, sql.ForeignKey("defects.id"), primary_key=True),
        sql.Column("box", sql.JSON, nullable=False),
        sql.Column("png", sql.LargeBinary, nullable=False),
    )
    with op.batch_alter_table("parts") as parts:
        for limit in ("max_offset_mm", "max_rotation_deg"):
            parts.alter_column(limit, existing_type=sql.Float, nullable=True)
