"""Synthetic pictures whose geometry is known exactly."""

import cv2
import numpy as np


def speckle(width, height, seed=0):
    """A colour texture that repeats nowhere."""
    rng = np.random.default_rng(seed)
    field = cv2.GaussianBlur(rng.standard_normal((height, width, 3), np.float32), (0, 0), 2.5)
    return np.clip(128 + field / field.std() * 45, 0, 255).astype(np.uint8)


def ball_grid(width, height, pitch=12):
    y, x = np.indices((height, width))
    balls = np.hypot(x % pitch - pitch / 2, y % pitch - pitch / 2) < pitch / 3
    return np.dstack([np.where(balls, 220, 40).astype(np.uint8)] * 3)


def cut(scene, x, y, size):
    """The tile whose top-left pixel lies at a fractional place in the scene."""
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(scene, np.array([[1, 0, x], [0, 1, y]], float), size, flags=flags)


def painted(image, box, colour=(250, 250, 0)):
    image = image.copy()
    image[box.slices] = colour
    return image


def panel_of_four():
    """Sub-boards of 320x240 px between rails of 20, each with a white pad; the last is turned."""
    panel, one = speckle(700, 540, seed=5), speckle(320, 240, seed=6)
    one[20:50, 20:50] = 230
    for y, x in ((20, 20), (20, 360), (280, 20)):
        panel[y : y + 240, x : x + 320] = one
    panel[280:520, 360:680] = one[::-1, ::-1]
    return panel
