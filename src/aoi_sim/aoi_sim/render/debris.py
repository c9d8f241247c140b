"""Foreign objects: solder balls, fibres and crumbs. Also scratches."""

import numpy as np

from aoi_core.geometry import rotation, translation
from aoi_sim.render import dome
from aoi_sim.render.canvas import Canvas
from aoi_sim.render.design import Point

REACH_MM = 1.2


def paint_foreign_object(patch: Canvas, centre_mm: Point, rng: np.random.Generator) -> None:
    axes = patch.axes(translation(*centre_mm) @ rotation(rng.uniform(0, 360)))
    texture = dome.grain(rng, axes.u.shape, 0.12 / patch.mm_per_px)
    radius, from_centre = rng.uniform(0.14, 0.4), np.hypot(axes.u, axes.v)
    kind = rng.choice(["ball", "fibre", "crumb"])
    if kind == "ball":
        slope = np.degrees(np.arcsin(np.minimum(from_centre / radius, 1))) * 0.6
        patch.paint(axes.disc(0, 0, radius), dome.metal(slope), 2 * radius)
        return
    colour = rng.uniform(110, 230) * rng.uniform(0.65, 1.1, 3) * (1 + 0.05 * texture)[..., None]
    if kind == "fibre":
        curve = rng.uniform(0.05, 0.2) * np.sin(axes.u * rng.uniform(2, 4))
        ends = np.abs(axes.u) - rng.uniform(0.5, 1.0)
        distance = np.maximum(np.abs(axes.v - curve) - rng.uniform(0.03, 0.06), ends)
    else:
        distance = np.hypot(axes.u * 0.7, axes.v) - radius * (1 + 0.15 * texture)
    patch.paint(axes.inside(distance), colour, 0.1)


def paint_scratch(patch: Canvas, centre_mm: Point, rng: np.random.Generator) -> None:
    """A nearly straight line through the mask, down to the copper or the laminate."""
    axes = patch.axes(translation(*centre_mm) @ rotation(rng.uniform(0, 360)))
    half_length = rng.uniform(0.4, 1.1)
    half_width = rng.uniform(0.02, 0.045) * (1.2 - 0.5 * (axes.u / half_length) ** 2)
    across = np.abs(axes.v - rng.normal(0, 0.08) * axes.u**2) - half_width
    colour = np.array((170, 130, 90)) * rng.uniform(0.7, 1.2) * rng.uniform(0.85, 1.15, 3)
    patch.paint(axes.inside(np.maximum(across, np.abs(axes.u) - half_length)), colour)
