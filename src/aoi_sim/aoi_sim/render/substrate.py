"""The board without parts: copper, mask, legend, pads, holes and marks."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from aoi_core.geometry import Array, Box, translation
from aoi_core.images import blurred
from aoi_sim.render import dome
from aoi_sim.render.canvas import Canvas
from aoi_sim.render.design import Design, Hole, Placement

LEGEND_COLOUR = (168, 170, 150)
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Artwork:
    """What the design's films hold, as coverage from 0 to 1 per pixel."""

    copper: Array
    openings: Array
    drills: Array
    legend: Array
    mm_per_px: float


def stroke(layer: Array, points_px: Array, width_px: float) -> None:
    """Draw a round-ended line on an 8-bit layer; one point makes a disc."""
    fixed = np.round(np.vstack([points_px, points_px[-1:]]) * 2**_SUBPIXEL_BITS).astype(np.int32)
    # Smoothed lines come out about a pixel wider than asked.
    thickness = max(1, round(width_px - 1))
    cv2.polylines(layer, [fixed], False, 255, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)


def draw_artwork(design: Design, mm_per_px: float) -> Artwork:
    shape = round(design.size_mm[1] / mm_per_px), round(design.size_mm[0] / mm_per_px)
    traces = np.zeros(shape, np.uint8)
    for trace in design.traces:
        stroke(traces, trace.points_mm / mm_per_px, trace.width_mm / mm_per_px)
    # The four films are painted as the channels of one canvas.
    films = Canvas(
        np.zeros((*shape, 4), np.float32), np.zeros(shape, np.float32), Box.of(traces), mm_per_px
    )
    films.colour[..., 0] = traces / np.float32(255)
    for placement in design.placements:
        _draw_footprint(films, placement)
    for hole in design.holes:
        _draw_hole(films, hole)
    for mark in design.marks_mm:
        patch = films.patch([mark], 1.0)
        axes = patch.axes(translation(*mark))
        _expose(patch, copper=axes.disc(0, 0, 0.5), openings=axes.disc(0, 0, 0.95))
    copper, openings, drills, legend = cv2.split(films.colour)
    if design.poured:
        copper = np.maximum(copper, _ground_plane(np.maximum(copper, openings), mm_per_px))
    return Artwork(copper, openings, drills, legend, mm_per_px)


def _expose(films: Canvas, **shapes: Array) -> None:
    for name, coverage in shapes.items():
        film = films.colour[..., ("copper", "openings", "drills", "legend").index(name)]
        np.maximum(film, coverage, out=film)


def _draw_footprint(films: Canvas, placement: Placement) -> None:
    x, y = (half + 0.2 for half in placement.package.courtyard)
    patch = films.patch(placement.courtyard_mm(0.2, 0.9), 0.6)
    axes = patch.axes(placement.board_from_part)
    for terminal in placement.package.terminals:
        half = terminal.pad_width / 2
        pad = axes.facing(terminal.outward, terminal.along).rect_distance(
            terminal.pad_inner, terminal.pad_outer, -half, half, 0.06
        )
        _expose(patch, copper=axes.inside(pad), openings=axes.inside(pad - 0.04))
    outline = axes.inside(np.abs(axes.rect_distance(-x, x, -y, y, 0.12)) - 0.05)
    _expose(patch, legend=np.maximum(outline, axes.text(placement.part, 0, -y - 0.52, 0.68)))
    if not placement.package.is_chip or placement.package.family == "led":
        _expose(patch, legend=axes.disc(-x - 0.15, y, 0.16))


def _draw_hole(films: Canvas, hole: Hole) -> None:
    patch = films.patch([hole.centre_mm], hole.ring_mm)
    axes = patch.axes(translation(*hole.centre_mm))
    _expose(patch, copper=axes.disc(0, 0, hole.ring_mm / 2))
    _expose(patch, drills=axes.disc(0, 0, hole.drill_mm / 2))
    if not hole.tented:
        _expose(patch, openings=axes.disc(0, 0, hole.ring_mm / 2 + 0.04))


def _ground_plane(features: Array, mm_per_px: float) -> Array:
    free = np.pad((features < 0.5)[1:-1, 1:-1], 1).astype(np.uint8)
    roomy = cv2.distanceTransform(free, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) > 0.5 / mm_per_px
    # Growing back from the roomy places leaves no slivers.
    away = cv2.distanceTransform((~roomy).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return np.clip(0.25 / mm_per_px - blurred(away, 0.8), 0, 1)


def paint_substrate(
    design: Design, artwork: Artwork, seed: int, response: ArrayLike = dome.RINGS
) -> Canvas:
    """One specimen: etch, mask thickness and legend position all vary a little with the seed."""
    rng = np.random.default_rng([design.seed, seed, 2])
    mm_per_px, shape = artwork.mm_per_px, artwork.copper.shape
    copper = np.clip((blurred(artwork.copper, 0.8) - rng.uniform(0.44, 0.56)) * 1.3 + 0.5, 0, 1)
    fine, broad = dome.grain(rng, shape, 0.04 / mm_per_px), dome.grain(rng, shape, 2 / mm_per_px)
    mask = np.array(design.mask_colour, np.float32) * rng.uniform(0.96, 1.04)
    shade, mottle = 0.58 + 0.5 * copper, 1 + 0.02 * fine + 0.015 * broad
    canvas = Canvas(
        cv2.merge([shade * level * mottle for level in mask + 6]),
        np.zeros(shape, np.float32),
        Box.of(copper),
        mm_per_px,
    )
    # The mask slopes over the edge of the copper, and catches the top ring there.
    canvas.colour[..., 0] += 60 * copper * (1 - copper)
    ink = _shifted(artwork.legend, rng.normal(0, 0.012, 2) / mm_per_px)
    ink = np.clip((blurred(ink, 0.022 / mm_per_px) - 0.45 + 0.035 * fine) * 2.4 + 0.5, 0, 1)
    canvas.paint(ink, cv2.merge([(1 + 0.04 * fine) * level for level in LEGEND_COLOUR]))
    canvas.paint(artwork.openings, (34, 28, 16))
    bare = np.nonzero(artwork.openings > 0)
    finish = np.zeros_like(canvas.colour)
    finish[bare] = dome.metal(np.abs(3 + 2 * fine[bare]) + 28 * (1 - copper[bare]), response)
    canvas.paint(artwork.openings * copper, finish)
    canvas.paint(artwork.drills, (4, 4, 4))
    return canvas


def _shifted(layer: Array, offset_px: Array) -> Array:
    return cv2.warpAffine(layer, translation(*offset_px)[:2], layer.shape[::-1])
