"""What may differ on a good board and in its picture: dust, flux, glare, lean and blur."""

from functools import partial

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, rotation, translation
from aoi_core.images import blurred, decode_image, encode_image, places_of
from aoi_inference.siamese.nuisance import noise, relit

Rng = np.random.Generator
DUST_PX, LINT_PX = 2.2, 16
"""The largest radius of a speck, and the greatest length of a fibre, that are no defect."""


def soiled(picture: Array, rng: Rng, dust_px: float = DUST_PX) -> Array:
    levels, dusty = picture.astype(np.float32), partial(_dusty, dust_px=dust_px)
    for change, chance in (
        (dusty, 0.5),
        (_stained, 0.35),
        (relit, 0.3),
        (_bent, 0.35),
        (_nudged, 0.4),
    ):
        if rng.random() < chance:
            levels = change(levels, rng)
    if rng.random() < 0.25:
        levels = blurred(levels, rng.uniform(0.5, 1.6))
    picture = cv2.convertScaleAbs(np.maximum(levels, 0))
    if rng.random() < 0.15:
        return decode_image(encode_image(picture, ".jpg", quality=int(rng.integers(60, 95))))
    return picture


def leaning_further(picture: Array, play_px: Array, bare: Array, rng: Rng) -> Array:
    """Loose parts and wires hang over the board round them, where it is `bare`.

    `play_px` is per pixel, and zero where nothing is loose.
    """
    y, x = places_of(play_px > 0)
    leaned, whole = picture.copy(), Box.of(picture)
    for at in rng.integers(len(y), size=min(len(y) // 1500, 6)) if len(y) else ():
        play = float(play_px[y[at], x[at]])
        radius, reach = play * rng.uniform(0.6, 1.6), rng.normal(0, 0.9 * play, 2)
        box = (
            Box.around([(x[at], y[at])])
            .grown(round(radius + np.abs(reach).max()))
            .intersection(whole)
        )
        piece, centre = picture[box.slices], (int(x[at] - box.x0), int(y[at] - box.y0))
        disc = cv2.circle(np.zeros(piece.shape[:2], np.uint8), centre, round(radius), 1, -1)
        side = 2 * round(play / 12) + 3
        thing = cv2.morphologyEx(
            disc * ~bare[box.slices], cv2.MORPH_OPEN, np.ones((side, side), np.uint8)
        )
        turn = rng.normal(0, 15)
        for share in np.linspace(0, 1, 7)[1:]:
            move = (translation(*share * reach) @ rotation(share * turn, about=centre))[:2]
            top, where = (cv2.warpAffine(each, move, box.size) for each in (piece, thing))
            cv2.copyTo(top, where, leaned[box.slices])
    return leaned


def _dusty(levels: Array, rng: Rng, dust_px: float) -> Array:
    cover, size = np.zeros(levels.shape[:2], np.uint8), Box.of(levels).size
    is_dark = rng.random() < 0.2
    for _ in range(rng.integers(1, 2 + cover.size // 5000)):
        start, level = 16 * rng.uniform(0, size), int(rng.uniform(60, 255))
        # A short dark line may be a crack in a trace.
        if is_dark or rng.random() < 0.7:
            radius = int(16 * rng.uniform(0.4, dust_px))
            cv2.circle(cover, start.astype(int).tolist(), radius, level, -1, cv2.LINE_AA, 4)
            continue
        headings = rng.uniform(0, 7) + np.cumsum(rng.normal(0, 0.4, 5))
        steps = np.column_stack([np.cos(headings), np.sin(headings)])
        length_px, thickness = rng.uniform(5, LINT_PX), 1 + (rng.random() < 0.3)
        if rng.random() < 0.25:
            # A long fibre is thinner than a pixel, so the board shows through it.
            length_px, thickness, level = 4 * length_px, 1, int(0.4 * level)
        path = start + np.cumsum(steps, axis=0) * 4 * length_px
        cv2.polylines(cover, [path.astype(np.int32)], False, level, thickness, cv2.LINE_AA, 4)
    share = blurred(cover / np.float32(255), 0.6)[..., None]
    colour = rng.uniform(10, 60) if is_dark else rng.uniform(150, 250)
    return levels + share * (np.float32(colour) - levels)


def _stained(levels: Array, rng: Rng) -> Array:
    """Flux is a thin film: what lies under it still shows, and its rim glints."""
    depth = noise(levels.shape, rng.uniform(20, 60), rng) + 0.25 * noise(levels.shape, 6, rng)
    depth -= np.float32(rng.uniform(1, 1.8))
    film = np.clip(depth * np.float32(rng.uniform(1, 6)), 0, 1)
    rim = np.clip(1 - 9 * np.abs(depth), 0, 1) * np.clip(noise(levels.shape, 5, rng), 0, 1)
    tint = np.float32(rng.uniform(0, 1)) * np.array([0.05, 0.12, 0.3], np.float32)
    haze = film * np.float32(rng.uniform(0, 30)) + rim * np.float32(rng.exponential(25))
    return levels * (1 - film[..., None] * tint) + haze[..., None]


def _nudged(levels: Array, rng: Rng) -> Array:
    """Drills wander, and so do small parts and pieces of legend."""
    flow = np.zeros((*levels.shape[:2], 2), np.float32)
    for _ in range(flow.size // 8000 + 1):
        centre, step = (
            rng.integers(Box.of(levels).size).tolist(),
            rng.uniform(-2.5, 2.5, 2).tolist(),
        )
        cv2.circle(flow, centre, int(rng.integers(7, 22)), step, -1)
    return _moved(levels, blurred(flow, 1.5))


def _bent(levels: Array, rng: Rng) -> Array:
    size_px, reach_px = rng.uniform(25, 90), np.float32(rng.uniform(0.3, 1.4))
    flow = cv2.merge([noise(levels.shape, size_px, rng) * reach_px for _ in "xy"])
    return _moved(levels, flow)


def _moved(levels: Array, flow: Array) -> Array:
    how = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return cv2.remap(levels, flow, None, how, borderMode=cv2.BORDER_REPLICATE)
