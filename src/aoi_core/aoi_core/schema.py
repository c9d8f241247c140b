"""Typed settings and documents, with errors that name the key at fault."""

import difflib
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from aoi_core.errors import BadInput

MAX_DOCUMENT_BYTES = 1_000_000


class Schema(BaseModel):
    """Immutable, and strict about unknown keys. A field's docstring is its reference text."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )


S = TypeVar("S", bound=Schema)


def validate(schema: type[S], values: Any, *, source: str) -> S:
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        # A misspelt key is the cause, and the missing one only its effect.
        found = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        problems = "; ".join(_describe(schema, problem) for problem in found)
        raise BadInput(f"{source}: {problems}") from None


def _describe(schema: type[Schema], problem: Any) -> str:
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] != "extra_forbidden":
        message = problem["msg"].removeprefix("Value error, ")
        return f"{key}: {message}" if key else message
    described = schema.model_json_schema()
    sections = [described, *described.get("$defs", {}).values()]
    known = [name for section in sections for name in section.get("properties", {})]
    wrong = str(problem["loc"][-1])
    close = [name for name in difflib.get_close_matches(wrong.lower(), known) if name != wrong]
    return f"unknown key '{key}'" + (f" (did you mean '{close[0]}'?)" if close else "")


class _UniqueKeyLoader(yaml.SafeLoader):
    """PyYAML lets a repeated key silently replace the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.YAMLError(f"'{key.value}' is repeated on line {key.start_mark.line + 1}")
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_DOCUMENT_BYTES:
            raise BadInput(f"{path}: over the limit of {MAX_DOCUMENT_BYTES // 10**6} MB")
        values = yaml.load(path.read_bytes(), _UniqueKeyLoader)
    except OSError as error:
        raise BadInput(f"{path}: cannot read it ({error.strerror})") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise BadInput(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise BadInput(f"{path}: expected lines of 'key: value'")
    return values


def read_versioned(schema: type[S], path: Path, *, format_version: int) -> S:
    """Read a document that we wrote, refusing a format that this release does not know."""
    values = read_yaml(path)
    if values.get("format") != format_version:
        raise BadInput(
            f"{path}: format {values.get('format')}, but this release reads format "
            f"{format_version}; upgrade aoi-cell"
        )
    return validate(schema, values, source=str(path))


def write_yaml(path: Path, document: Schema) -> None:
    values = document.model_dump(mode="json")
    text = yaml.safe_dump(values, sort_keys=False, allow_unicode=True, default_flow_style=None)
    path.write_text(text, encoding="utf-8")
