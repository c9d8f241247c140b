"""Writes a data set of golden and found pictures with masks, for training."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from aoi_core.images import write_image
from aoi_sim.optics import leaning
from aoi_sim.render.board import ASSEMBLY_DEFECTS, NoPlace, Renderer, Specimen
from aoi_sim.render.etching import SUBSTRATE_DEFECTS
from aoi_sim.render.layout import random_design
from aoi_sim.render.parts import Process

FIRST_TRAINING_DESIGN = 1_000_000
"""Design seeds below this are never trained on; demo, tests and benchmarks use those."""
PAIRS_PER_DESIGN = 3
UM_PER_PX = (14, 36)
_ONLY_UNDER_THE_RINGS = ("pseudo_solder", "insufficient_solder")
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
    # A recipe's golden image is the mean of however many boards it was taught.
    boards = rng.choice([1, 1, 2, 4])
    process = Process(
        play=rng.uniform(0.02, 0.1 if boards == 1 else 0.2),
        roughness=rng.uniform(1, 3),
        on_bench=rng.random() < 0.3,
        either_way=rng.choice([0, 0.3]),
    )
    um_per_px = np.exp(rng.uniform(*np.log(UM_PER_PX)))
    size_mm = (16, 13) if um_per_px < 20 else (20, 16)
    renderer = Renderer(
        random_design(seed, size_mm, density=1.5), um_per_px=um_per_px, process=process
    )
    render: Callable[..., Specimen]
    if rng.random() < 0.2:
        render, kinds, count = renderer.bare, list(SUBSTRATE_DEFECTS), 12
    else:
        unseen = _ONLY_UNDER_THE_RINGS if process.on_bench else ()
        kinds = [k for k in ASSEMBLY_DEFECTS if renderer.can_have(k) and k not in unseen]
        render, count = renderer.assembled, 4
    taught = [render(PAIRS_PER_DESIGN + n).image for n in range(boards)]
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
