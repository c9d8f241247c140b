"""A cube in false colour, and the spectra of what was found in it."""

from collections.abc import Sequence

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_inference.foreign_matter.cubes import Reflectance
from aoi_inference.foreign_matter.objects import Matter

SHOWN = 8
_INKS = [
    (255, 80, 255),
    (255, 220, 0),
    (0, 230, 255),
    (255, 130, 40),
    (130, 255, 90),
    (170, 150, 255),
    (255, 90, 90),
    (255, 255, 255),
]
_GROUND, _GREY = (24, 24, 28), (150, 150, 150)
_STRIP_LINES, _RIM_PX = 64, 6


def false_colour(cube: Reflectance) -> Array:
    """Red, green and blue are the last, middle and first third of the bands."""
    lines, _, bands = cube.shape
    weights = np.ones((bands, 3), np.float32)
    if bands == 3:
        weights = np.eye(3, dtype=np.float32)
    elif bands > 3:
        weights = np.eye(3, dtype=np.float32)[2 - np.arange(bands) * 3 // bands]
    picture = np.concatenate(
        [cube.rows(top, top + _STRIP_LINES) @ weights for top in range(0, lines, _STRIP_LINES)]
    )
    low, high = np.percentile(picture[::2, ::2], (0.5, 99.5), axis=(0, 1)).astype(np.float32)
    picture -= low
    picture *= 200 / np.maximum(high - low, 1e-6)
    return np.clip(picture + 20, 0, 255).astype(np.uint8)


def spectra_of(cube: Reflectance, matter: Matter) -> tuple[Array, Array]:
    """Its own, and that of what lies around it."""
    region = matter.box.grown(_RIM_PX).intersection(Box(0, 0, cube.shape[1], cube.shape[0]))
    own = np.zeros(region.size[::-1], np.uint8)
    own[matter.box.within(region).slices] = matter.mask
    around = cv2.dilate(own, np.ones((5, 5), np.uint8)) == 0
    sums = np.zeros((2, cube.shape[2]))
    for top in range(0, region.height, _STRIP_LINES):
        rows = cube.rows(region.y0 + top, min(region.y0 + top + _STRIP_LINES, region.y1))
        for total, where in zip(sums, (own > 0, around), strict=True):
            total += rows[:, region.x0 : region.x1][where[top : top + _STRIP_LINES]].sum(axis=0)
    return sums[0] / own.sum(), sums[1] / max(around.sum(), 1)


def chart(
    spectra: tuple[Array, Array],
    title: str,
    axis: Sequence[float],
    size: tuple[int, int],
    ink: tuple[int, int, int] = _INKS[0],
) -> Array:
    """The object in colour, and its surroundings in grey. `axis` is the wavelengths, if known."""
    (width, height), most = size, max(float(np.max(spectra)), 1e-6)
    page = np.full((height, width, 3), _GROUND, np.uint8)
    for levels, colour in zip(spectra[::-1], (_GREY, ink), strict=True):
        points = np.column_stack(
            [np.linspace(8, width - 8, len(levels)), height - 20 - levels / most * (height - 44)]
        )
        cv2.polylines(
            page, [np.round(16 * points).astype(np.int32)], False, colour, 1, cv2.LINE_AA, 4
        )
    first, last = (
        (f"{axis[0]:.0f} nm", f"{axis[-1]:.0f} nm") if axis else ("band 1", str(len(spectra[0])))
    )
    for text, corner, colour in (
        (title, (8, 16), ink),
        (f"top {most:.2f}", (width - 72, 16), _GREY),
        (first, (8, height - 5), _GREY),
        (last, (width - 8 - 8 * len(last), height - 5), _GREY),
    ):
        cv2.putText(page, text, corner, 0, 0.42, colour, 1, cv2.LINE_AA)
    return page


def sheet(cube: Reflectance, found: Sequence[Matter], classes: Sequence[str]) -> Array:
    """The cube with each object boxed and numbered, beside the spectra of the first few."""
    picture = false_colour(cube)
    scale = min(960 / picture.shape[1], 640 / picture.shape[0])
    size = [max(round(side * scale), 1) for side in picture.shape[1::-1]]
    page = np.full((640, size[0] + 600, 3), _GROUND, np.uint8)
    page[: size[1], : size[0]] = cv2.resize(
        picture, size, interpolation=cv2.INTER_NEAREST if scale > 1 else cv2.INTER_AREA
    )
    for number, matter in enumerate(found):
        ink, (x0, y0, x1, y1) = _INKS[number % SHOWN], (round(edge * scale) for edge in matter.box)
        cv2.rectangle(page, (x0 - 4, y0 - 4), (x1 + 3, y1 + 3), ink, 2)
        corner = x0 - 4, max(y0 - 9, 14)
        for colour, weight in ((_GROUND, 4), (ink, 1)):
            cv2.putText(page, str(number + 1), corner, 0, 0.55, colour, weight, cv2.LINE_AA)
        if number < SHOWN:
            title = f"{number + 1} {classes[matter.label - 1]}"
            left = size[0] + 300 * (number % 2)
            top = 160 * (number // 2)
            page[top : top + 160, left : left + 300] = chart(
                spectra_of(cube, matter), title, cube.cube.wavelengths_nm, (300, 160), ink
            )
    return page if found else page[: size[1], : size[0]]
