"""Writes base classes for the few-shot segmenter's meta-training, each with pictures and masks."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from aoi_core.geometry import Array, Box
from aoi_core.images import write_image
from aoi_sim.render import surfaces
from aoi_sim.render.board import NoPlace, Renderer, Specimen
from aoi_sim.render.etching import SUBSTRATE_DEFECTS
from aoi_sim.render.layout import random_design
from aoi_sim.render.parts import Process
from aoi_sim.render.scenes import FIRST_TRAINING_DESIGN

ASSEMBLY_CLASSES = ("bridge", "foreign_object", "scratch")
"""The placement and fillet defects are left out, so that they can be tested on."""
PICTURES, MADE_UP_CLASSES = 5, 36
"""Per class, and per design."""


def write_base_classes(folder: Path, *, designs: int) -> Iterator[None]:
    """Yields after each design."""
    for seed in range(FIRST_TRAINING_DESIGN, FIRST_TRAINING_DESIGN + designs):
        rng = np.random.default_rng(seed)
        boards = _boards(seed, rng)
        for kind in sorted({defect.kind for board in boards for defect in board.defects}):
            crops = [_crop(board, kind, rng) for board in boards]
            if len(present := [crop for crop in crops if crop[1].any()]) >= 4:
                _write(folder / f"{seed}_{kind}", present)
        for number in range(MADE_UP_CLASSES):
            crops = [_made_up([seed, number], board, rng) for board in boards]
            _write(folder / f"{seed}_made_up_{number}", crops)
        yield


def _boards(seed: int, rng: np.random.Generator) -> list[Specimen]:
    process = Process(roughness=rng.uniform(1, 3), on_bench=rng.random() < 0.3)
    design = random_design(seed, (16, 13), density=1.5)
    renderer = Renderer(design, um_per_px=rng.uniform(20, 36), process=process)
    if rng.random() < 0.3:
        with suppress(NoPlace):
            return [renderer.bare(n, SUBSTRATE_DEFECTS) for n in range(PICTURES)]
    kinds = [kind for kind in ASSEMBLY_CLASSES if renderer.can_have(kind)]
    return [renderer.assembled(n, kinds) for n in range(PICTURES)]


def _window(board: Specimen, centre: Array) -> tuple[slice, slice]:
    side = surfaces.SIDE_PX
    x, y = np.clip(centre - side / 2, 0, np.subtract(Box.of(board.image).size, side)).astype(int)
    return Box(x, y, x + side, y + side).slices


def _crop(board: Specimen, kind: str, rng: np.random.Generator) -> tuple[Array, Array]:
    mask, centre = np.zeros(board.image.shape[:2], bool), np.zeros(2)
    for defect in (defect for defect in board.defects if defect.kind == kind):
        mask[defect.box.slices] |= defect.mask
        centre = defect.box.centre + rng.uniform(-20, 20, 2)
    return board.image[_window(board, centre)], mask[_window(board, centre)]


def _made_up(name: list[int], board: Specimen, rng: np.random.Generator) -> tuple[Array, Array]:
    """One kind of blemish, among others that are not to be found."""
    ground, own, camera, *others = (np.random.default_rng([*name, n]) for n in range(5))
    if ground.random() < 0.25:
        centre = rng.uniform(0, 1, 2) * Box.of(board.image).size
        picture = board.image[_window(board, centre)].astype(np.float32)
    else:
        picture = surfaces.surface(ground, rng)
    for other in others:
        if rng.random() < 0.6:
            picture = surfaces.blemish(picture, other, rng)[0]
    picture, mask = surfaces.blemish(picture, own, rng)
    return surfaces.photographed(picture, camera, rng), mask


def _write(folder: Path, crops: Sequence[tuple[Array, Array]]) -> None:
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for number, (picture, mask) in enumerate(crop for crop in crops if crop[1].any()):
        write_image(folder / "images" / f"{number}.png", picture)
        write_image(folder / "masks" / f"{number}.png", mask * np.uint8(255))
