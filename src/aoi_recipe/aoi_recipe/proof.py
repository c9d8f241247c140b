"""What teaching showed of a recipe, on boards that were held out."""

from aoi_core.schema import Schema

Edges = tuple[int, int, int, int]


class PlantedDefect(Schema):
    kind: str
    box: Edges
    part: str | None = None
    evidence: float
    """The strongest measure over its limit. From 1, the defect was caught."""


class HeldOutBoard(Schema):
    """A taught board, inspected against the others."""

    picture: str
    evidence: float
    calls: tuple[Edges, ...] = ()
    """The false calls that it would have had."""


class Proof(Schema):
    seed: int = 0
    planted: tuple[PlantedDefect, ...] = ()
    held_out: tuple[HeldOutBoard, ...] = ()
    """Empty for a recipe of one picture."""
    uncovered: tuple[Edges, ...] = ()
    """Regions in which a missing part could pass."""
    excluded: tuple[str, ...] = ()
    """The parts that a person let off being covered."""
    doubts: tuple[str, ...] = ()
    """What was odd about the taught boards, as sentences."""
