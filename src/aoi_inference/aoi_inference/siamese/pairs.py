"""A folder of golden and found pictures, with their defects as masks or as boxes."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from aoi_core.errors import BadInput, NotInspectable
from aoi_core.geometry import Array, Box
from aoi_core.images import image_size, pictures_by_stem, read_image, read_mask
from aoi_core.results import UNNAMED
from aoi_inference.siamese.boxes import read_boxes

MAX_PIXELS = 1_500_000_000
_GAP_PX = 13

Align = Callable[[Array, Array], Array]
"""Brings a golden picture into the pixels and the light of the found one."""


@dataclass(frozen=True)
class Label:
    kind: str
    box: Box
    mask: Array | None = None
    """The defect's pixels within `box`; without it, all of them."""


@dataclass(frozen=True)
class Pair:
    name: str
    golden: Array
    found: Array
    labels: tuple[Label, ...]
    variation: Array | None = None
    """How much good boards differ, in the found picture's pixels."""

    @property
    def group(self) -> str:
        """The name up to its last underscore. A group is never split for validation."""
        return self.name.rsplit("_", 1)[0]


class PairFolder:
    """Checks the names and the boxes at once, and reads the pictures when it is iterated."""

    def __init__(self, folder: Path, align: Align = lambda golden, _: golden) -> None:
        self._folder, self._align = folder, align
        self._found = pictures_by_stem(folder / "found")
        self._golden = pictures_by_stem(folder / "golden")
        self._variation = pictures_by_stem(folder / "variation")
        if not self._found:
            raise BadInput(f"{folder}: no pictures in found/; see `aoi train siamese --help`")
        if lonely := self._found.keys() - self._golden.keys():
            raise BadInput(f"{self._found[min(lonely)]}: golden/ has no picture of that name")
        self._masks = defaultdict[str, list[tuple[str, Path]]](list)
        named = sorted(path for path in (folder / "masks").glob("[!.]*") if path.is_dir())
        for kind, place in [(UNNAMED, folder / "masks"), *((path.name, path) for path in named)]:
            for name, path in pictures_by_stem(place).items():
                self._masks[name].append((kind, path))
        table = folder / "boxes.csv"
        self._boxes = read_boxes(table, self._found) if table.exists() else {}
        if not self._masks and not table.exists():
            raise BadInput(f"{folder}: it needs masks/ or boxes.csv to say where the defects are")
        if lonely := self._masks.keys() - self._found.keys():
            raise BadInput(f"{self._masks[min(lonely)][0][1]}: found/ has no picture of that name")

    def __len__(self) -> int:
        return len(self._found)

    def __iter__(self) -> Iterator[Pair]:
        return map(self.read, self._found)

    def check_fits_in_memory(self) -> None:
        if sum(w * h for w, h in map(image_size, self._found.values())) > MAX_PIXELS:
            raise BadInput(f"{self._folder}: over the limit of {MAX_PIXELS / 1e9:g} Gpx in found/")

    def read(self, name: str) -> Pair:
        found = read_image(self._found[name])
        try:
            golden = read_image(self._golden[name])
            # With its variation, a golden picture is in the found one's pixels already.
            golden = golden if name in self._variation else self._align(golden, found)
        except NotInspectable as error:
            raise BadInput(f"{self._found[name]}: {error}") from None
        if golden.shape != found.shape:
            raise BadInput(f"{self._found[name]}: its size is not that of its golden picture")
        labels = []
        for kind, box in self._boxes.get(name, ()):
            if not (inside := box.intersection(Box.of(found))).area:
                raise BadInput(
                    f"{self._folder}: the box {tuple(box)} is outside the picture {name}"
                )
            labels.append(Label(kind, inside))
        for kind, path in self._masks.get(name, ()):
            labels += _mask_labels(kind, path, Box.of(found))
        variation = read_image(self._variation[name]) if name in self._variation else None
        if variation is not None and variation.shape != found.shape:
            raise BadInput(f"{self._variation[name]}: its size is not that of its found picture")
        return Pair(name, golden, found, tuple(labels), variation)


def _mask_labels(kind: str, path: Path, picture: Box) -> list[Label]:
    mask = read_mask(path)
    if Box.of(mask) != picture:
        raise BadInput(f"{path}: its size is not that of its found picture")
    near = cv2.dilate(mask.astype(np.uint8), np.ones((_GAP_PX, _GAP_PX), np.uint8))
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(near)
    labels = []
    for piece, (x, y, width, height, _) in enumerate(stats.tolist()[1:], start=1):
        where = Box(x, y, x + width, y + height).slices
        own = mask[where] & (pieces[where] == piece)
        box = Box.around(np.argwhere(own)[:, ::-1])
        labels.append(Label(kind, box.moved(x, y), own[box.slices]))
    return labels
