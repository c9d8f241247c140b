"""A folder of labelled cubes: `cubes/`, `masks/` with the same stems, and `classes.txt`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from aoi_core.errors import BadInput
from aoi_core.geometry import Array
from aoi_core.images import pictures_by_stem, read_mask
from aoi_core.results import check_class_name
from aoi_core.sheets import read_sheets
from aoi_inference.foreign_matter.cubes import Reflectance, cubes_in, open_cube

FOREIGN, MAX_CLASSES = "foreign_matter", 60


@dataclass(frozen=True)
class Example:
    cube: Reflectance
    labels: Array
    """0 for the clean product, a class's number from 1, or -1 where nothing is known."""


class Examples:
    """Without `classes.txt`, or if `binary`, whatever is marked is of one class."""

    def __init__(self, folder: Path, *, binary: bool = False) -> None:
        self._cubes, self._masks = cubes_in(folder / "cubes"), pictures_by_stem(folder / "masks")
        if not self._cubes:
            raise BadInput(f"{folder}: expected cubes/ and masks/, and perhaps classes.txt")
        listed = folder / "classes.txt"
        is_binary = binary or not listed.exists()
        lines = [FOREIGN] if is_binary else str(read_sheets(listed)[0].content).splitlines()
        self.classes = [check_class_name(line) for line in lines if line.strip()]
        different = {name.casefold() for name in self.classes}
        if not 0 < len(different) == len(self.classes) <= MAX_CLASSES:
            raise BadInput(f"{listed}: expected 1 to {MAX_CLASSES} different names, one a line")

    def __len__(self) -> int:
        return len(self._cubes)

    def __iter__(self) -> Iterator[Example]:
        for path in self._cubes:
            cube = open_cube(path)
            stems = path.stem, Path(path.stem).stem
            if not (mask := next((self._masks[s] for s in stems if s in self._masks), None)):
                raise BadInput(f"{path}: it has no mask; give a clean cube a black one")
            labels = self._labels(mask)
            if labels.shape != cube.shape[:2]:
                raise BadInput(f"{mask}: its size is not that of {path.name}")
            yield Example(cube, labels)

    def _labels(self, mask: Path) -> Array:
        marked = read_mask(mask)
        if len(self.classes) == 1:
            return marked.astype(np.int8)
        with Image.open(mask) as picture:
            numbers = np.asarray(picture).astype(np.int32)
        if numbers.ndim != 2 or numbers.max() > len(self.classes):
            raise BadInput(
                f"{mask}: expected a grey or palette picture with 0 for the product, and 1 to "
                f"{len(self.classes)} for the lines of classes.txt"
            )
        return numbers.astype(np.int8)
