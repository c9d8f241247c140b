"""Classes with masks, each split into pictures to teach from and pictures to ask about."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.sparse.csgraph import connected_components

from aoi_core.geometry import Box
from aoi_core.images import blurred, read_image
from aoi_inference.few_shot.support import Example
from aoi_sim.render.board import Renderer
from aoi_sim.render.layout import random_design
from tests.support.real_data import DATA

SMT_FOLDS = (
    ("missing", "pseudo_solder"),
    ("shifted", "side_standing"),
    ("insufficient_solder", "tombstone"),
)
TILE_CLASSES = ("Blowhole", "Break", "Crack", "Fray", "Uneven")
QUERIES, CROP_PX = 16, 192


@dataclass(frozen=True)
class MaskedClass:
    name: str
    support: list[Example]
    queries: list[Example]


def rendered(development: bool) -> Iterator[MaskedClass]:
    """Every picture is of a design of its own, on a board that has all six defects."""
    kinds, first = [kind for fold in SMT_FOLDS for kind in fold], 500 if development else 600
    examples, rng = {kind: [] for kind in kinds}, np.random.default_rng(first)
    for seed in range(first, first + 99):
        if len(examples[kinds[0]]) == 16 + QUERIES:
            break
        renderer = Renderer(random_design(seed, (24, 18), density=1.5))
        if sum(p.package.family == "resistor" for p in renderer.design.placements) < 3:
            continue
        board = renderer.assembled(0, sorted(kinds, key=lambda kind: kind != "side_standing"))
        picture = blurred(board.image, 0.6) + rng.normal(0, 1.5, board.image.shape)
        for defect in board.defects:
            mask = np.zeros(picture.shape[:2], np.uint8)
            mask[defect.box.slices] = defect.mask
            corner = np.add(defect.box.centre, rng.uniform(-40, 40, 2)) - CROP_PX / 2
            x, y = np.clip(corner, 0, np.subtract(Box.of(mask).size, CROP_PX)).astype(int)
            where = Box(x, y, x + CROP_PX, y + CROP_PX).slices
            # As a person would paint it, without the pixels that happen not to have changed.
            whole = cv2.morphologyEx(mask[where], cv2.MORPH_CLOSE, np.ones((7, 7))) > 0
            examples[defect.kind].append(Example(picture[where].clip(0, 255).astype("u1"), whole))
    for kind, each in examples.items():
        yield MaskedClass(kind, each[:16], each[16:])


def magnetic_tiles(development: bool) -> Iterator[MaskedClass]:
    """A tile was shot under up to six exposures in a row, and stays on one side."""
    for name in TILE_CLASSES:
        paths = (DATA / "magnetic_tile" / f"MT_{name}").glob("*.jpg")
        tiles, last = [], 9
        for path in sorted(paths, key=lambda path: int(path.stem.split("_")[-1])):
            exposure, mask = int(path.stem[3]), read_image(path.with_suffix(".png"))[..., 0] > 127
            tiles += [[]] * (exposure <= last)
            tiles[-1], last = (
                tiles[-1] + [Example(read_image(path), mask)] * int(mask.any()),
                exposure,
            )
        tiles = [tile for tile in tiles if tile]
        sides = [[e for tile in tiles[n::5] for e in tile] for n in range(5)]
        asked = sides[1] if development else sides[3] + sides[4]
        yield MaskedClass(name, sides[0] + sides[2], _evenly(asked))


def ring_light(development: bool) -> Iterator[MaskedClass]:
    """Crops that may show one site stay on one side."""
    folder, pictures = DATA / "aoi_ringlight_components", {}
    for split in ("train", "val", "test"):
        coco = json.loads((folder / "annotations" / f"{split}.json").read_text())
        for each in coco["images"]:
            masks = np.zeros((3, each["height"], each["width"]), np.uint8)
            for shape in (a for a in coco["annotations"] if a["image_id"] == each["id"]):
                for polygon in shape["segmentation"]:
                    corners = np.reshape(polygon, (-1, 2)).round().astype("i4")
                    cv2.fillPoly(masks[shape["category_id"]], [corners], 1)
            pictures[f"{split}/{Path(each['file_name']).name}"] = masks > 0
    names, same = list(pictures), np.eye(len(pictures))
    for one, other, _ in json.loads((folder / "same_site_pairs.json").read_text()):
        same[names.index(one), names.index(other)] = 1
    sides = connected_components(same, directed=False)[1] % 5
    for number, kind in enumerate(("capacitor", "resistor")):
        support, asked = (
            [
                Example(read_image(folder / name), pictures[name][number])
                for name, side in zip(names, sides, strict=True)
                if side in chosen and pictures[name][number].any()
            ]
            for chosen in ((0, 2), (1,) if development else (3, 4))
        )
        yield MaskedClass(kind, support, _evenly(asked))


def _evenly(examples: list[Example]) -> list[Example]:
    return [examples[n] for n in np.unique(np.linspace(0, len(examples) - 1, QUERIES).astype(int))]


SETS = {"Rendered SMT": rendered, "Magnetic tiles": magnetic_tiles, "Ring-light parts": ring_light}
