"""Turns evidence into defects, and joins those that a seam has cut."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.sparse.csgraph import connected_components

from aoi_core.geometry import Array, Box
from aoi_core.images import encode_image, shrunk
from aoi_core.results import CROP_MARGIN_PX, Crops, Defect
from aoi_inference.siamese.calls import GAP_PX
from aoi_recipe.evidence import FRINGE

CROPS_PER_VIEW = 100
CROP_PX = 256


def score_of(evidence: float) -> float:
    """From 0 to 1, and 0.5 at the threshold."""
    return evidence / (1 + evidence)


@dataclass(frozen=True)
class Spot:
    """Defective pixels that lie together."""

    points: Array
    peak: float

    @property
    def box(self) -> Box:
        return Box.around(self.points)


def find_spots(evidence: Array, corner: tuple[int, int] = (0, 0)) -> tuple[list[Spot], Array]:
    """The spots, with `corner` added to their pixels, and their mask."""
    if evidence.max() < 1:
        return [], np.zeros(evidence.shape, bool)
    count, pieces = cv2.connectedComponents((evidence >= FRINGE).astype(np.uint8))
    mask = (np.bincount(pieces[evidence >= 1], minlength=count) > 0).take(pieces.astype(int))
    reach = cv2.dilate(mask.astype(np.uint8), np.ones((GAP_PX + 1, GAP_PX + 1), np.uint8))
    _, groups, stats, _ = cv2.connectedComponentsWithStats(reach)
    spots = []
    for label, (x, y, width, height, _) in enumerate(stats.tolist()[1:], start=1):
        where = Box(x, y, x + width, y + height).slices
        own = mask[where] & (groups[where] == label)
        points = np.argwhere(own)[:, ::-1] + np.add((x, y), corner)
        spots.append(Spot(points, float(evidence[where][own].max())))
    return spots, mask


def with_crops(
    defects: Sequence[Defect], region: Box, golden: Array, found: Array, mask: Array
) -> list[Defect]:
    """Strongest first. The pictures cover `region`."""

    def crops(box: Box) -> Crops:
        where = box.grown(CROP_MARGIN_PX).slices_in(region)
        pictures = golden[where], found[where], mask[where] * np.uint8(255)
        return Crops(*(encode_image(shrunk(picture, CROP_PX)[0]) for picture in pictures))

    return [
        replace(defect, crops=crops(defect.box)) if rank < CROPS_PER_VIEW else defect
        for rank, defect in enumerate(strongest_first(defects))
    ]


def strongest_first(defects: Sequence[Defect]) -> list[Defect]:
    return sorted(defects, key=lambda defect: (-defect.score, defect.box))


def joined(pieces: Sequence[Defect]) -> Defect:
    """It keeps the name and the crops of the first."""
    box = Box.around(np.vstack([piece.box.corners for piece in pieces]))
    return replace(pieces[0], box=box, score=max(piece.score for piece in pieces))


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
