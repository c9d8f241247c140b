"""Writes crops of each assembly defect with their golden crops, as the cell would cut them."""

from collections.abc import Iterator
from itertools import chain, product
from pathlib import Path

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, apply, rotation
from aoi_core.images import blurred, resampled, write_image
from aoi_core.results import CROP_MARGIN_PX
from aoi_sim.optics import leaning
from aoi_sim.render import surfaces
from aoi_sim.render.board import ASSEMBLY_DEFECTS, LOOSE_DEFECTS, NoPlace, Renderer, TrueDefect
from aoi_sim.render.layout import random_design
from aoi_sim.render.parts import Process, can_have
from aoi_sim.render.scenes import FIRST_TRAINING_DESIGN

UM_PER_PX = (14, 36)
BOARDS, SIZE_PX, LEAN_PX_PER_MM, STRANGERS = 3, (1200, 900), 2.0, 24
_OF_THE_BODY = ("missing", "tombstone", "side_standing", "reversed", "wrong_part")


def write_crops(
    folder: Path, *, designs: int, first: int = FIRST_TRAINING_DESIGN
) -> Iterator[None]:
    """Fills a folder per class, and more with a `_` of strangers. Yields after each design."""
    for seed in range(first, first + designs):
        for kind, name, found, golden in chain(_crops(seed), _strangers(seed)):
            (folder / kind / "golden").mkdir(parents=True, exist_ok=True)
            write_image(folder / kind / name, found)
            write_image(folder / kind / "golden" / name, golden)
        yield


def _crops(seed: int) -> Iterator[tuple[str, str, Array, Array]]:
    rng = np.random.default_rng(seed)
    process = Process(play=rng.uniform(0.02, 0.2), roughness=rng.uniform(1, 2), either_way=0.15)
    um_per_px = np.exp(rng.uniform(*np.log(UM_PER_PX)))
    design = random_design(
        seed, np.multiply(SIZE_PX, um_per_px / 1000).round().tolist(), density=1.3
    )
    renderer = Renderer(design, um_per_px=um_per_px, process=process)
    golden = np.mean([renderer.assembled(BOARDS + n).image for n in range(rng.integers(1, 3))], 0)

    def room(kind: str) -> int:
        return sum(can_have(placement.package, kind) for placement in design.placements)

    kinds = sorted(filter(room, ASSEMBLY_DEFECTS), key=room)
    kinds = [
        kind for number, kind in enumerate(kinds) if number < room(kind) or kind in LOOSE_DEFECTS
    ]
    bodies = {
        p.part: Box.around(
            apply(p.board_from_part, np.multiply(p.package.courtyard, [(-1, -1), (1, 1)]))
            * 1000
            / um_per_px
        )
        for p in design.placements
    }
    for number in range(BOARDS):
        try:
            board = renderer.assembled(number, kinds)
        except NoPlace:
            continue
        lean = rng.uniform(-LEAN_PX_PER_MM, LEAN_PX_PER_MM, 2).astype(np.float32) * (number % 2)
        found = leaning(board.image, board.height_um, *lean)
        for defect, is_piece in product(board.defects, (False, True)):
            box = _called(defect, bodies.get(defect.part or ""), is_piece, rng)
            pair = _cut(found, golden, box, 45 * (rng.random() < 0.15))
            yield defect.kind, f"{seed}_{number}_{int(is_piece)}.png", *_shot(pair[0], pair[1], rng)


def _cut(found: Array, golden: Array, box: Box, turn_deg: float) -> list[Array]:
    if not turn_deg:
        return [
            each[box.grown(CROP_MARGIN_PX).slices_in(Box.of(found))] for each in (found, golden)
        ]
    turn = rotation(turn_deg, about=box.centre)
    turned = Box.around(apply(turn, box.corners)).grown(CROP_MARGIN_PX - min(box.size) // 8)
    return [resampled(each, np.linalg.inv(turn), turned) for each in (found, golden)]


def _strangers(seed: int) -> Iterator[tuple[str, str, Array, Array]]:
    """Made-up blemishes, sorted by how they look, and good places. No class should take them."""
    rng = np.random.default_rng([seed, 1])
    renderer = Renderer(random_design(seed, (16, 13), density=1.5), um_per_px=rng.uniform(24, 36))
    boards, side = [renderer.assembled(n).image for n in range(2)], surfaces.SIDE_PX
    for number in range(STRANGERS):
        x, y = rng.integers(np.subtract(Box.of(boards[0]).size, side)).tolist()
        good, golden = (each[Box(x, y, x + side, y + side).slices] for each in boards)
        if is_elsewhere := number % 6 == 0:
            good = golden = surfaces.surface(rng, rng)
        found, mask = surfaces.blemish(good.astype(np.float32), rng, rng)
        change = (found.clip(0, 255) - good)[mask] if mask.any() else np.zeros((1, 3))
        is_thin = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3).max() < 4
        if change.mean() < 0:
            look = "darker"
        else:
            look = "lighter" if np.ptp(change.mean(0)) < 25 else "tinted"
        kind = "_other_surface" if is_elsewhere else f"_{'thin' if is_thin else 'wide'}_{look}"
        box = Box.around(np.argwhere(mask)[:, ::-1] if mask.any() else [(80, 80)])
        if np.abs(change).max(axis=1).mean() < 8 and not is_elsewhere:
            kind, found = "_good", good
        where = box.grown(CROP_MARGIN_PX).slices_in(Box.of(mask))
        yield kind, f"{seed}_{number}.png", *_shot(found[where], golden[where], rng)


def _shot(found: Array, golden: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    blur_px = rng.uniform(0, 1)
    one, other = (
        blurred(picture, blur_px * share) + rng.normal(0, noise, picture.shape)
        for picture, share, noise in ((found, 1, 1.5), (golden, rng.random(), 0.5))
    )
    return one.clip(0, 255).astype(np.uint8), other.clip(0, 255).astype(np.uint8)


def _called(defect: TrueDefect, part: Box | None, is_piece: bool, rng: np.random.Generator) -> Box:
    """A call may be of the whole defect, of one piece of it, or with CAD data of its part."""
    box = defect.box
    if is_piece:
        near = cv2.dilate(defect.mask.astype("u1"), np.ones((5, 5)))
        stats = cv2.connectedComponentsWithStats(near)[2][1:]
        odds = stats[:, 4] ** 0.5
        x, y, width, height, _ = stats[rng.choice(len(stats), p=odds / odds.sum())].tolist()
        box = Box(x, y, x + width, y + height).moved(*box[:2])
    elif rng.random() < 0.5 and part and defect.kind in _OF_THE_BODY:
        box = Box.around(np.vstack([box.corners, part.corners]))
    return Box(*(np.add(box, rng.integers(-3, 4, 4))).tolist())
