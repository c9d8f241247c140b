"""Crops of defects, and the folders that they come in."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2

from aoi_core.errors import BadInput
from aoi_core.geometry import Array
from aoi_core.images import as_eight_bit_rgb, decode_image, pictures_in, read_pixels
from aoi_core.results import check_class_name

SIDE_PX, MIN_SIDE_PX = 64, 8
MAX_CROPS = 20_000
GOLDEN = "golden"
"""The subfolder with the good board's crops of the same names."""


@dataclass(frozen=True, eq=False)
class Crop:
    """At the network's size."""

    found: Array
    golden: Array | None
    digest: int
    """Of the found picture as it was first read."""
    source: str

    @classmethod
    def of(cls, found: Array, golden: Array | None = None, source: str = "") -> "Crop":
        if golden is not None and golden.shape != found.shape:
            raise BadInput(f"{source or 'a crop'}: its golden crop has another size")
        found, golden = _squared(found), None if golden is None else _squared(golden)
        digest = int.from_bytes(hashlib.sha256(found.tobytes()).digest()[:7])
        return cls(found, golden, digest, source)

    @classmethod
    def from_files(cls, found: bytes, golden: bytes) -> "Crop":
        return cls.of(decode_image(found), decode_image(golden) if golden else None)


def _squared(picture: Array) -> Array:
    how = cv2.INTER_AREA if max(picture.shape[:2]) > SIDE_PX else cv2.INTER_LINEAR
    return cv2.resize(picture, (SIDE_PX, SIDE_PX), interpolation=how)


def read_crop(path: Path) -> Crop:
    files = [path, *filter(Path.exists, [path.parent / GOLDEN / path.name])]
    pair = [read_pixels(file, MIN_SIDE_PX) for file in files]
    # Both have the same gain.
    brightest = max(int(pixels.max()) for pixels in pair)
    found, *golden = (as_eight_bit_rgb(pixels, brightest) for pixels in pair)
    return Crop.of(found, golden[0] if golden else None, str(path))


def crop_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise BadInput(f"{folder}: not a folder of pictures")
    if len(paths := pictures_in(folder)) > MAX_CROPS:
        raise BadInput(f"{folder}: over the limit of {MAX_CROPS} pictures")
    return paths


def read_classes(
    folders: Sequence[Path], on_folder: Callable[[], object] = lambda: None
) -> dict[str, list[Crop]]:
    """A folder's name is its class, whatever its letter case. Copies of a picture count once."""
    files = [crop_files(folder) for folder in folders]
    if sum(map(len, files)) > MAX_CROPS:
        raise BadInput(f"the classes have over {MAX_CROPS} pictures; learn them a few at a time")
    classes, spellings = dict[str, list[Crop]](), dict[str, str]()
    seen: dict[int, tuple[str, Crop]] = {}
    for folder, paths in zip(folders, files, strict=True):
        name = check_class_name(folder.resolve().name if folder.name in ("", "..") else folder.name)
        if not paths:
            raise BadInput(f"{folder}: no pictures here; name each class's own folder")
        name = spellings.setdefault(name.casefold(), name)
        for crop in map(read_crop, paths):
            label, first = seen.setdefault(crop.digest, (name, crop))
            if label != name:
                raise BadInput(
                    f"{crop.source} is the same picture as {first.source}, so it has two labels, "
                    f"{name} and {label}; remove one"
                )
            classes.setdefault(name, []).extend([crop] * (first is crop))
        on_folder()
    return classes
