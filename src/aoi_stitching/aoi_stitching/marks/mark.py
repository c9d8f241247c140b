"""A mark, as it is found or taught."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

MarkKind: TypeAlias = Literal["cross", "disc"]


@dataclass(frozen=True)
class Mark:
    kind: MarkKind
    centre: tuple[float, float]
    radius_px: float
    """For a cross, the length of an arm."""
