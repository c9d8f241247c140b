"""What is no defect, and lies on every real board: flux round the joints, dust and lint."""

import numpy as np

from aoi_core.geometry import apply, rotation, translation
from aoi_sim.render import dome
from aoi_sim.render.canvas import Canvas
from aoi_sim.render.design import Design

SPECKS_PER_MM2, STAINED_PARTS = 0.02, 0.12
"""At an amount of 1."""


def paint_dirt(canvas: Canvas, design: Design, amount: float, rng: np.random.Generator) -> None:
    for placement in design.placements:
        if rng.random() < STAINED_PARTS * amount:
            terminals = placement.package.terminals
            terminal = terminals[rng.integers(len(terminals))]
            joint = apply(placement.board_from_part, terminal.point(terminal.pad_outer))
            _paint_flux(canvas.patch([joint], 1.6), joint, rng)
    for _ in range(rng.poisson(SPECKS_PER_MM2 * amount * np.prod(design.size_mm))):
        centre = rng.uniform(0.5, np.array(design.size_mm) - 0.5)
        _paint_lint(canvas.patch([centre], 0.5), centre, rng)


def _paint_flux(patch: Canvas, centre_mm: np.ndarray, rng: np.random.Generator) -> None:
    axes = patch.axes(translation(*centre_mm))
    ragged, fine = (dome.grain(rng, axes.u.shape, mm / patch.mm_per_px) for mm in (0.35, 0.06))
    depth_mm = rng.uniform(0.3, 0.9) * (1 + 0.2 * ragged) - np.hypot(axes.u, axes.v)
    film = np.clip(depth_mm / 0.12, 0, 1) * rng.uniform(0.05, 0.22)
    patch.paint(film, (150, 112, 50) if rng.random() < 0.5 else (170, 170, 165))
    rim = np.clip(1 - np.abs(depth_mm) / 0.05, 0, 1) * np.clip(fine, 0, 1)
    patch.paint(rim * rng.uniform(0, 0.35), (220, 215, 200))


def _paint_lint(patch: Canvas, centre_mm: np.ndarray, rng: np.random.Generator) -> None:
    """Up to 0.35 mm long and 0.05 mm wide, which is well under the least foreign object."""
    axes = patch.axes(translation(*centre_mm) @ rotation(rng.uniform(0, 360)))
    across = np.abs(axes.v - rng.normal(0, 1.2) * axes.u**2) - rng.uniform(0.008, 0.025)
    distance = np.maximum(across, np.abs(axes.u) - rng.uniform(0.02, 0.175))
    patch.paint(axes.inside(distance) * rng.uniform(0.4, 1), np.full(3, rng.uniform(150, 235)))
