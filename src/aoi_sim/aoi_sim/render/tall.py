"""Tall through-hole parts, which lean and turn a little differently on every board."""

from dataclasses import dataclass

import numpy as np

from aoi_core.geometry import rotation, translation
from aoi_sim.render import dome
from aoi_sim.render.canvas import Axes, Canvas
from aoi_sim.render.design import Colour, Point
from aoi_sim.render.substrate import LEGEND_COLOUR

TALL_DEFECTS = ("missing", "reversed", "wrong_part")
_BODIES = (
    (20, 20, 24),
    (40, 90, 180),
    (225, 220, 205),
    (200, 160, 40),
    (70, 68, 72),
    (30, 110, 90),
)
_WALL_STEPS = 6


@dataclass(frozen=True)
class TallPart:
    shape: str
    """A can, a box or a header."""
    centre_mm: Point
    half_mm: Point
    angle_deg: float
    colour: Colour
    text: str
    lean_mm: float
    """How far its top may lie from its foot."""

    @property
    def reach_mm(self) -> float:
        return float(np.hypot(*self.half_mm)) + 2 * self.lean_mm + 0.4


def random_tall_parts(size_mm: Point, count: int, rng: np.random.Generator) -> list[TallPart]:
    parts: list[TallPart] = []
    for _ in range(8 * count):
        shape, half = str(rng.choice(["can", "box", "header"])), rng.uniform(1, 3.2)
        part = TallPart(
            shape,
            tuple(rng.uniform(half, np.array(size_mm) - half)),
            (half, half if shape == "can" else half * rng.uniform(0.3, 0.7)),
            90 * float(rng.integers(4)),
            tuple(_BODIES[rng.integers(len(_BODIES))] * rng.uniform(0.8, 1.15, 3)),
            f"{rng.integers(10, 999)}{rng.choice(list('nuKV'))}",
            half * rng.uniform(0.03, 0.35),
        )
        apart = (np.subtract(part.centre_mm, other.centre_mm) for other in parts)
        if all(
            np.hypot(*step) > part.reach_mm + other.half_mm[0]
            for step, other in zip(apart, parts, strict=True)
        ):
            parts.append(part)
    return parts[:count]


def paint_tall(
    patch: Canvas, part: TallPart, mask_colour: Colour, seed: int, defect: str | None = None
) -> None:
    rng = np.random.default_rng(seed)
    place = translation(*part.centre_mm) @ rotation(part.angle_deg)
    foot, (x, y) = patch.axes(place), part.half_mm
    texture = dome.grain(rng, foot.u.shape, rng.uniform(0.05, 0.3) / patch.mm_per_px)
    site = _distance(foot, part)
    patch.paint(foot.inside(site - 0.2), np.array(mask_colour) + 6)
    patch.paint(foot.inside(np.abs(site - 0.05) - 0.06), LEGEND_COLOUR)
    for side in (-0.5, 0.5):
        patch.paint(foot.disc(side * x, 0, 0.3 * y), dome.metal(12 + 8 * texture, dome.glints(rng)))
        patch.paint(foot.disc(side * x, 0, 0.16 * y), (6, 6, 6))
    lean = np.clip(rng.normal(0, 0.6, 2), -1.3, 1.3) * part.lean_mm
    turn = rotation(rng.normal(0, 12 * part.lean_mm / x) + 180 * (defect == "reversed"))
    colour = np.array(part.colour) * rng.uniform(0.88, 1.12)
    if defect == "missing":
        return
    if defect == "wrong_part":
        colour = (colour + rng.uniform(70, 170, 3)) % 240
    patch.paint(0.6 * np.exp(-np.maximum(site, 0) / 0.25), (0, 0, 0))
    wall = colour * rng.uniform(0.4, 0.9) + rng.uniform(0, 25)
    for share in np.linspace(0, 1, _WALL_STEPS):
        top = patch.axes(place @ translation(*share * lean) @ turn)
        patch.paint(top.inside(_distance(top, part)), wall * (1 + 0.1 * texture)[..., None])
    sheen = np.maximum(top.u * rng.normal(0, 1) + top.v * rng.normal(0, 1), 0) * rng.uniform(0, 14)
    shade = colour * (1 + 0.04 * texture)[..., None] + sheen[..., None]
    patch.paint(top.inside(_distance(top, part)), shade, 2 * x)
    ink = np.full(3, 30 if colour.mean() > 110 else 200) * rng.uniform(0.7, 1.1)
    metal = dome.metal(np.abs(14 + 7 * texture + 5 * top.u / x), dome.glints(rng))
    if part.shape == "can":
        patch.paint(top.disc(0, 0, x) * top.rect(0.5 * x, x, -0.45 * x, 0.45 * x), ink)
        patch.paint(top.disc(0, 0, 0.62 * x), metal)
        vent = top.inside(np.minimum(np.abs(top.u), np.abs(top.v)) - 0.05)
        patch.paint(vent * top.disc(0, 0, 0.55 * x), ink)
    elif part.shape == "box":
        patch.paint(top.text(part.text, 0.15 * x, 0, min(y, 0.45 * x)), ink)
        patch.paint(top.rect(-0.92 * x, -0.68 * x, -y, y), ink)
    else:
        patch.paint(top.rect(-0.85 * x, 0.85 * x, 0.45 * y, 0.95 * y), 0.5 * colour + 20)
        for along in np.linspace(-0.7, 0.7, 4) * x:
            patch.paint(top.disc(along, -0.2 * y, 0.1 * x), metal)


def _distance(axes: Axes, part: TallPart) -> np.ndarray:
    x, y = part.half_mm
    return axes.rect_distance(-x, x, -y, y, x if part.shape == "can" else 0.15)
