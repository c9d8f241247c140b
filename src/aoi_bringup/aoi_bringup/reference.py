"""The cell file's reference, made from the schemas that check it."""

import json
from collections.abc import Iterator
from typing import get_args

from pydantic.fields import FieldInfo

from aoi_bringup.cell_file import CellFile
from aoi_core.schema import Schema

_BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def settings_table(file: type[Schema] = CellFile, section: str = "") -> str:
    """Markdown. With a `section`, only its keys."""
    header = ["| Key | Default | Range | Meaning |", "|---|---|---|---|"]
    rows = [row for row in _rows(file, "", None) if row.startswith(f"| `{section}")]
    return "\n".join([*header, *rows]) + "\n"


def _rows(schema: type[Schema], prefix: str, defaults: object) -> Iterator[str]:
    for name, field in schema.model_fields.items():
        default = getattr(defaults, name, field.default)
        kinds = (field.annotation, *get_args(field.annotation))
        if sections := [k for k in kinds if isinstance(k, type(Schema)) and issubclass(k, Schema)]:
            yield from _rows(sections[0], f"{prefix}{name}.", default)
        else:
            is_needed = field.is_required() and not hasattr(defaults, name)
            shown = "required" if is_needed else f"`{json.dumps(default, default=str)}`"
            yield f"| `{prefix}{name}` | {shown} | {_range(field)} | {field.description} |"


def _range(field: FieldInfo) -> str:
    bounds = [
        f"{sign} {getattr(rule, name)}"
        for rule in field.metadata
        for name, sign in _BOUNDS.items()
        if hasattr(rule, name)
    ]
    choices = [f"`{choice}`" for choice in get_args(field.annotation) if isinstance(choice, str)]
    return ", ".join(bounds + choices)
