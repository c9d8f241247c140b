"""Makes the golden image that one board should be compared with: its parts where they lie."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, translation
from aoi_core.images import overlaid
from aoi_inspection.board.window import CONTEXT_PX, AlignedWindow
from aoi_inspection.parts.legend import lay_legend
from aoi_recipe.parts.known import KnownPart, nearest_within
from aoi_recipe.parts.pose import Pose
from aoi_recipe.recipe import Recipe, Variant

MAX_CONTEXT_PX = 1600
_VARIANT_PLAY_PX = 4


@dataclass(frozen=True)
class Reference:
    view: AlignedWindow
    spread: Array
    poses: list[tuple[KnownPart, Pose]]
    varied: list[Box]
    """Where an accepted variant stands in for the golden image."""


def region_for(core: Box, parts: Sequence[KnownPart], variants: Sequence[Variant] = ()) -> Box:
    """The core with its context, and whatever reaches into it as a whole."""
    boxes = [*(known.extent for known in parts), *(variant.box.grown(8) for variant in variants)]
    corners = [box.corners for box in (core.grown(CONTEXT_PX), *boxes) if box.overlaps(core)]
    return Box.around(np.vstack(corners)).intersection(core.grown(MAX_CONTEXT_PX))


def compose(
    view: AlignedWindow, spread: Array, parts: Sequence[KnownPart], recipe: Recipe
) -> Reference:
    """`spread` covers the view's region, and `parts` are those that reach into its core."""
    region, variants = view.region, recipe.variants
    if not recipe.parts and not variants:
        return Reference(view, spread, [], [])
    golden, spread = view.golden.copy(), spread.copy()
    if recipe.parts and recipe.regions is not None:
        boxes = [known.box.within(region) for known in recipe.parts_in(region)]
        lay_legend(golden, spread, view.found, recipe.regions[region.slices], boxes)
    poses, varied = list[tuple[KnownPart, Pose]](), list[Box]()
    for known in parts:
        if known.looks and view.judged[known.box.slices_in(region)].any():
            pose = known.pose_in(view.found, translation(-region.x0, -region.y0))
            # A polarised part that is turned round must differ from the golden image.
            look = pose.look - pose.look % 2 * known.part.polarised
            known.lay_into(golden, spread, view.found, region, replace(pose, look=look))
            poses.append((known, pose))
            varied += [known.box.intersection(region)] * (pose.look >= 2)
        elif not known.part.fitted:
            # Solder on bare pads has as much grain as a part.
            where = known.box.slices_in(region)
            if golden[where].size:
                golden[where] = nearest_within(golden[where], spread[where], view.found[where])
    for variant in variants:
        if (box := variant.box.intersection(region)).area:
            where, picture = box.within(region).slices, _nearest_shift(variant, box, view)
            if cv2.norm(picture, view.found[where]) < cv2.norm(golden[where], view.found[where]):
                golden[where] = picture
                varied.append(box)
    found = overlaid(golden, view.found, view.judged)
    return Reference(replace(view, golden=golden, found=found), spread, poses, varied)


def _nearest_shift(variant: Variant, box: Box, view: AlignedWindow) -> Array:
    play = _VARIANT_PLAY_PX
    part = variant.picture[box.within(variant.box).slices]
    padded = cv2.copyMakeBorder(part, play, play, play, play, cv2.BORDER_REPLICATE)
    misfit = cv2.matchTemplate(padded, view.found[box.within(view.region).slices], cv2.TM_SQDIFF)
    return padded[Box.of(part).moved(*cv2.minMaxLoc(misfit)[2]).slices]
