"""Makes designs: invents placement lists, and routes copper around any placement list."""

from collections.abc import Sequence

import cv2
import numpy as np

from aoi_core.geometry import Array, apply
from aoi_sim.render.design import Design, Hole, Placement, Point, Trace
from aoi_sim.render.packages import PACKAGES, Package

CELLS_PER_MM = 20
MASK_COLOURS = ((16, 66, 18), (10, 58, 28), (24, 56, 8), (16, 36, 84), (92, 20, 18), (24, 24, 26))
_PREFIXES = {"resistor": "R", "capacitor": "C", "led": "D", "gullwing": "U", "qfn": "U"}
_LEGEND_MM = 0.95


def random_design(seed: int, size_mm: Point = (48, 36), *, density: float = 1.0) -> Design:
    rng = np.random.default_rng([seed, 0])
    return design_for(_random_placements(rng, size_mm, density), size_mm, seed=seed)


def design_for(placements: Sequence[Placement], size_mm: Point, *, seed: int = 0) -> Design:
    """Give a placement list its marks, holes and traces."""
    rng = np.random.default_rng([seed, 1])
    router = _Router(size_mm, rng)
    for placement in placements:
        router.reserve(placement.courtyard_mm())
    marks = _marks(size_mm)
    for mark in marks:
        router.reserve(np.array(mark) + np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]))
    area_mm2 = size_mm[0] * size_mm[1]
    for _ in range(round(area_mm2 / 45)):
        router.try_plated_hole()
    for placement in placements:
        router.fan_out(placement)
    for _ in range(round(area_mm2 / 2)):
        router.try_bus()
    colour = np.array(MASK_COLOURS[rng.choice(6, p=(0.3, 0.25, 0.2, 0.1, 0.08, 0.07))])
    return Design(
        seed=seed,
        size_mm=size_mm,
        placements=tuple(placements),
        traces=tuple(router.traces),
        holes=tuple(router.holes),
        marks_mm=marks,
        mask_colour=tuple(colour * rng.uniform(0.85, 1.2, 3)),
        poured=bool(rng.random() < 0.6),
    )


def _marks(size_mm: Point) -> tuple[Point, ...]:
    return (1.8, 1.8), (size_mm[0] - 1.8, size_mm[1] - 1.8)


def _random_placements(rng: np.random.Generator, size_mm: Point, density: float) -> list[Placement]:
    area_mm2 = size_mm[0] * size_mm[1] * density
    large = [package for package in PACKAGES.values() if not package.is_chip]
    small = [p for p in PACKAGES.values() if p.is_chip or p.name == "SOT-23"]
    wanted = [large[i] for i in rng.integers(len(large), size=round(area_mm2 / 220))]
    wanted += [small[i] for i in rng.integers(len(small), size=round(area_mm2 / 14))]
    taken = [(np.array(mark) - 1.2, np.array(mark) + 1.2) for mark in _marks(size_mm)]
    placements: list[Placement] = []
    for package in wanted:
        name = f"{_PREFIXES[package.family]}{len(placements) + 1}"
        for _ in range(20):
            x, y = np.round(rng.uniform((0, 0), size_mm) * 4) / 4
            angle = rng.choice([0, 90, 180, 270, 45], p=(0.35, 0.25, 0.18, 0.18, 0.04))
            placement = Placement(name, package.name, x, y, angle, random_value(package, rng))
            outline = placement.courtyard_mm(0.35, _LEGEND_MM)
            low, high = outline.min(axis=0), outline.max(axis=0)
            inside = (low > 0.6).all() and (high < np.array(size_mm) - 0.6).all()
            if inside and not any((low < b).all() and (a < high).all() for a, b in taken):
                taken.append((low, high))
                placements.append(placement)
                break
    return placements


def random_value(package: Package, rng: np.random.Generator) -> str:
    if package.is_chip:
        return f"{rng.choice([10, 15, 22, 33, 47, 51, 68, 75])}{rng.integers(5)}"
    letters = "".join(rng.choice(list("ACDEFHKLMNPRSTX"), 2))
    return f"{letters}{rng.integers(100, 999)}"[: 3 if package.length < 3.5 else 5]


class _Router:
    """Lays traces at multiples of 45 degrees wherever an occupancy grid has room."""

    def __init__(self, size_mm: Point, rng: np.random.Generator) -> None:
        self.size_mm, self.rng = size_mm, rng
        self.taken = np.ones([round(side * CELLS_PER_MM) for side in size_mm[::-1]], np.uint8)
        self.taken[12:-12, 12:-12] = 0
        self.traces: list[Trace] = []
        self.holes: list[Hole] = []

    def reserve(self, polygon_mm: Array) -> None:
        cv2.fillPoly(self.taken, [_cells(polygon_mm)], 1)

    def try_plated_hole(self) -> None:
        drill_mm = self.rng.uniform(0.4, 1.0)
        self._try_hole(self.rng.uniform((0, 0), self.size_mm), drill_mm, tented=False)

    def fan_out(self, placement: Placement) -> None:
        for terminal in placement.package.terminals:
            reaches = (terminal.pad_outer - 0.1, terminal.pad_outer + 0.35)
            pad, start = apply(placement.board_from_part, [terminal.point(r) for r in reaches])
            heading = np.arctan2(*(start - pad)[::-1])
            for attempt in range(4):
                path = self._path(start, heading, 3.0 / (attempt + 1))
                if self._is_free(path, 0.16):
                    self._try_hole(path[-1], 0.25, tented=True)
                    self._lay(np.vstack([pad, path]), 0.16)
                    break

    def try_bus(self) -> None:
        width = self.rng.uniform(0.13, 0.3)
        pitch = width + self.rng.uniform(0.17, 0.3)
        start = self.rng.uniform((0, 0), self.size_mm)
        spine = self._path(start, self.rng.integers(4) * np.pi / 2, self.rng.uniform(1.5, 7))
        lanes = [_beside(spine, lane * pitch) for lane in range(self.rng.integers(1, 6))]
        free = [lane for lane in lanes if self._is_free(lane, width)]
        if len(free) == 1:
            for end in free[0][[0, -1]]:
                self._try_hole(end, 0.25, tented=True)
        for lane in free:
            self._lay(lane, width)

    def _path(self, start: Array, heading: float, longest_mm: float) -> Array:
        points = [start]
        for _ in range(3):
            step = self.rng.uniform(0.4, 1) * longest_mm
            points.append(points[-1] + step * np.array([np.cos(heading), np.sin(heading)]))
            heading += self.rng.choice([-1, 1]) * np.pi / 4
        return np.array(points)

    def _is_free(self, path_mm: Array, width_mm: float) -> bool:
        cells, thickness = _cells(path_mm), round((width_mm + 0.2) * CELLS_PER_MM)
        low, high = cells.min(axis=0) - thickness, cells.max(axis=0) + thickness
        if (low < 0).any() or (high > self.taken.shape[::-1]).any():
            return False
        taken = self.taken[low[1] : high[1], low[0] : high[0]]
        stroke = cv2.polylines(np.zeros_like(taken), [cells - low], False, 1, thickness)
        return not np.logical_and(stroke, taken).any()

    def _lay(self, path_mm: Array, width_mm: float) -> None:
        cv2.polylines(self.taken, [_cells(path_mm)], False, 1, round(width_mm * CELLS_PER_MM))
        self.traces.append(Trace(path_mm, width_mm))

    def _try_hole(self, centre: Array, drill_mm: float, *, tented: bool) -> None:
        ring_mm = drill_mm * 1.5 + 0.2
        if self._is_free(np.array([centre, centre]), ring_mm):
            cv2.circle(
                self.taken, _cells(centre).tolist(), round(ring_mm / 2 * CELLS_PER_MM), 1, -1
            )
            self.holes.append(Hole(tuple(centre), drill_mm, ring_mm, tented))


def _cells(points_mm: Array) -> Array:
    return np.round(points_mm * CELLS_PER_MM).astype(np.int32)


def _beside(path: Array, distance: float) -> Array:
    """A parallel path, with mitred corners."""
    steps = np.diff(path, axis=0)
    normals = steps[:, ::-1] * (-1, 1) / np.linalg.norm(steps, axis=1, keepdims=True)
    before, after = np.vstack([normals[:1], normals]), np.vstack([normals, normals[-1:]])
    return path + distance * (before + after) / (1 + (before * after).sum(axis=1, keepdims=True))
