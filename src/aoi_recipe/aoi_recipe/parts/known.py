"""A part with what teaching has learned of it."""

import math
from dataclasses import dataclass
from functools import cached_property

from aoi_core.geometry import Array, Box
from aoi_core.schema import Schema
from aoi_recipe.part import Part, Rectangle

REACH = 2.6
"""A part is looked for within this many offset tolerances."""
LEAN_SHARE = 0.45
"""A listed part is looked for within this share of its size."""


class Limits(Schema):
    """Of the tests of a part's look. Teaching sets them, and the sensitivity divides them."""

    difference: float
    """For a CAD part in levels, and for a listed one as a share of its body."""
    reversal: float
    shape: float = 0
    """0 for a part that may lean, which has no such test."""
    printing: float = 0
    """Only a CAD part has this test."""


@dataclass(frozen=True)
class Specimen:
    """A listed part as one good board showed it."""

    box: Box
    jpeg: bytes
    """The golden pixels in `box`: its body, and some of its surroundings."""
    body: tuple[tuple[float, float], ...]
    """A convex polygon, in golden pixels."""
    accepted: bool = False
    """Whether a person added it after teaching."""


@dataclass(frozen=True, eq=False)
class KnownPart:
    part: Part
    """At its true place, which the taught boards may have corrected."""
    max_offset_px: float
    max_rotation_deg: float
    looks: tuple[Array, ...]
    """The mean of the taught ones, and then the accepted variants. None if it is not fitted."""
    spread: Array | None = None
    hidden: Rectangle | None = None
    """What its body covered on nearly every taught board, so that nothing is known of it."""
    limits: Limits | None = None
    """None before teaching, and in recipes of release 0.1."""
    specimens: tuple[Specimen, ...] = ()
    """A listed part has these in place of `looks`."""
    surroundings: bytes = b""
    """Of a listed part, a small PNG file of the golden image round it."""
    mask_colour: tuple[int, int, int] | None = None
    """Of the solder mask beside it."""
    seems_absent: bool = False
    """It is to be fitted, but the taught boards show an empty site."""

    @property
    def is_learned(self) -> bool:
        return bool(self.looks or self.specimens)

    @property
    def reach_px(self) -> int:
        if self.part.listed:
            return math.ceil(1.4 * LEAN_SHARE * math.sqrt(self.box.area))
        return math.ceil(REACH * self.max_offset_px) + 2

    @cached_property
    def box(self) -> Box:
        return self.part.box

    @cached_property
    def extent(self) -> Box:
        """All that it could cover, and be found at."""
        return self.box.grown(self.reach_px + 4)
