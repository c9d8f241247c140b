"""A recipe: what a good board looks like."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_inference.few_shot.taught import TaughtClasses
from aoi_inference.foreign_matter.model import MatterFiles
from aoi_recipe.appearance.model import Appearance
from aoi_recipe.inspection_mask import InspectionMask
from aoi_recipe.panel import SubBoard
from aoi_recipe.parts.known import KnownPart
from aoi_recipe.proof import Proof
from aoi_recipe.regions import Region
from aoi_recipe.sensitivity import Sensitivity
from aoi_stitching.alignment import Guide
from aoi_stitching.marks.mark import Mark

MIN_UM_PER_PX, MAX_UM_PER_PX = 0.5, 1000
_GUIDES_KEPT = 512


@dataclass(frozen=True)
class Variant:
    """Another way in which a place may look."""

    box: Box
    picture: Array


@dataclass(frozen=True)
class Recipe:
    golden: Array
    """The mean of the taught boards, in the pixels and the light of the first."""
    spread: Array
    """Per pixel and colour, the standard deviation among them."""
    outline: Array
    """A polygon round the board. All of it must be seen; what is outside is background."""
    anchors: tuple[Box, ...] = ()
    marks: tuple[Mark, ...] = ()
    """With these, a board is found by them and not by the anchors."""
    um_per_px: float | None = None
    regions: Array | None = None
    max_blur_px: float = 1.7
    """How much softer than the golden image a picture may be."""
    limits: Array | None = None
    """The surface detector's, by check and 16 px cell. Without them, the model's own hold."""
    model_revision: str = ""
    """Of the model that teaching began from."""
    appearance: Appearance | None = None
    is_loose: bool = False
    """No two specimens match in detail, so only their appearance is judged."""
    parts: tuple[KnownPart, ...] = ()
    classes: TaughtClasses | None = None
    """Kinds of defect that were taught from masks."""
    matter: MatterFiles | None = None
    """A model that looks for foreign matter in each window."""
    variants: tuple[Variant, ...] = ()
    ignored: tuple[Box, ...] = ()
    serials: tuple[Box, ...] = ()
    """Where barcodes are read, and not compared."""
    sub_boards: tuple[SubBoard, ...] = ()
    boards: Sequence[Array] = ()
    """The taught boards, in the pixels and the light of the first."""
    play_px: Array | None = None
    """Per 4 px, how far things may lie from where they do on a taught board."""
    mask_colour: Array | None = None
    """The solder mask's hue, and its least and greatest level."""
    network: bytes = b""
    """The Siamese network as it was fine-tuned for these boards, as an ONNX file."""
    sensitivity: Sensitivity = field(default_factory=Sensitivity)
    proof: Proof | None = None
    taught_from: tuple[str, ...] = ()
    pictures: tuple[Path, ...] = ()
    """The taught files as they were given, so that a later detector can be taught from them."""
    change: str = "taught"
    """How this revision came about."""
    revision: str = ""

    @property
    def board(self) -> Box:
        return Box.of(self.golden)

    def parts_in(self, box: Box) -> list[KnownPart]:
        """Those that could be found there."""
        x0, y0, x1, y1 = self._extents
        overlap = (x0 < box.x1) & (box.x0 < x1) & (y0 < box.y1) & (box.y0 < y1)
        return [self.parts[number] for number in np.flatnonzero(overlap)]

    def guide(self, region: Box, scope: InspectionMask, *, by_copper: bool = False) -> Guide:
        """Background may change freely, so only the board is aligned by."""
        near, by_copper = region.grown(4), by_copper and bool(self.parts)
        key = region, by_copper, tuple(filter(near.overlaps, scope.ignored))
        if not (guide := self._guides.get(key)):
            usable = cv2.dilate(scope.on_board(near).view(np.uint8), np.ones((9, 9), np.uint8))
            trusted = self._copper(region) if by_copper else None
            guide = Guide(self.golden, region, usable[4:-4, 4:-4].view(bool), trusted)
            if len(self._guides) > _GUIDES_KEPT:
                self._guides.clear()
            self._guides[key] = guide
        return guide

    @cached_property
    def _guides(self) -> dict[object, Guide]:
        return {}

    @cached_property
    def _extents(self) -> Array:
        return np.reshape([known.extent for known in self.parts], (-1, 4)).T

    def _copper(self, region: Box) -> Array:
        """Pixels to measure parts against: legend is printed a little off, and parts move."""
        assert self.regions is not None
        moving = (self.regions[region.slices] == Region.LEGEND).astype(np.uint8)
        for part in (known.part for known in self.parts_in(region)):
            cv2.fillConvexPoly(moving, (part.corners(part.courtyard) - region[:2]).astype("i4"), 1)
        return cv2.dilate(moving, np.ones((23, 23), np.uint8)) == 0

    def scope(self, skipped: Collection[int] = ()) -> InspectionMask:
        """Sub-boards are numbered from 1."""
        gone = (self.sub_boards[number - 1].box for number in skipped)
        return InspectionMask(self.outline, (*self.ignored, *self.serials, *gone))
