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
