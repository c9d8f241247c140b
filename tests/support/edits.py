"""Edits small defects into photos, and scores calls against them."""

import cv2
import numpy as np

from aoi_core.geometry import Box, apply, rotation, translation
from aoi_core.images import blurred

VISIBLE_LEVELS = 30
VISIBLE_PIXELS = 30


def with_defects(photo, count, *, seed, within=None):
    """Spots, scratches, filled-in and misplaced patches, 7 to 30 px long; and their boxes.

    An edit counts only if it changes at least 30 pixels by 30 levels or more. `within` is a mask.
    """
    rng, edited, boxes = np.random.default_rng(seed), photo.copy(), []
    area = Box.of(photo).grown(-50)
    while len(boxes) < count:
        x, y = rng.integers(area[:2], area[2:]).tolist()
        patch = Box(x, y, x, y).grown(20)
        if within is not None and not within[patch.slices].all():
            continue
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


PART_EDITS = ("removed", "shifted", "turned")


def with_parts_spoiled(photo, parts, *, seed, count=8, body=0.8):
    """Parts removed, shifted by 50 to 80% of their width, or turned by 25 to 90 degrees.

    `parts` are boxes, whose middle `body` share is the part. Returns the picture, and each edit's
    kind and box. No two edits are neighbours.
    """
    rng, edited, edits = np.random.default_rng(seed), photo.copy(), []
    for index in rng.permutation(len(parts)):
        box, kind = parts[index], PART_EDITS[(seed + len(edits)) % 3]
        around = box.grown(max(box.size) // 2).intersection(Box.of(photo))
        if len(edits) == count or any(box.grown(40).overlaps(other) for _, other in edits):
            continue
        centre, size = np.subtract(box.centre, around[:2]), np.multiply(box.size, body)
        shape = np.zeros(around.size[::-1], np.float32)
        shape[Box.around([centre - size / 2, centre + size / 2 - 1]).slices] = 1
        shape, before = blurred(shape, 1.0)[..., None], edited[around.slices].astype(np.float32)
        # What lies under a part is not known; the mask is the typical green round it.
        green = before[before[..., 1] > 1.25 * before[..., 0] + 5]
        mask = np.median(green if len(green) > 50 else before.reshape(-1, 3), axis=0)
        after = before + shape * (mask + rng.normal(0, 2, before.shape) - before)
        move = np.eye(3)
        if kind == "shifted":
            across = np.eye(2)[np.argmin(size)]
            move = translation(*across * size.min() * rng.uniform(0.5, 0.8) * rng.choice([-1, 1]))
        elif kind == "turned":
            move = rotation(rng.uniform(25, 90) * rng.choice([-1, 1]), about=tuple(centre))
        if kind != "removed":
            part, cover = (cv2.warpAffine(a, move[:2], around.size) for a in (before, shape))
            after += cover[..., None] * (part - after)
        edited[around.slices] = np.clip(after + 0.5, 0, 255)
        moved = apply(move, [centre + size * (x, y) / 2 for x in (-1, 1) for y in (-1, 1)])
        edits.append((kind, Box.around([*moved + around[:2], *box.corners])))
    return edited, edits


def missed(truth, calls):
    return [box for box in truth if not any(box.overlaps(Box(*call)) for call in calls)]


def stray(truth, calls):
    return [call for call in calls if not any(box.overlaps(Box(*call)) for box in truth)]


def with_stains(image, count, *, seed, within, strength=0.8):
    """Ragged violet rings, which no shipped model was trained on. Also gives their mask."""
    rng, mask = np.random.default_rng(seed), np.zeros(image.shape[:2], np.uint8)
    free, boxes = cv2.erode(within.astype(np.uint8), np.ones((41, 41)), borderValue=0), []
    for _ in range(count):
        y, x = rng.choice(np.argwhere(free[::4, ::4])) * 4
        turns, radius = np.linspace(0, 2 * np.pi, 12, endpoint=False), rng.uniform(22, 28)
        reach = radius * rng.uniform(0.85, 1.15, (12, 1))
        corners = (np.column_stack([np.cos(turns), np.sin(turns)]) * reach + (x, y)).astype("i4")
        cv2.fillPoly(mask, [corners], 1)
        boxes.append(Box.around(corners))
        free[boxes[-1].grown(100).slices_in(Box.of(free))] = 0
    rim = cv2.distanceTransform(mask, cv2.DIST_L2, 3) < 5
    colour = np.array((170, 60, 200))
    share = strength * blurred(np.where(rim, 1, 0.3) * mask, 0.8)[..., None]
    return (image + share * (colour - image)).round().astype(np.uint8), mask > 0, boxes
