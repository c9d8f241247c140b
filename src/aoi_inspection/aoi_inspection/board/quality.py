"""Whether a piece of a picture is good enough to be judged: the right board, lit and in focus.

Light and focus are measured only where the picture shows what was taught. A large missing part
is then a defect, and no fault of the picture.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.correlation import BLANK_LEVELS, detail, likeness
from aoi_core.errors import NotInspectable
from aoi_core.geometry import Array, Box, Transform, apply
from aoi_core.images import LIGHTS, grey, halved, levels_of, thumbnail_of

MIN_LIKENESS, MIN_MATCHING_SHARE = 0.25, 0.2
_CELL_NCC, _CELL_PX, _SHRINK = 0.55, 64, 4


@dataclass(frozen=True)
class CellMatch:
    """A picture against the golden one, by cells of about 64 px."""

    on_board: Array
    detailed: Array
    """In the golden image."""
    matching: Array
    flat: Array
    """In the picture."""
    gains: Array
    """Per cell and colour."""
    is_same_board: bool

    @property
    def telling(self) -> Array:
        """The cells by which light is measured."""
        return self.matching if self.detailed.any() else self.on_board

    @property
    def is_dark(self) -> bool:
        """Covered, or not lit: nearly nothing is seen where there was detail."""
        dark = self.flat & (self.gains.max(axis=2) < 0.4)
        return bool(self.detailed.any() and dark[self.detailed].mean() > 0.85)

    @property
    def gain(self) -> Array:
        """Per colour."""
        return np.median(self.gains[self.telling], axis=0) if self.telling.any() else np.ones(3)

    def pixels(self, cells: Array, box: Box) -> Array:
        return cv2.resize(cells.view(np.uint8), box.size, interpolation=cv2.INTER_NEAREST).view(
            bool
        )


def match_cells(found: Array, golden: Array, usable: Array) -> CellMatch:
    seen, wanted, share = found, golden, levels_of(usable)
    cell_px = min(_CELL_PX, max(16, max(usable.shape) // 8))
    grid = tuple(max(1, round(side / cell_px)) for side in Box.of(usable).size)
    for _ in range(_SHRINK // 2 if cell_px > 32 and min(usable.shape) >= 16 else 0):
        seen, wanted, share = halved(seen), halved(wanted), halved(share)
    weight = (share > 252).astype(np.float32)

    def summed(values: Array) -> Array:
        return cv2.resize(values * weight, grid, interpolation=cv2.INTER_AREA)

    cover = summed(np.ones_like(weight))

    def mean(values: Array) -> Array:
        return summed(values) / np.maximum(cover, 1e-3)

    a, b = grey(seen).astype(np.float32), grey(wanted).astype(np.float32)
    mean_a, mean_b = mean(a), mean(b)
    std_a, std_b = (
        np.sqrt(np.maximum(mean(v * v) - m * m, 0)) for v, m in ((a, mean_a), (b, mean_b))
    )
    on_board = cover > 0.3
    detailed = on_board & (std_b > 4 * BLANK_LEVELS)
    matching = detailed & (mean(a * b) - mean_a * mean_b > _CELL_NCC * std_a * std_b + 0.5)
    # The added levels keep a colour that the board hardly has from deciding.
    gains = np.dstack([(mean(seen[..., c]) + 3) / (mean(wanted[..., c]) + 3) for c in range(3)])
    is_same = matching.sum() >= 0.6 * detailed.sum() or (
        likeness(detail(a) * weight, detail(b) * weight) * MIN_MATCHING_SHARE / MIN_LIKENESS
        + matching.sum() / detailed.sum()
        > 2 * MIN_MATCHING_SHARE
    )
    return CellMatch(on_board, detailed, matching, std_a < 2 * BLANK_LEVELS, gains, bool(is_same))


def check_light(gain: Array, max_gain: float, place: str) -> None:
    for light, share in zip(LIGHTS, gain, strict=True):
        if not 1 / max_gain <= share <= max_gain:
            raise NotInspectable(
                f"{light} is at {share:.0%} of its taught brightness {place}; "
                "check the lights and the exposure, and that the board is uncovered"
            )


def check_in_colour(image: Array, image_from_board: Transform, golden: Array, extent: Box) -> None:
    """A tinted or washed-out picture has no more colours than a grey one."""
    there = Box.around(apply(image_from_board, extent.corners)).intersection(Box.of(image))
    wanted = _colourfulness(golden[extent.intersection(Box.of(golden)).slices])
    if there.area and wanted > 6 and _colourfulness(image[there.slices]) < 0.15 * wanted:
        raise no_colour()


def no_colour() -> NotInspectable:
    return NotInspectable(
        "the picture is grey, and the recipe was taught in colour; "
        "use colour pictures, or teach a recipe from grey ones"
    )


def _colourfulness(picture: Array) -> float:
    """How far colours stray from what their brightness alone would give, in levels."""
    step = max(picture.shape) // 512 + 1
    pixels = thumbnail_of(picture[::step, ::step], 128).reshape(-1, 3).astype(np.float32)
    brightness = pixels.mean(axis=1) / 255
    terms = np.vander(brightness, 3)
    rest = pixels - terms @ np.linalg.lstsq(terms, pixels, rcond=None)[0]
    return float(np.percentile(np.abs(rest).max(axis=1), 99))
