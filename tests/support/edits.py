"""Edits small defects into photos, and scores calls against them."""

import cv2
import numpy as np

from aoi_core.geometry import Box
from aoi_core.images import blurred

VISIBLE_LEVELS = 30
VISIBLE_PIXELS = 30


def with_defects(photo, count, *, seed, within=None):
    """Spots, scratches, filled-in and misplaced patches, 7 to 30 px long; and their boxes.

    An edit counts only if it changes at least 30 pixels by 30 levels or more.
    """
    rng, edited, boxes = np.random.default_rng(seed), photo.copy(), []
    area = (within or Box.of(photo)).grown(-50)
    while len(boxes) < count:
        x, y = rng.integers(area[:2], area[2:]).tolist()
        patch = Box(x, y, x, y).grown(20)
        if any(patch.grown(30).overlaps(box) for box in boxes):
            continue
        shape, before = np.zeros((40, 40), np.uint8), photo[patch.slices].astype(np.float32)
        kind = len(boxes) % 4
        radii = (rng.integers(9, 15), 1) if kind == 1 else rng.integers(3, 8, 2)
        cv2.ellipse(shape, (20, 20), [int(r) for r in radii], rng.uniform(0, 180), 0, 360, 255, -1)
        paint = (
            rng.uniform(0, 255, 3),
            before + rng.choice([-1, 1]) * rng.uniform(45, 90),
            np.median(before, axis=(0, 1)),
            photo[patch.moved(*rng.integers(-25, 25, 2).tolist()).slices],
        )[kind]
        change = blurred(shape / 255, 0.5)[..., None] * (np.clip(paint, 0, 255) - before)
        changed = np.abs(change).max(axis=2) >= VISIBLE_LEVELS
        if changed.sum() >= VISIBLE_PIXELS:
            edited[patch.slices] = (before + change).round()
            boxes.append(Box.around(np.argwhere(shape)[:, ::-1]).moved(patch.x0, patch.y0))
    return edited, boxes


def missed(truth, calls):
    return [box for box in truth if not any(box.overlaps(Box(*call)) for call in calls)]


def stray(truth, calls):
    return [call for call in calls if not any(box.overlaps(Box(*call)) for box in truth)]
