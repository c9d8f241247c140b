"""A folder of a few pictures of one kind of defect, with masks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from aoi_core.errors import BadInput
from aoi_core.geometry import Array, Box
from aoi_core.images import image_size, pictures_by_stem, read_image, read_mask
from aoi_inference.few_shot.drawings import read_drawings

MAX_PICTURES, MAX_PIXELS = 200, 600_000_000
GAP_PX = 13


@dataclass(frozen=True)
class Example:
    image: Array
    mask: Array
    name: str = ""

    def defects(self) -> list[Box]:
        near = cv2.dilate(self.mask.astype(np.uint8), np.ones((GAP_PX, GAP_PX), np.uint8))
        stats = cv2.connectedComponentsWithStats(near)[2][1:, :4].tolist()
        return [Box(x, y, x + width, y + height) for x, y, width, height in stats]


def read_support(folder: Path, label: str | None = None) -> list[Example]:
    """`label` chooses among those of COCO or LabelMe files."""
    pictures = pictures_by_stem(folder / "images" if (folder / "images").is_dir() else folder)
    if not pictures:
        raise BadInput(f"{folder}: no pictures here; it needs images/, and masks/ or JSON files")
    sizes = {name: image_size(path) for name, path in pictures.items()}
    if len(sizes) > MAX_PICTURES or sum(w * h for w, h in sizes.values()) > MAX_PIXELS:
        limit = f"{MAX_PICTURES} pictures and {MAX_PIXELS // 10**6} Mpx"
        raise BadInput(f"{folder}: over the limit of {limit}")
    files = pictures_by_stem(folder / "masks")
    if lonely := files.keys() - pictures.keys():
        raise BadInput(f"{files[min(lonely)]}: images/ has no picture of that name")
    drawn = {} if files.keys() == pictures.keys() else read_drawings(folder, sizes, label)
    examples = []
    for name, path in pictures.items():
        if name not in files and name not in drawn:
            raise BadInput(f"{path}: it has no mask in masks/, and no COCO or LabelMe shapes")
        source, mask = (files[name], read_mask(files[name])) if name in files else drawn[name]
        if Box.of(mask).size != sizes[name]:
            own, wanted = ("x".join(map(str, size)) for size in (Box.of(mask).size, sizes[name]))
            raise BadInput(f"{source}: the mask's size is {own} px, but {path.name} is {wanted}")
        if not mask.any():
            raise BadInput(f"{source}: the mask of {path.name} is empty; paint the defect white")
        examples.append(Example(read_image(path), mask, path.name))
    if all(example.mask.all() for example in examples):
        raise BadInput(f"{folder}: every mask covers its whole picture; leave what is good black")
    return examples


def typical_area(examples: Sequence[Example]) -> float:
    """Of a picture's largest defect, in pixels."""
    largest = [max(each.mask[box.slices].sum() for box in each.defects()) for each in examples]
    return float(np.median(largest))


def working_scale(examples: Sequence[Example]) -> float:
    """Small defects are enlarged, and large ones shrunk until the network sees them whole."""
    side_px = typical_area(examples) ** 0.5
    return float(min(1.5, (36 / side_px) ** 0.6, 80 / side_px))
