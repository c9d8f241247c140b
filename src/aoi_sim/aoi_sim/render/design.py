"""A board design: a placement list, and the copper that goes with it."""

import csv
from dataclasses import dataclass
from pathlib import Path

from aoi_core.geometry import Array, Transform, apply, rotation, translation
from aoi_sim.render.packages import PACKAGES, Package

Point = tuple[float, float]
Colour = tuple[float, float, float]


@dataclass(frozen=True)
class Placement:
    part: str
    package_name: str
    x_mm: float
    y_mm: float
    rotation_deg: float
    value: str

    @property
    def package(self) -> Package:
        return PACKAGES[self.package_name]

    @property
    def board_from_part(self) -> Transform:
        return translation(self.x_mm, self.y_mm) @ rotation(self.rotation_deg)

    def courtyard_mm(self, margin_mm: float = 0, legend_mm: float = 0) -> Array:
        """Its corners on the board, with more room for the legend on one side."""
        x, y = (half + margin_mm for half in self.package.courtyard)
        corners = [(-x, -y - legend_mm), (x, -y - legend_mm), (x, y), (-x, y)]
        return apply(self.board_from_part, corners)


@dataclass(frozen=True)
class Trace:
    points_mm: Array
    width_mm: float


@dataclass(frozen=True)
class Hole:
    centre_mm: Point
    drill_mm: float
    ring_mm: float
    """Outer diameter of the copper ring."""
    tented: bool


@dataclass(frozen=True)
class Design:
    seed: int
    size_mm: Point
    placements: tuple[Placement, ...]
    traces: tuple[Trace, ...]
    holes: tuple[Hole, ...]
    marks_mm: tuple[Point, ...]
    mask_colour: Colour
    poured: bool
    """Whether a ground plane fills the space between the traces."""


def write_placement(design: Design, path: Path, *, side: str = "top") -> Path:
    """As KiCad's CSV, in which y runs up."""
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        rows.writerow(["Ref", "Val", "Package", "PosX", "PosY", "Rot", "Side"])
        for p in design.placements:
            rows.writerow(
                [p.part, p.value, p.package_name, p.x_mm, -p.y_mm, -p.rotation_deg % 360, side]
            )
    return path
