"""How much evidence each place may show, set from good boards that were held out of the fit.

Limits and held-out peaks are kept per cell, for each channel of the evidence.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_inspection.appearance.held_out import limit_from, odd_from
from aoi_inspection.board.window import AlignedWindow
from aoi_inspection.surface.evidence import Evidence
from aoi_recipe.part import Part
from aoi_recipe.regions import Region

CELL_PX = 8
PLACE_MARGIN = 1.5
"""Over the worst that any held-out board showed at a place."""
ODD_MARGIN = 2.0
RESTLESS_MASK, RESTLESS = 1.5, 2.5
_JOINT = max(Region) + 1


def grid_of(board: Box) -> tuple[int, int]:
    return -(-board.height // CELL_PX), -(-board.width // CELL_PX)


def _cells(box: Box) -> Box:
    return Box(box.x0 // CELL_PX, box.y0 // CELL_PX, -(-box.x1 // CELL_PX), -(-box.y1 // CELL_PX))


def _pooled(values: Array, box: Box) -> Array:
    """The greatest in each cell that `box`, which `values` cover, reaches into."""
    x0, y0, x1, y1 = (edge * CELL_PX for edge in _cells(box))
    padded = np.pad(values, ((box.y0 - y0, y1 - box.y1), (box.x0 - x0, x1 - box.x1)))
    return cv2.dilate(padded, np.ones((CELL_PX, CELL_PX), np.uint8), anchor=(0, 0))[
        ::CELL_PX, ::CELL_PX
    ]


def note_peaks(peaks: Array, evidence: Evidence, view: AlignedWindow) -> None:
    for noted, values in zip(peaks, evidence.channels, strict=True):
        where = _cells(view.region).slices
        noted[where] = np.maximum(noted[where], _pooled(values, view.region))


def at(limits: Array, y: Array, x: Array) -> Array:
    """By channel, the limits of these golden pixels."""
    cells = y // CELL_PX * limits.shape[2] + x // CELL_PX
    return limits.reshape(len(limits), -1).take(cells, axis=1).astype(np.float32)


def zones_of(regions: Array, parts: Sequence[Part]) -> Array:
    """Per cell, the most restless region near it. Parts have a body, and joints round it."""
    order = np.array([0, 1, 2, 3, 5, 4], np.uint8)
    ranks = cv2.dilate(_pooled(order[regions], Box.of(regions)), np.ones((3, 3), np.uint8))
    zones = order[ranks.astype(np.uint8)]
    for part in parts:
        corners = (part.corners(part.courtyard) / CELL_PX).astype(np.int32)
        cv2.fillConvexPoly(zones, corners, _JOINT)
        cv2.polylines(zones, [corners], True, _JOINT, 2)
    for part in parts:
        x, y = (0.3 * side for side in part.size_px)
        cv2.fillConvexPoly(
            zones, (part.corners((-x, -y, x, y)) / CELL_PX).astype("i4"), Region.PART
        )
    return zones


def learn_limits(peaks: Array, zones: Array) -> Array:
    """`peaks` are by held-out board. No limit is below 1, which needs no teaching.

    What several boards showed at one place raises that place's limit. What only one showed could
    come up anywhere in such a zone, and raises the zone's.
    """
    limits = np.empty(peaks.shape[1:], np.float16)
    for channel, limit in enumerate(limits):
        near = np.stack(
            [
                cv2.dilate(board.astype("f4"), np.ones((5, 5), np.uint8))
                for board in peaks[:, channel]
            ]
        )
        second, first = np.partition(near, -2, axis=0)[-2:]
        # With two boards, each would explain the other.
        others = (np.where(own < first, first, second) * (len(peaks) > 2) for own in near)
        new = [
            own * (own > PLACE_MARGIN * rest)
            for own, rest in zip(peaks[:, channel], others, strict=True)
        ]
        by_zone = np.ones(_JOINT + 1)
        for zone in np.unique(zones):
            worst = np.array([board[zones == zone].max() for board in new], float)
            by_zone[zone] = max(1, limit_from(worst, over_typical=1.6, over_worst=1.3))
        limit[:] = np.maximum(by_zone[zones], PLACE_MARGIN * first)
    return limits


def is_restless(limits: Array, zones: Array, peaks: Array) -> bool:
    """Whether good boards differ so much that on a good part of the board pixels say little."""
    was_seen_from_afar = bool((peaks[:, 2, zones > 0] > 0).mean() > 0.25)
    # Joints vary on any board, but the plain mask only with glare.
    plain = limits[0, np.isin(zones, (Region.MASK, Region.TRACE))]
    has_glare = (plain > RESTLESS_MASK).sum() > 0.5 * len(plain)
    return bool(has_glare or (limits[0, zones > 0] > RESTLESS).mean() > 0.1) or was_seen_from_afar


def odd_places(peaks: Array) -> dict[int, list[Box]]:
    """By board, where it stands out far more than boards usually do; the worst place first."""
    worst = peaks.max(axis=(2, 3)).astype(float)
    odd_at = [max(1.5, odd_from(each, ODD_MARGIN) if len(each) > 2 else 0) for each in worst.T]
    odd = {}
    # Of two boards that disagree, the first is believed.
    for index in range(len(peaks)) if len(peaks) > 2 else [1]:
        ratios = peaks[index] / np.reshape(odd_at, (-1, 1, 1))
        ratio = ratios.max(axis=0) if len(peaks) > 2 else ratios[:2].min(axis=0)
        reach = cv2.dilate((ratio > 0.4).astype(np.uint8), np.ones((5, 5), np.uint8))
        _, pieces, stats, _ = cv2.connectedComponentsWithStats(reach)
        labels = sorted(np.unique(pieces[ratio >= 1]), key=lambda n: -ratio[pieces == n].max())
        if labels:
            boxes = (stats[label, :4] * CELL_PX for label in labels)
            odd[index] = [Box(int(x), int(y), int(x + w), int(y + h)) for x, y, w, h in boxes]
    return odd
