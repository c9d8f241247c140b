"""What an inspection says about a board."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from aoi_core.geometry import Box

Verdict: TypeAlias = Literal["pass", "fail", "error"]


@dataclass(frozen=True)
class Crops:
    """The place of a defect, as three PNG files of equal size."""

    golden: bytes
    found: bytes
    mask: bytes


@dataclass(frozen=True)
class Defect:
    box: Box
    score: float
    kind: str = "defect"
    crops: Crops | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Result:
    board: str
    score: float
    defects: tuple[Defect, ...] = ()
    reason: str | None = None
    """Why the board could not be inspected."""
    notes: tuple[str, ...] = ()
    """What a person should know besides the verdict."""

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
        return {
            "board": self.board,
            "verdict": self.verdict,
            "score": round(self.score, 4),
            "reason": self.reason,
            "defects": [
                {"box": list(d.box), "class": d.kind, "score": round(d.score, 4), "part": None}
                for d in self.defects
            ],
        }
