"""The one setting by which a person makes a recipe stricter or more lenient."""

from collections.abc import Iterable
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from aoi_core.geometry import Array, Box
from aoi_core.schema import Schema
from aoi_recipe.part import Part

LEAST, MOST = 0.5, 4.0
Level = Annotated[float, Field(ge=LEAST, le=MOST)]


class Sensitivity(Schema):
    """It divides every limit: at 2, half as much is a defect.

    The most specific value holds: a part's, its package's, the smallest region's, the recipe's.
    """

    recipe: Level = 1.0
    regions: tuple[tuple[tuple[int, int, int, int], Level], ...] = ()
    packages: dict[str, Level] = Field(default_factory=dict)
    """By their names in lower case."""
    parts: dict[str, Level] = Field(default_factory=dict)

    def of_part(self, part: Part) -> float:
        """A part is in a region if its centre is."""
        x, y = map(round, part.centre)
        return self.override_of(part) or self.least_over(Box(x, y, x + 1, y + 1), [])

    def override_of(self, part: Part) -> float | None:
        """The value that was set for this part or for its package."""
        return self.parts.get(part.name) or self.packages.get(part.package.lower())

    def over(self, region: Box, parts: Iterable[Part]) -> Array | float:
        """Per pixel of `region`, or one number where no override reaches it."""
        boxes = [
            (Box(*edges), level) for edges, level in self.regions if region.overlaps(Box(*edges))
        ]
        own = [
            (p, level) for p in parts if (level := self.override_of(p)) and p.box.overlaps(region)
        ]
        if not (boxes or own):
            return self.recipe
        levels = np.full((region.height, region.width), self.recipe, np.float32)
        # What is painted last holds. Between equals, that is the stricter one.
        for box, level in sorted(boxes, key=lambda each: (-each[0].area, each[1])):
            levels[box.slices_in(region)] = level
        for part, level in sorted(own, key=lambda each: (each[0].name in self.parts, each[1])):
            # OpenCV fills other pixels of a polygon that it clips, and windows must agree.
            box = part.box
            inside = np.zeros((box.height, box.width), np.uint8)
            cv2.fillConvexPoly(
                inside, np.rint(part.corners(part.courtyard) - box[:2]).astype("i4"), 1
            )
            levels[box.slices_in(region)][inside[region.slices_in(box)] > 0] = level
        return levels

    def least_over(self, region: Box, parts: Iterable[Part]) -> float:
        return round(float(np.min(self.over(region, parts))), 6)

    def facts(self) -> dict[str, str]:
        """Each value, under the words for where it holds."""
        levels = {
            "": self.recipe,
            **{f" in {','.join(map(str, edges))}": level for edges, level in self.regions},
            **{f" of package {name}": level for name, level in self.packages.items()},
            **{f" of part {name}": level for name, level in self.parts.items()},
        }
        return {f"sensitivity{where}": f"{level:g}" for where, level in levels.items()}
