"""Renders specimens of a design, with the exact pixels of each defect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from aoi_core.errors import BadInput
from aoi_core.geometry import Array, Box, Transform
from aoi_core.images import write_image
from aoi_sim.render import debris, dome, parts, tall
from aoi_sim.render.canvas import Canvas
from aoi_sim.render.design import Design, Placement
from aoi_sim.render.dirt import paint_dirt
from aoi_sim.render.etching import SUBSTRATE_DEFECTS, try_defect
from aoi_sim.render.substrate import draw_artwork, paint_substrate

LOOSE_DEFECTS = {"foreign_object": debris.paint_foreign_object, "scratch": debris.paint_scratch}
ASSEMBLY_DEFECTS = (*parts.PART_DEFECTS, *LOOSE_DEFECTS)
VISIBLE_LEVELS = 16
"""A pixel belongs to an assembly defect if the defect changes it by more than this."""


class NoPlace(BadInput):
    """The design has nowhere to put a defect of the kind asked for."""


@dataclass(frozen=True)
class TrueDefect:
    kind: str
    box: Box
    mask: Array
    """The defect's pixels within `box`."""
    part: str | None = None


@dataclass(frozen=True)
class Specimen:
    image: Array
    height_um: Array
    defects: tuple[TrueDefect, ...]
    poses: Mapping[str, Transform] = field(default_factory=dict)
    """By part, `footprint_from_body` in millimetres."""

    @property
    def mask(self) -> Array:
        mask = np.zeros(self.image.shape[:2], np.uint8)
        for defect in self.defects:
            mask[defect.box.slices][defect.mask] = 255
        return mask

    def save(self, image: Path) -> Path:
        """Write the picture and, beside it, the heights; return the latter's path."""
        heights = image.with_name(f"{image.stem}.heights.png")
        write_image(image, self.image)
        write_image(heights, self.height_um)
        return heights


class Renderer:
    """A seed fixes a specimen's normal variation, whichever defects it is given."""

    def __init__(
        self, design: Design, *, um_per_px: float = 25, process: parts.Process | None = None
    ) -> None:
        self.design, self._process = design, process or parts.Process()
        self._artwork = draw_artwork(design, um_per_px / 1000)
        self._finish = dome.WHITE if self._process.white_light else dome.RINGS
        self._tall = tall.random_tall_parts(
            design.size_mm, self._process.tall_parts, np.random.default_rng([design.seed, 6])
        )

    def can_have(self, defect: str) -> bool:
        return any(parts.can_have(p.package, defect) for p in self.design.placements)

    def assembled(
        self, seed: int, defects: Sequence[str] = (), *, at: Mapping[str, str] | None = None
    ) -> Specimen:
        """`defects` fall where they may; `at` gives named parts a defect each."""
        _check_known(defects, ASSEMBLY_DEFECTS)
        canvas = paint_substrate(self.design, self._artwork, seed, self._finish)
        normal, chance = (np.random.default_rng([self.design.seed, seed, n]) for n in (3, 4))
        victims = self._victims([kind for kind in defects if kind not in LOOSE_DEFECTS], chance)
        truth, poses = list[TrueDefect | None](), dict[str, Transform]()
        for placement in self.design.placements:
            kind = (at or {}).get(placement.part, victims.get(placement))
            margin_mm = 0.45 + placement.package.is_chip * placement.package.courtyard[1]
            patch = canvas.patch(placement.courtyard_mm(), margin_mm)
            mounting = parts.normal_mounting(placement, self._process, normal)
            poses[placement.part] = mounting.footprint_from_body
            if kind is None:
                parts.paint_part(patch, placement, mounting)
                continue
            good = patch.copy()
            parts.paint_part(good, placement, mounting)
            mounting = parts.spoiled(mounting, placement.package, kind, chance)
            poses[placement.part] = mounting.footprint_from_body
            parts.paint_part(patch, placement, mounting)
            truth.append(_difference(kind, good, patch, placement.part))
        paint_dirt(canvas, self.design, self._process.dirt, self._chance(seed, 7))
        truth = self._stand_tall_parts(canvas, seed, truth, spoil=bool(defects))
        truth += [self._drop(kind, canvas, chance) for kind in defects if kind in LOOSE_DEFECTS]
        return replace(_specimen(canvas, [defect for defect in truth if defect]), poses=poses)

    def bare(self, seed: int, defects: Sequence[str] = ()) -> Specimen:
        _check_known(defects, SUBSTRATE_DEFECTS)
        rng = np.random.default_rng([self.design.seed, seed, 5])
        artwork, truth = self._artwork, list[TrueDefect]()
        for kind in defects:
            for _ in range(300):
                if not (attempt := try_defect(self.design, artwork, kind, rng)):
                    continue
                defect = _true_defect(kind, attempt[1], Box.of(artwork.copper))
                if not any(defect.box.grown(8).overlaps(other.box) for other in truth):
                    artwork = attempt[0]
                    truth.append(defect)
                    break
            else:
                raise NoPlace(f"this design has no place for the defect '{kind}'")
        return _specimen(paint_substrate(self.design, artwork, seed, self._finish), truth)

    def _chance(self, seed: int, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.design.seed, seed, purpose])

    def _stand_tall_parts(
        self, canvas: Canvas, seed: int, truth: list[TrueDefect | None], *, spoil: bool
    ) -> list[TrueDefect | None]:
        """On a defective board, one in three is at fault."""
        rng = self._chance(seed, 8)
        for part in self._tall:
            patch = canvas.patch([part.centre_mm], part.reach_mm)
            good, own = patch.copy(), int(rng.integers(2**31))
            kind = str(rng.choice(tall.TALL_DEFECTS)) if rng.random() < 1 / 3 and spoil else None
            tall.paint_tall(patch, part, self.design.mask_colour, own, kind)
            if kind:
                tall.paint_tall(good, part, self.design.mask_colour, own)
                truth = [*truth, _difference(kind, good, patch)]
        return truth

    def _victims(self, kinds: Sequence[str], rng: np.random.Generator) -> dict[Placement, str]:
        victims: dict[Placement, str] = {}
        for kind in kinds:
            free = [p for p in self.design.placements if p not in victims]
            fit = [p for p in free if parts.can_have(p.package, kind)]
            if not fit:
                raise NoPlace(f"this design has no part left for the defect '{kind}'")
            victims[fit[rng.integers(len(fit))]] = kind
        return victims

    def _drop(self, kind: str, canvas: Canvas, rng: np.random.Generator) -> TrueDefect | None:
        x, y = rng.uniform(debris.REACH_MM, np.array(self.design.size_mm) - debris.REACH_MM)
        patch = canvas.patch([(x, y)], debris.REACH_MM)
        clean = patch.copy()
        LOOSE_DEFECTS[kind](patch, (x, y), rng)
        return _difference(kind, clean, patch)


def _check_known(defects: Sequence[str], known: Sequence[str]) -> None:
    for defect in defects:
        if defect not in known:
            raise BadInput(f"unknown defect '{defect}'; choose from {', '.join(known)}")


def _difference(kind: str, good: Canvas, bad: Canvas, part: str | None = None) -> TrueDefect | None:
    changed = np.abs(good.colour - bad.colour).max(axis=2) > VISIBLE_LEVELS
    return _true_defect(kind, changed, bad.box, part) if changed.any() else None


def _true_defect(kind: str, changed: Array, where: Box, part: str | None = None) -> TrueDefect:
    x, y, width, height = cv2.boundingRect(changed.astype(np.uint8))
    box = Box(x, y, x + width, y + height)
    return TrueDefect(kind, box.moved(where.x0, where.y0), changed[box.slices].copy(), part)


def _specimen(canvas: Canvas, truth: Sequence[TrueDefect]) -> Specimen:
    image = np.clip(canvas.colour + 0.5, 0, 255).astype(np.uint8)
    return Specimen(image, (canvas.height_mm * 1000).astype(np.uint16), tuple(truth))
