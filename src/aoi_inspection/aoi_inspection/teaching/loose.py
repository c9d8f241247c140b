"""Teaches objects of which no two match in detail."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from aoi_core.errors import NotInspectable
from aoi_core.geometry import Array, Box, apply
from aoi_core.images import read_image
from aoi_inspection.appearance.centring import centred
from aoi_inspection.appearance.learning import learn_appearance, working_frame
from aoi_inspection.teaching.gathering import Unmatched
from aoi_inspection.teaching.options import Listener, TeachOptions
from aoi_recipe.recipe import Recipe


def teach_loose(
    paths: Sequence[Path], first: Recipe, options: TeachOptions, listener: Listener, why: Unmatched
) -> Recipe:
    extent = Box.around(first.outline)
    extent = extent if extent == first.board else extent.grown(max(extent.size) // 4)
    frame, small_from_board = working_frame(extent, loose=True)
    try:
        views = [
            centred(read_image(p), first.board, first.outline, frame, small_from_board)
            for p in paths
        ]
    except NotInspectable:
        raise why from None
    pictures, masks = zip(*views, strict=True)
    listener.say(
        "Hardly any two pictures match in detail, so only their general appearance is learned. "
        "If they show a circuit board, check that it is the same product and side in each."
    )
    appearance, odd = learn_appearance(
        pictures,
        np.array(masks),
        pictures[0],
        small_from_board,
        backbone_file=listener.backbone(options),
        loose=True,
    )
    for index, place in odd.items():
        _warn_odd(listener, paths[index], apply(np.linalg.inv(small_from_board), place))
    return replace(first, appearance=appearance, is_loose=True)


def _warn_odd(listener: Listener, path: Path, place: Array | tuple[float, float]) -> None:
    listener.say(
        f"{path} is unlike the other boards round ({place[0]:.0f}, {place[1]:.0f}). What is odd "
        "about it was not learned; check that it is a good board."
    )
