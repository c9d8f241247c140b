"""What the tests of one part say, whether it came from CAD data or from a list."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from aoi_core.geometry import Array, Box, Transform
from aoi_core.results import UNNAMED, Reason
from aoi_recipe.parts.known import KnownPart

OF_THE_BODY = ("missing", "reversed", "wrong_part", "rotated", "shifted", "not_to_be_fitted")
"""The first outranks the rest."""
FAULTS = (*OF_THE_BODY, "marking", "bridge", "fillet", UNNAMED)
Prepared = TypeVar("Prepared")


@dataclass(frozen=True)
class Scene:
    """Some of a board, in golden pixels and light."""

    picture: Array
    region: Box
    judged: Array | None = None
    """Where the picture may be believed, if not everywhere."""


@dataclass(frozen=True)
class Finding:
    known: KnownPart
    part_from_body: Transform
    """Where it lies."""
    look: int = 0
    """Which of its looks fits best. Each is followed by itself turned round."""
    checks: tuple[Reason, ...] = ()
    faults: tuple[str, ...] = ()
    heat: tuple[Box, Array] | None = None
    """Of a part with faults, where it differs. 1 is at the limit."""
    accepted: tuple[str, ...] = ()
    """Faults that a person has accepted at this place."""

    @property
    def evidence(self) -> float:
        """From 1, it has failed a check."""
        return max((check.value / check.limit for check in self.checks), default=0.0)

    @property
    def why(self) -> tuple[Reason, ...]:
        return tuple(
            Reason(check.check, round(check.value, 4), round(check.limit, 4), check.unit)
            for check in self.checks
            if check.value >= check.limit
        )


class PerPart(Generic[Prepared]):
    """Keeps what is worked out of a part for as long as its recipe lives.

    What `prepare` gives must not refer to the part, or neither would ever be freed.
    """

    def __init__(self, prepare: Callable[[KnownPart], Prepared]) -> None:
        self._prepare, self._kept = prepare, WeakKeyDictionary[KnownPart, Prepared]()

    def __call__(self, known: KnownPart) -> Prepared:
        if (prepared := self._kept.get(known)) is None:
            prepared = self._kept[known] = self._prepare(known)
        return prepared


def scene_of(board: Array, known: KnownPart) -> Scene:
    """All of a whole board that a part's tests look at."""
    region = known.extent.intersection(Box.of(board))
    return Scene(np.array(board[region.slices]), region)
