"""Turns evidence into defects, and joins those that a seam has cut."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.sparse.csgraph import connected_components

from aoi_core.geometry import Array, Box
from aoi_core.images import encode_image, places_of, shrunk
from aoi_core.results import CROP_MARGIN_PX, Crops, Defect, HeatMap, Reason
from aoi_inference.siamese.calls import GAP_PX

CROPS_PER_VIEW = 100
CROP_PX = 256
HEAT_MAP_PX, HEAT_MAP_MARGIN_PX = 64, 12
FRINGE = 0.7
"""Evidence from here belongs to a defect that it touches."""


def score_of(evidence: float) -> float:
    """From 0 to 1, and 0.5 at the threshold."""
    return evidence / (1 + evidence)


@dataclass(frozen=True)
class Spot:
    """Defective pixels that lie together."""

    points: Array
    peak: float
    why: tuple[Reason, ...] = ()

    @property
    def box(self) -> Box:
        return Box.around(self.points)


def find_spots(evidence: Array, corner: tuple[int, int] = (0, 0)) -> tuple[list[Spot], Array]:
    """The spots, with `corner` added to their pixels, and their mask."""
    if evidence.max() < 1:
        return [], np.zeros(evidence.shape, bool)
    y, x = places_of(fringe := evidence >= FRINGE)
    count, pieces = cv2.connectedComponents(fringe.view(np.uint8))
    labels = pieces[y, x].astype(int)
    is_defect = np.bincount(labels[evidence[y, x] >= 1], minlength=count) > 0
    y, x = y[is_defect[labels]], x[is_defect[labels]]
    mask = np.zeros(evidence.shape, bool)
    mask[y, x] = True
    reach = cv2.dilate(mask.view(np.uint8), np.ones((GAP_PX + 1, GAP_PX + 1), np.uint8))
    groups = cv2.connectedComponents(reach)[1][y, x]
    by_group = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[1:-1])
    points, values = np.column_stack([x, y]) + corner, evidence[y, x]
    return [Spot(points[own], float(values[own].max())) for own in by_group], mask


def heat_map_of(box: Box, evidence: Array) -> HeatMap:
    """`evidence` covers `box`, at any resolution."""
    levels = cv2.convertScaleAbs(np.maximum(evidence, 0).astype(np.float32), alpha=128)
    return HeatMap(box, encode_image(shrunk(levels, HEAT_MAP_PX)[0]))


def with_crops(
    defects: Sequence[Defect],
    region: Box,
    golden: Array,
    found: Array,
    mask: Array,
    evidence: Array | None = None,
) -> list[Defect]:
    """Strongest first. The pictures cover `region`. A defect keeps a heat map that it has."""

    def heat_map(defect: Defect) -> HeatMap | None:
        box = defect.box.grown(HEAT_MAP_MARGIN_PX).intersection(region)
        if defect.heat_map or not box.area:
            return defect.heat_map
        where = box.within(region).slices
        return heat_map_of(box, 2.0 * mask[where] if evidence is None else evidence[where])

    def crops(box: Box) -> Crops:
        where = box.grown(CROP_MARGIN_PX).slices_in(region)
        pictures = golden[where], found[where], mask[where] * np.uint8(255)
        return Crops(*(encode_image(shrunk(picture, CROP_PX)[0]) for picture in pictures))

    return [
        replace(defect, crops=crops(defect.box), heat_map=heat_map(defect))
        if rank < CROPS_PER_VIEW
        else defect
        for rank, defect in enumerate(strongest_first(defects))
    ]


def strongest_first(defects: Sequence[Defect]) -> list[Defect]:
    return sorted(defects, key=lambda defect: (-defect.score, defect.box))


def joined(pieces: Sequence[Defect]) -> Defect:
    """It keeps the name and the crops of the first."""
    box = Box.around(np.vstack([piece.box.corners for piece in pieces]))
    why = {each.check: each for piece in strongest_first(pieces)[::-1] for each in piece.why}
    score = max(piece.score for piece in pieces)
    return replace(pieces[0], box=box, score=score, why=tuple(why.values()))


def join_across_seams(by_core: Sequence[tuple[Box, Sequence[Defect]]]) -> list[Defect]:
    whole, cut = list[Defect](), list[Defect]()
    for core, defects in by_core:
        for defect in defects:
            reach = defect.box.grown(GAP_PX)
            is_at_seam = any(reach.overlaps(other) for other, _ in by_core if other != core)
            (cut if is_at_seam else whole).append(defect)
    cut.sort(key=lambda defect: (-defect.box.area, defect.box))
    boxes = np.array([defect.box for defect in cut], np.int64).reshape(-1, 4)
    x0, y0, x1, y1 = boxes.T
    reaches = (x0[:, None] <= x1 + GAP_PX) & (y0[:, None] <= y1 + GAP_PX)
    count, labels = connected_components(reaches & reaches.T, directed=False)
    return whole + [joined([cut[i] for i in np.flatnonzero(labels == n)]) for n in range(count)]
