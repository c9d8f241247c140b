"""Renders varied boards to pretrain the Siamese network on: a few good ones, and some to test."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from aoi_core.geometry import Array
from aoi_sim.optics import leaning
from aoi_sim.render.board import ASSEMBLY_DEFECTS, NoPlace, Renderer, Specimen
from aoi_sim.render.etching import SUBSTRATE_DEFECTS
from aoi_sim.render.layout import random_design
from aoi_sim.render.parts import Process

FIRST_TRAINING_DESIGN = 1_000_000
"""Design seeds below this are never trained on; demo, tests and benchmarks use those."""
TESTED_PER_DESIGN = 2
UM_PER_PX, FINE_UM_PER_PX, SIZE_PX = (14, 75), 38, (800, 640)
MAX_LEAN_PX_PER_MM = 3.5
"""Parallax, as towards the edge of a 5 Mpx camera's field."""
_ONLY_UNDER_THE_RINGS = ("pseudo_solder", "insufficient_solder")
_SEEN_FROM_AFAR = ("missing", "tombstone", "reversed", "bridge")


@dataclass(frozen=True)
class Scene:
    good: list[Array]
    tested: list[tuple[Array, Array]]
    """Each picture, with the mask of its defects."""


def training_scene(number: int) -> Scene:
    rng = np.random.default_rng(seed := FIRST_TRAINING_DESIGN + number)
    um_per_px = UM_PER_PX[0] * (UM_PER_PX[1] / UM_PER_PX[0]) ** rng.random()
    boards, is_bare = int(rng.choice([1, 1, 3, 4, 4])), rng.random() < 0.28
    is_fine = um_per_px < FINE_UM_PER_PX
    if is_bare and not is_fine:
        um_per_px /= 1.7
    on_bench = rng.random() < (0.4 if is_fine else 0.8)
    process = Process(
        play=rng.uniform(0.02, 0.1 if boards == 1 else 0.2),
        roughness=rng.uniform(1, 3),
        on_bench=on_bench,
        white_light=on_bench,
        either_way=rng.choice([0, 0.3]) * (boards > 1),
        dirt=rng.choice([0, rng.uniform(0.5, 4)]),
        tall_parts=int(rng.integers(2, 8)) * (um_per_px > 30 and boards > 1),
    )
    width, height = (round(side * max(um_per_px, 18) / 1000) for side in SIZE_PX)
    design = random_design(seed, (width, height), density=1.5 if is_fine else 0.8)
    if on_bench:
        brighter = np.array(design.mask_colour) * rng.uniform(1, 2.2)
        design = replace(design, mask_colour=tuple(brighter))
    renderer = Renderer(design, um_per_px=um_per_px, process=process)
    render: Callable[..., Specimen]
    if is_bare:
        render, kinds, count = renderer.bare, list(SUBSTRATE_DEFECTS), 12
    else:
        unseen = _ONLY_UNDER_THE_RINGS if on_bench else ()
        kinds = [k for k in ASSEMBLY_DEFECTS if renderer.can_have(k) and k not in unseen]
        kinds = kinds if is_fine else [k for k in kinds if k in _SEEN_FROM_AFAR]
        render, count = renderer.assembled, min(2 + len(design.placements) // 5, 8)

    def shot(specimen: Specimen) -> tuple[Array, Array]:
        lean = (
            rng.uniform(-1, 1, 2).astype(np.float32) * MAX_LEAN_PX_PER_MM * 18 / max(um_per_px, 25)
        )
        image, mask = (
            leaning(p, specimen.height_um, *lean) for p in (specimen.image, specimen.mask)
        )
        return image, mask > 127

    tested = []
    for index in range(TESTED_PER_DESIGN):
        with suppress(NoPlace):
            tested.append(shot(render(index, rng.choice(kinds, count).tolist())))
    return Scene([shot(render(TESTED_PER_DESIGN + n))[0] for n in range(boards)], tested)
