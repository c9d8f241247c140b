"""Parts on the placement file's axes, and which way round their footprints lie."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from aoi_core.geometry import Array, Transform, apply, rotation, translation
from aoi_recipe.cad.footprints import Footprint
from aoi_recipe.cad.placement import Placement
from aoi_recipe.part import Rectangle

_ASKED_PER_PACKAGE = 12


@dataclass(frozen=True)
class Site:
    placement: Placement
    angle_deg: float
    footprint: Footprint | None
    surveyed: bool = False
    """Whether the pads are the Gerber's, and so already the right way round."""
    guessed: bool = False
    """Whether only the designator says that it is a chip, of a size yet to be seen."""

    @property
    def centre(self) -> tuple[float, float]:
        return self.placement.x_mm, self.placement.y_mm

    @property
    def cad_from_part(self) -> Transform:
        return translation(*self.centre) @ rotation(self.angle_deg)

    def corners(self, rectangles: Sequence[Rectangle]) -> Array:
        """Four points for each, on the file's axes."""
        edges = np.reshape(rectangles, (-1, 4))
        return apply(self.cad_from_part, edges[:, [[0, 1], [2, 1], [2, 3], [0, 3]]])

    def posed(self, sense: int, quarters: int) -> "Site":
        if self.surveyed:
            return self
        turned = self.footprint and self.footprint.turned(quarters)
        return replace(self, angle_deg=sense * self.angle_deg, footprint=turned)


def centres_of(sites: Sequence[Site]) -> Array:
    return np.array([site.centre for site in sites]).reshape(-1, 2)


def oriented(sites: Sequence[Site], agreement: Callable[[Site], float]) -> list[Site]:
    """Libraries differ in a package's zero, and tools in which way bottom-side angles count.

    `agreement` is about 1 for a site that is right, and 0 for one that is wrong.
    """
    packages = defaultdict(list)
    for site in sites:
        if site.footprint and not site.surveyed:
            packages[site.placement.package].append(site)
    totals, turns = {1: 0.05, -1: 0.0}, {}
    for package, members in packages.items():
        # Oblique parts tell the most about the sense.
        asked = sorted(members, key=lambda site: site.angle_deg % 90 == 0)[:_ASKED_PER_PACKAGE]
        for sense in totals:
            votes = [sum(agreement(site.posed(sense, q)) for site in asked) for q in range(4)]
            votes[0] += 0.02 * len(asked)
            turns[package, sense] = int(np.argmax(votes))
            totals[sense] += max(votes)
    sense = max(totals, key=totals.__getitem__)
    return [site.posed(sense, turns.get((site.placement.package, sense), 0)) for site in sites]
