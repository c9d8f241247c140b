"""Writes a data set of golden and found pictures with masks, for training."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from aoi_core.images import write_image
from aoi_sim.optics import leaning
from aoi_sim.render.board import ASSEMBLY_DEFECTS, NoPlace, Renderer
from aoi_sim.render.etching import SUBSTRATE_DEFECTS
from aoi_sim.render.layout import random_design

FIRST_TRAINING_DESIGN = 1_000_000
"""Design seeds below this are never trained on; demo, tests and benchmarks use those."""
PAIRS_PER_DESIGN = 3
MAX_LEAN_PX_PER_MM = 3.5
"""Parallax, as towards the edge of a 5 Mpx camera's field."""


def write_pairs(folder: Path, *, designs: int) -> Iterator[None]:
    """Fill `golden/`, `found/` and `masks/` with `DESIGN_N.png`; yield after each design."""
    for name in ("golden", "found", "masks"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for seed in range(FIRST_TRAINING_DESIGN, FIRST_TRAINING_DESIGN + designs):
        _write_design(folder, seed)
        yield


def _write_design(folder: Path, seed: int) -> None:
    rng = np.random.default_rng(seed)
    design = random_design(seed, (20, 16), density=1.3)
    renderer = Renderer(design, um_per_px=rng.uniform(20, 34))
    if rng.random() < 0.2:
        render, kinds, count = renderer.bare, list(SUBSTRATE_DEFECTS), 10
    else:
        kinds = [kind for kind in ASSEMBLY_DEFECTS if renderer.can_have(kind)]
        render, count = renderer.assembled, 5
    # A recipe's golden image is the mean of however many boards it was taught.
    taught = [render(PAIRS_PER_DESIGN + n).image for n in range(rng.choice([1, 1, 3, 5]))]
    golden = np.mean(taught, axis=0).round().astype(np.uint8)
    for index in range(PAIRS_PER_DESIGN):
        try:
            found = render(index, rng.choice(kinds, count).tolist())
        except NoPlace:
            continue
        name = f"{seed}_{index}.png"
        write_image(folder / "golden" / name, golden)
        lean = rng.uniform(-MAX_LEAN_PX_PER_MM, MAX_LEAN_PX_PER_MM, 2).astype(np.float32)
        for side, image in (("found", found.image), ("masks", found.mask)):
            write_image(folder / side / name, leaning(image, found.height_um, *lean))
