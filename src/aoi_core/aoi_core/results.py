"""What an inspection says about a board."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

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


@dataclass(frozen=True)
class HeatMap:
    """A grey PNG file over `box`, at most 64 px a side. A level of 128 is at the limit."""

    box: Box
    png: bytes


@dataclass(frozen=True)
class Exclusion:
    """Something on the board that was not inspected."""

    what: Literal["region", "part", "barcode", "sub_board"]
    name: str
    """Of a part, or a sub-board's number; otherwise empty."""
    box: Box
    reason: str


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
        about = {"class": self.kind, "score": round(self.score, 4), "part": self.part}
        return {"box": list(self.box), **about, "region": self.region}


@dataclass(frozen=True)
class PartResult:
    part: str
    present: bool
    offset_mm: tuple[float, float] | None
    """Along the part's own axes. None, like the rotation, if it is not present."""
    rotation_deg: float | None
    max_offset_mm: float
    max_rotation_deg: float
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
            **{key: values for key, values in more.items() if values},
        }
