"""Defects of a bare substrate, made by changing its artwork."""

from dataclasses import replace

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_sim.render.design import Design
from aoi_sim.render.substrate import Artwork, stroke

SUBSTRATE_DEFECTS = (
    "open",
    "short",
    "mouse_bite",
    "spur",
    "pin_hole",
    "stray_copper",
    "missing_hole",
)


def try_defect(
    design: Design, artwork: Artwork, defect: str, rng: np.random.Generator
) -> tuple[Artwork, Array] | None:
    """The spoiled artwork and the pixels that changed, or None if the place drawn is unfit."""
    shape = _shape(design, artwork, defect, rng)
    if shape is None:
        return None
    points_mm, width_mm = shape
    layer = np.zeros(artwork.copper.shape, np.uint8)
    stroke(layer, points_mm / artwork.mm_per_px, width_mm / artwork.mm_per_px)
    blot = layer / np.float32(255)
    if defect == "missing_hole":
        spoiled = replace(artwork, drills=np.minimum(artwork.drills, 1 - blot))
    elif defect in ("open", "mouse_bite", "pin_hole"):
        spoiled = replace(artwork, copper=np.minimum(artwork.copper, 1 - blot))
    else:
        spoiled = replace(artwork, copper=np.maximum(artwork.copper, blot))
    changed = (
        np.abs(spoiled.copper - artwork.copper) + np.abs(spoiled.drills - artwork.drills) > 0.5
    )
    in_the_way = [artwork.legend]
    if defect != "missing_hole":
        in_the_way += [artwork.drills, artwork.openings]
    if changed.sum() < 12 or any(film[layer > 0].any() for film in in_the_way):
        return None
    return spoiled, changed


def _shape(
    design: Design, artwork: Artwork, defect: str, rng: np.random.Generator
) -> tuple[Array, float] | None:
    """The points and width, in millimetres, of the stroke that makes the defect."""
    if defect == "missing_hole":
        if not design.holes:
            return None
        hole = design.holes[rng.integers(len(design.holes))]
        return np.array([hole.centre_mm]), hole.drill_mm + 0.12
    if defect in ("pin_hole", "stray_copper"):
        centre, width = rng.uniform((0, 0), design.size_mm), rng.uniform(0.14, 0.26)
        points = np.array(
            [centre, centre + rng.normal(0, 0.03 if defect == "pin_hole" else 0.2, 2)]
        )
        around = Box.around(points / artwork.mm_per_px).grown(round(width / artwork.mm_per_px))
        copper = artwork.copper[around.intersection(Box.of(artwork.copper)).slices]
        fits = copper.size > 0 and ((copper > 0.5) == (defect == "pin_hole")).all()
        return (points, width) if fits else None
    if not design.traces:
        return None
    trace = design.traces[rng.integers(len(design.traces))]
    start, end = trace.points_mm[rng.integers(len(trace.points_mm) - 1) :][:2]
    on_trace, width = start + rng.uniform(0.25, 0.75) * (end - start), trace.width_mm
    normal = (end - start)[::-1] * (-1, 1) / np.linalg.norm(end - start) * rng.choice([-1, 1])
    gap = _gap_mm(artwork, on_trace + normal * width / 2, normal)
    if defect == "open":
        reaches, thickness = [-0.5 * width, 0.5 * width], rng.uniform(0.1, 0.22)
    elif defect == "mouse_bite":
        reaches, thickness = [0.5 * width], width * rng.uniform(1.1, 1.4)
    elif defect == "short" and gap < 0.6:
        reaches, thickness = [0, width / 2 + gap], rng.uniform(0.09, 0.2)
    elif defect == "spur" and gap > 0.24:
        reaches, thickness = [0, width / 2 + min(gap - 0.16, 0.22)], rng.uniform(0.1, 0.17)
    else:
        return None
    return on_trace + np.outer(reaches, normal), thickness


def _gap_mm(artwork: Artwork, edge_mm: Array, direction: Array) -> float:
    """The distance from a trace's edge to the next copper, looking up to a millimetre."""
    reaches = np.arange(0.08, 1.0, 0.01)
    ray = ((edge_mm + np.outer(reaches, direction)) / artwork.mm_per_px).astype(np.float32)
    hits = cv2.remap(artwork.copper, ray[:, :1], ray[:, 1:], cv2.INTER_LINEAR).ravel() > 0.5
    return float(reaches[hits.argmax()]) if hits.any() else 1.0
