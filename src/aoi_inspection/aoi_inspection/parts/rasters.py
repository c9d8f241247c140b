"""Small operations on the pictures and masks of one part."""

import cv2
import numpy as np

from aoi_core.geometry import Array, Box


def pooled(picture: Array, factor: int) -> Array:
    size = picture.shape[1] // factor, picture.shape[0] // factor
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


def bounds(mask: Array) -> Box:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return Box(x, y, x + width, y + height)


def filled(box: Box, polygon: Array) -> Array:
    """A mask over `box`, of a convex polygon."""
    points = (16 * (polygon - np.array(box[:2]))).round().astype(np.int32)
    return cv2.fillConvexPoly(np.zeros(box.size[::-1], np.uint8), points, 1, shift=4).view(bool)
