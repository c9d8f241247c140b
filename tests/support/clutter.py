"""Puts a picture of a board into scenes whose truth is known: a desk, a conveyor, a cable."""

import cv2
import numpy as np

from aoi_core.geometry import Box, apply, rotation, translation
from aoi_core.images import blurred

SIZE = 960, 720


def plain(level=(120, 120, 125)):
    return np.full((*SIZE[::-1], 3), level, np.uint8)


def desk(seed, things=14):
    """Wood grain, with pens, boxes and papers on it."""
    rng = np.random.default_rng(seed)
    grain = cv2.resize(rng.normal(0, 9, (120, 8)).astype(np.float32), SIZE, interpolation=2)
    scene = np.clip(plain((150, 115, 80)) + grain[..., None], 0, 255).astype(np.uint8)
    for _ in range(things):
        colour, centre = rng.integers(20, 240, 3).tolist(), rng.uniform(0, 1, 2) * SIZE
        box = centre.tolist(), (rng.uniform(80, 400), rng.uniform(10, 120)), rng.uniform(0, 180)
        cv2.fillConvexPoly(scene, cv2.boxPoints(box).astype(np.int32), colour, cv2.LINE_AA)
    return scene


def conveyor(seed, rails_y):
    """Two rails with screws, which never move, over a floor that always does."""
    scene = blurred(desk(seed), 3)
    for y in rails_y:
        scene[y - 18 : y + 18] = (185, 188, 192)
        scene[y - 3 : y + 3] = 90
        for x in range(40, SIZE[0], 170):
            cv2.circle(scene, (x, y + 9), 6, (40, 40, 40), -1, cv2.LINE_AA)
    return scene


def pose(board, centre, degrees=0.0, longest_px=420, tilt=(0.0, 0.0)):
    """`scene_from_board`. A tilt of 0.2 makes one end a fifth larger than the other."""
    lean = np.eye(3)
    lean[2, :2] = np.divide(tilt, longest_px)
    turn = rotation(degrees, scale=longest_px / max(board.shape))
    return translation(*centre) @ lean @ turn @ translation(*-np.array(Box.of(board).centre))


def with_cable(scene, board, scene_from_board, end, width_px=22):
    start = apply(scene_from_board, (0.95 * board.shape[1], 0.5 * board.shape[0]))
    bend = apply(scene_from_board, (1.3 * board.shape[1], 0.5 * board.shape[0]))
    path = np.array([start, bend, end]).astype(np.int32)
    return cv2.polylines(scene.copy(), [path], False, (15, 15, 18), width_px, cv2.LINE_AA)


def placed(scene, board, scene_from_board, *, blur_px=0.6, seed=0):
    size = Box.of(scene).size
    share = cv2.warpPerspective(np.ones(board.shape[:2], "f4"), scene_from_board, size)[..., None]
    front = cv2.warpPerspective(board, scene_from_board, size, borderMode=cv2.BORDER_REPLICATE)
    noise = np.random.default_rng(seed).standard_normal(scene.shape, np.float32) * 1.5
    return np.clip(blurred(front * share + scene * (1 - share), blur_px) + noise, 0, 255).astype(
        "u1"
    )


def cover(outline, board, scene_from_board):
    """The share of the true board that the outline holds, and the share of it that is board."""
    true = apply(scene_from_board, Box.of(board).corners)
    found, wanted = (
        cv2.fillPoly(np.zeros(SIZE[::-1], np.uint8), [points.round().astype(np.int32)], 1)
        for points in (outline, true)
    )
    shared = np.count_nonzero(found & wanted)
    return shared / np.count_nonzero(wanted), shared / np.count_nonzero(found)


def perfboard(seed):
    """A transistor whose legs go into three holes. The board shifts, and the part leans."""
    rng = np.random.default_rng(seed)
    scene, shift = np.full((512, 512, 3), (190, 110, 70), np.uint8), rng.uniform(-14, 14, 2)
    for place in np.ndindex(7, 7):
        hole = np.multiply(place, 110) - 74 + shift
        cv2.circle(scene, hole.round().astype(int).tolist(), 27, (25, 18, 15), -1, cv2.LINE_AA)
    body = translation(*shift + rng.uniform(-12, 12, 2)) @ rotation(
        rng.uniform(-4, 4), about=(256, 400)
    )
    for n in (-1, 0, 1):
        leg = [
            *apply(body, [(256 + 55 * n, 280), (256 + 60 * n, 350)]),
            np.add(shift, (256 + 110 * n, 470)),
        ]
        cv2.polylines(scene, [np.array(leg, np.int32)], False, (205, 205, 210), 15, cv2.LINE_AA)
    corners = apply(body, Box(150, 110, 362, 290).corners).astype(np.int32)
    cv2.fillConvexPoly(scene, corners, (42, 42, 46), cv2.LINE_AA)
    dirt = blurred(rng.standard_normal((512, 512), np.float32), 2)[..., None] * 35
    return np.clip(blurred(scene, 1) + dirt, 0, 255).astype(np.uint8)
