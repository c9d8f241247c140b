"""Segments a board into mask, traces, legend, pads and dark parts, from its colours alone.

K-means on each colour channel gives every pixel a code. The calm cores of the codes are the markers
of a watershed, which settles the pixels along the edges.
"""

from enum import IntEnum

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_core.images import shrunk
from aoi_recipe.inspection_mask import InspectionMask

LEVELS = 5
_SAMPLES = 40_000
_COLOURS = np.array(
    [(0, 0, 0), (0, 70, 30), (40, 170, 70), (255, 255, 255), (255, 170, 0), (90, 90, 200)], np.uint8
)


class Region(IntEnum):
    BACKGROUND = 0
    MASK = 1
    TRACE = 2
    LEGEND = 3
    PAD = 4
    PART = 5


def segment(golden: Array, scope: InspectionMask) -> Array:
    """A `Region` per pixel."""
    board, regions = Box.of(golden), np.zeros(golden.shape[:2], np.uint8)
    step = max(1, round(np.sqrt(board.area / _SAMPLES)))
    sample = golden[::step, ::step]
    sample = sample[InspectionMask(scope.outline // step).on_board(Box.of(sample))]
    levels = np.stack([_kmeans_levels(sample[:, channel]) for channel in range(3)], axis=-1)
    meaning = _meanings(sample, _codes(sample[None], levels)[0])
    stroke_px = _stroke_px(golden, scope, levels, meaning)
    for core in board.tiles(1024):
        region = core.grown(32).intersection(board)
        labels = _grown(golden[region.slices], meaning[_codes(golden[region.slices], levels)])
        _tell_pads_from_legend(labels, stroke_px)
        labels[~InspectionMask(scope.outline).on_board(region)] = Region.BACKGROUND
        regions[core.slices] = labels[core.within(region).slices]
    return regions


def _kmeans_levels(values: Array) -> Array:
    """A table from a channel's value to its cluster. Roots part the dark tones of a mask."""
    roots = np.sqrt(values.astype(np.float32))[:, None]
    start = np.digitize(roots, np.linspace(roots.min(), roots.max(), LEVELS + 1)[1:-1])
    stop = (cv2.TERM_CRITERIA_MAX_ITER, 20, 0)
    *_, centres = cv2.kmeans(
        roots, LEVELS, start.astype("i4"), stop, 1, cv2.KMEANS_USE_INITIAL_LABELS
    )
    distances = np.abs(np.sqrt(np.arange(256))[:, None] - np.sort(centres.ravel()))
    return distances.argmin(axis=1).astype(np.uint8)


def _codes(image: Array, levels: Array) -> Array:
    red, green, blue = cv2.split(cv2.LUT(image, np.ascontiguousarray(levels[:, None])))
    return (red * LEVELS + green) * LEVELS + blue


def _meanings(sample: Array, codes: Array) -> Array:
    """Per code, its region. The commonest hue is the mask, which is lighter over copper."""
    counts = np.bincount(codes, minlength=LEVELS**3)
    sums = np.stack([np.bincount(codes, sample[:, c], LEVELS**3) for c in range(3)], axis=1)
    colours = sums / np.maximum(counts, 1)[:, None]
    light, hue = colours.mean(axis=1), (colours + 6) / (colours + 6).sum(axis=1, keepdims=True)
    alike = np.abs(hue[:, None] - hue).sum(axis=2) < 0.26
    alike &= np.abs(np.log((light[:, None] + 12) / (light + 12))) < 0.75
    is_mask = alike[np.argmax((alike @ counts) * (counts > 0.01 * len(codes)))] & (counts > 0)
    is_white = np.ptp(colours, axis=1) < 0.35 * light
    tones = np.repeat(light[is_mask], counts[is_mask]).astype(np.uint8)
    over_copper = light > cv2.threshold(tones, 0, 255, cv2.THRESH_OTSU)[0] + 1
    choices = {
        Region.BACKGROUND: counts == 0,
        Region.TRACE: is_mask & over_copper,
        Region.MASK: is_mask,
        Region.PART: colours.max(axis=1) < 55,
        Region.LEGEND: is_white & (light > 100),
    }
    return np.select(list(choices.values()), list(choices), Region.PAD).astype(np.uint8)


def _grown(picture: Array, labels: Array) -> Array:
    """An edge mixes two colours into a third, so only calm pixels are believed."""
    square = np.ones((3, 3), np.uint8)
    markers = (labels * (cv2.erode(labels, square) == cv2.dilate(labels, square))).astype(np.int32)
    # The watershed marks its ridges, and the rim, with -1.
    grown = np.maximum(cv2.watershed(np.ascontiguousarray(picture), markers), 0).astype(np.uint8)
    return np.where(grown > 0, grown, np.where(labels > 0, labels, cv2.dilate(grown, square)))


def _stroke_px(golden: Array, scope: InspectionMask, levels: Array, meaning: Array) -> float:
    """The width of the legend's lines, from the middle of the board."""
    extent = Box.around(scope.outline).intersection(Box.of(golden))
    middle = Box.around([extent.centre]).grown(900).intersection(extent)
    white = (meaning[_codes(golden[middle.slices], levels)] == Region.LEGEND).astype(np.uint8)
    depth = cv2.distanceTransform(np.pad(white, 1), cv2.DIST_L2, 3)
    ridges = depth[(depth >= cv2.dilate(depth, np.ones((3, 3), np.uint8))) & (depth > 1)]
    return 2 * float(np.median(ridges)) if len(ridges) else 4.0


def _tell_pads_from_legend(labels: Array, stroke_px: float) -> None:
    """Under white light both are white, but a pad is wider than a line."""
    side = min(2 * round(stroke_px * 1.2) + 1, 31)
    white = (labels == Region.LEGEND).astype(np.uint8)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    labels[cv2.morphologyEx(white, cv2.MORPH_OPEN, disc) > 0] = Region.PAD


def draw_regions(golden: Array, regions: Array) -> Array:
    """The board beside its regions."""
    small, _ = shrunk(golden, 1500)
    labels = cv2.resize(regions, Box.of(small).size, interpolation=cv2.INTER_NEAREST)
    return np.hstack([small, _COLOURS[labels.astype(int)]])
