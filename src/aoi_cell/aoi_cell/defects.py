"""Turns evidence into defects, and joins those that a seam has cut."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from scipy.sparse.csgraph import connected_components

from aoi_cell.evidence import score_of
from aoi_core.geometry import Array, Box
from aoi_core.images import encode_image, shrunk
from aoi_core.results import Crops, Defect
from aoi_recipe.view import View

FRINGE = 0.7
"""Evidence from here belongs to a defect that it touches."""
GAP_PX = 12
"""Pieces closer than this are one defect."""
CROPS_PER_VIEW = 100
CROP_MARGIN_PX, CROP_PX = 36, 256


def find_defects(evidence: Array, view: View) -> tuple[list[Defect], Array]:
    """The defects, strongest first, and their mask. `evidence` is zero outside the view's core."""
    if evidence.max() < 1:
        return [], np.zeros(evidence.shape, bool)
    count, pieces = cv2.connectedComponents((evidence >= FRINGE).astype(np.uint8))
    mask = (np.bincount(pieces[evidence >= 1], minlength=count) > 0).take(pieces.astype(int))
    reach = cv2.dilate(mask.astype(np.uint8), np.ones((GAP_PX + 1, GAP_PX + 1), np.uint8))
    _, groups, stats, _ = cv2.connectedComponentsWithStats(reach)
    peaks = []
    for label, (x, y, width, height, _) in enumerate(stats.tolist()[1:], start=1):
        where = Box(x, y, x + width, y + height).slices
        own = mask[where] & (groups[where] == label)
        box = Box.around(np.argwhere(own)[:, ::-1]).moved(x, y)
        peaks.append((float(evidence[where][own].max()), box))
    defects = [
        Defect(
            box.moved(*view.region[:2]),
            score_of(peak),
            crops=_crops(view, mask, box) if rank < CROPS_PER_VIEW else None,
        )
        for rank, (peak, box) in enumerate(sorted(peaks, reverse=True))
    ]
    return defects, mask


def _crops(view: View, mask: Array, box: Box) -> Crops:
    where = box.grown(CROP_MARGIN_PX).intersection(Box.of(mask)).slices
    pictures = view.golden[where], view.found[where], mask[where] * np.uint8(255)
    return Crops(*(encode_image(shrunk(picture, CROP_PX)[0]) for picture in pictures))


def join_across_seams(by_core: Sequence[tuple[Box, Sequence[Defect]]]) -> list[Defect]:
    """All the defects, strongest first. A joined one keeps the crops of its largest piece."""
    whole, cut = list[Defect](), list[Defect]()
    for core, defects in by_core:
        for defect in defects:
            reach = defect.box.grown(GAP_PX)
            (whole if reach.intersection(core) == reach else cut).append(defect)
    cut.sort(key=lambda defect: (-defect.box.area, defect.box))
    boxes = np.array([defect.box for defect in cut], np.int64).reshape(-1, 4)
    x0, y0, x1, y1 = boxes.T
    reaches = (x0[:, None] <= x1 + GAP_PX) & (y0[:, None] <= y1 + GAP_PX)
    count, labels = connected_components(reaches & reaches.T, directed=False)
    for label in range(count):
        pieces = [cut[index] for index in np.flatnonzero(labels == label)]
        box = Box.around(np.vstack([piece.box.corners for piece in pieces]))
        whole.append(replace(pieces[0], box=box, score=max(piece.score for piece in pieces)))
    return sorted(whole, key=lambda defect: (-defect.score, defect.box))
