"""Writes pairs to pretrain on, made from rendered boards as inspection would make them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from aoi_core.geometry import Array
from aoi_core.images import levels_of, write_image
from aoi_inspection.surface.planting import VISIBLE_LEVELS, plant_some
from aoi_inspection.surface.reference import compare_with_nearest, learn_play
from aoi_inspection.surface.soiling import soiled

_LARGEST_PX = 130
_KINDS = ("missing", "wrong_part", "turned", "reversed", "bridge", "blob", "crack")


def write_pairs(
    folder: Path, number: int, good: Sequence[Array], tested: Sequence[tuple[Array, Array]]
) -> None:
    """Of one design. Each tested picture comes with the mask of its defects."""
    rng = np.random.default_rng(number)
    is_dirty, play_px = rng.random() < 0.65, learn_play(good)
    cases = [(image, mask, False) for image, mask in tested]
    cases += [(image, mask, True) for image, mask in tested[:1]]
    for index, (image, mask, is_planted) in enumerate(cases):
        if is_planted:
            planter = plant_some(
                image,
                np.ones_like(mask),
                rng,
                largest_px=_LARGEST_PX,
                kinds=[*_KINDS, *["crack"] * 3 * (len(good) == 1)],
            )
            image, mask = planter.picture, mask.copy()
            for each in planter.planted:
                mask[each.box.slices] |= each.change > VISIBLE_LEVELS
        found, *taught = (soiled(p, rng) if is_dirty else p for p in (image, *good))
        pictures = compare_with_nearest(found, taught, play_px)._asdict()
        for name, picture in (*pictures.items(), ("masks", levels_of(mask))):
            (folder / name).mkdir(parents=True, exist_ok=True)
            write_image(folder / name / f"{number}_{index}.png", picture)
