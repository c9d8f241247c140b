"""Typed settings and documents, with errors that name the key at fault."""

import difflib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from aoi_core.errors import BadInput, check_is_file

MAX_DOCUMENT_BYTES = 1_000_000

ANY_CASE = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)
"""Annotates a choice of words, so that `OPT` is `opt`."""


class Schema(BaseModel):
    """Immutable, and strict about unknown keys. A field's docstring is its reference text."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _an_empty_key_is_an_absent_one(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {k: v for k, v in values.items() if v is not None or k not in cls.model_fields}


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


class _TextLoader(yaml.BaseLoader):
    """Leaves types to the schema: to YAML, `015` is 13. Refuses a repeated key."""

    def construct_scalar(self, node: Any) -> Any:
        is_null = not node.style and node.value.lower() in ("", "~", "null")
        return None if is_null else node.value

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping, seen = super().construct_mapping(node, deep), set()
        for key, _ in node.value:
            if key.value in seen:
                raise yaml.YAMLError(f"'{key.value}' is repeated on line {key.start_mark.line + 1}")
            seen.add(key.value)
        return mapping


def read_yaml(path: Path) -> dict[str, Any]:
    check_is_file(path)
    try:
        if path.stat().st_size > MAX_DOCUMENT_BYTES:
            raise BadInput(f"{path}: over the limit of {MAX_DOCUMENT_BYTES // 10**6} MB")
        values = yaml.load(path.read_bytes(), _TextLoader)
    except OSError as error:
        raise BadInput(f"{path}: cannot read it ({error.strerror})") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise BadInput(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise BadInput(f"{path}: expected lines of 'key: value'")
    return values


def read_versioned(
    schema: type[S],
    path: Path,
    *,
    format_version: int,
    upgrade: Callable[[dict[str, Any]], dict[str, Any]] = dict,
) -> S:
    """Read a document that we wrote, refusing a format that this release does not know."""
    values = upgrade(read_yaml(path))
    if values.get("format") != str(format_version):
        raise BadInput(
            f"{path}: format {values.get('format')}, but this release reads format "
            f"{format_version}; upgrade aoi-cell"
        )
    return validate(schema, values, source=str(path))


def write_yaml(path: Path, document: Schema) -> None:
    values = document.model_dump(mode="json")
    text = yaml.safe_dump(values, sort_keys=False, allow_unicode=True, default_flow_style=None)
    path.write_text(text, encoding="utf-8")
