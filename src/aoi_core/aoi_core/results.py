"""What an inspection says about a board."""

import base64
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from aoi_core.errors import BadInput
from aoi_core.geometry import Box

Verdict: TypeAlias = Literal["pass", "fail", "error"]
SubBoardState: TypeAlias = Literal["pass", "fail", "skipped"]
NOT_INSPECTED = "not inspected"
"""Begins the reason of a board that was left out on purpose."""
UNNAMED = "defect"
"""The class of a defect that nothing has named."""
UNKNOWN = "unknown"
"""The class of one that is like no class that the classifier knows."""
CROP_MARGIN_PX = 36
MAX_NAME = 60


def check_class_name(name: str) -> str:
    name = name.strip()
    if not 0 < len(name) <= MAX_NAME or not name.isprintable():
        raise BadInput(f"{name!r} cannot be a class; use 1 to {MAX_NAME} printable characters")
    if name.casefold() in (UNNAMED, UNKNOWN):
        raise BadInput(f"'{name}' stands for a defect with no class; name the class otherwise")
    return name


@dataclass(frozen=True)
class Crops:
    """The place of a defect, as three PNG files of equal size."""

    golden: bytes
    found: bytes
    mask: bytes


@dataclass(frozen=True)
class Reason:
    """A check that a call failed."""

    check: str
    value: float
    limit: float
    unit: str

    def __post_init__(self) -> None:
        # Detectors measure in NumPy's types and may reach infinity, and JSON can hold neither.
        for name in ("value", "limit"):
            object.__setattr__(self, name, float(np.nan_to_num(float(getattr(self, name)))))

    def __str__(self) -> str:
        value = " ".join(filter(None, (f"{self.value:.4g}", self.unit)))
        return f"{self.check.replace('_', ' ')}: {value} (limit {self.limit:.4g})"

    def as_json(self) -> dict[str, Any]:
        numbers = {name: float(f"{getattr(self, name):.6g}") for name in ("value", "limit")}
        return vars(self) | numbers


@dataclass(frozen=True)
class HeatMap:
    """A grey PNG file over `box`, at most 64 px a side. A level of 128 is at the limit."""

    box: Box
    png: bytes

    def as_json(self) -> dict[str, Any]:
        return {"box": list(map(int, self.box)), "png": base64.b64encode(self.png).decode()}


@dataclass(frozen=True)
class Exclusion:
    """Something on the board that was not inspected."""

    what: Literal["region", "part", "barcode", "sub_board"]
    name: str
    """Of a part, or a sub-board's number; otherwise empty."""
    box: Box
    reason: str

    def __str__(self) -> str:
        place = self.name or ",".join(map(str, self.box))
        return f"{self.what.replace('_', '-')} {place}: {self.reason}"

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"box": list(map(int, self.box))}


def counted(exclusions: Iterable[Exclusion]) -> str:
    """Such as `2 regions, 1 part`."""
    counts = Counter(each.what.replace("_", "-") for each in exclusions)
    return ", ".join(f"{count} {what}{'s' * (count > 1)}" for what, count in counts.items())


@dataclass(frozen=True)
class Defect:
    box: Box
    score: float
    kind: str = UNNAMED
    crops: Crops | None = field(default=None, compare=False, repr=False)
    part: str | None = None
    region: str | None = None
    """What the golden board mostly has there: mask, trace, legend, pad, part or background."""
    why: tuple[Reason, ...] = ()
    heat_map: HeatMap | None = field(default=None, compare=False, repr=False)

    def as_json(self) -> dict[str, Any]:
        return {
            "box": list(self.box),
            "class": self.kind,
            "score": round(self.score, 4),
            "part": self.part,
            "region": self.region,
            "why": [reason.as_json() for reason in self.why],
            "heat_map": self.heat_map and self.heat_map.as_json(),
        }


@dataclass(frozen=True)
class PartResult:
    part: str
    present: bool
    offset_mm: tuple[float, float] | None
    """Along the part's own axes. None if it is not present, or the recipe has no scale."""
    rotation_deg: float | None
    max_offset_mm: float | None
    max_rotation_deg: float | None
    faults: tuple[str, ...] = ()


@dataclass(frozen=True)
class Result:
    board: str
    score: float
    defects: tuple[Defect, ...] = ()
    reason: str | None = None
    """Why the board could not be inspected."""
    notes: tuple[str, ...] = ()
    """What a person should know besides the verdict."""
    parts: tuple[PartResult, ...] = ()
    serials: tuple[str, ...] = ()
    """Per barcode of the recipe; empty for one that was not read."""
    sub_boards: tuple[SubBoardState, ...] = ()
    not_inspected: tuple[Exclusion, ...] = ()

    @classmethod
    def error(cls, board: str, reason: str) -> "Result":
        """An uninspected board scores as the worst, so that sorting by score is safe."""
        return cls(board, score=1.0, reason=reason)

    @property
    def verdict(self) -> Verdict:
        if self.reason is not None:
            return "error"
        return "fail" if self.defects else "pass"

    def as_json(self) -> dict[str, Any]:
        """The last three keys are there only where the recipe knows of such things."""
        more = {
            "serials": self.serials,
            "sub_boards": self.sub_boards,
            "parts": [vars(part) for part in self.parts],
        }
        return {
            "board": self.board,
            "verdict": self.verdict,
            "score": round(self.score, 4),
            "reason": self.reason,
            "defects": [defect.as_json() for defect in self.defects],
            "not_inspected": [each.as_json() for each in self.not_inspected],
            "notes": list(self.notes),
            **{key: values for key, values in more.items() if values},
        }
