"""Checks the taught boards against what the CAD data says is fitted."""

from dataclasses import replace

from aoi_core.geometry import Array, Box
from aoi_inspection.parts.finding import Scene
from aoi_inspection.parts.solder_mask import bare_share, colour_round, has_hue
from aoi_recipe.parts.known import KnownPart

ABSENT_SHARE, FITTED_SHARE = 0.7, 0.05
"""Of a site between its pads, that shows the solder mask."""


def with_site(known: KnownPart, golden: Array, mask_colour: Array) -> KnownPart:
    known = replace(known, mask_colour=colour_round(known.box, golden, mask_colour))
    is_bare = has_hue(mask_colour) and _bare(known, golden) > ABSENT_SHARE
    return replace(known, seems_absent=known.part.fitted and is_bare)


def seems_fitted_against_bom(known: KnownPart, golden: Array, mask_colour: Array) -> bool:
    return not known.part.fitted and has_hue(mask_colour) and _bare(known, golden) < FITTED_SHARE


def _bare(known: KnownPart, golden: Array) -> float:
    return bare_share(known, Scene(golden, Box.of(golden)))
