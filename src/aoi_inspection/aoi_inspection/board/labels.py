"""Finds where a serial label lies on this board. No two are stuck on at quite the same place."""

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, Transform, apply, rotation, translation
from aoi_core.images import grey, resampled, shrunk
from aoi_recipe.barcodes import play_px

_TURNS_DEG = 0, -2, 2, -4, 4, -7, 7
_WORKING_PX = 96


def label_mask(
    image: Array, image_from_board: Transform, golden: Array, label: Box, region: Box
) -> Array:
    """The pixels of `region` that the label covers, in this picture or in the golden one.

    A window may show only a part of the code, so it is found by its extent and not by reading it.
    """
    around = label.grown(play_px(label))
    pictures = resampled(image, image_from_board, around), resampled(golden, np.eye(3), around)
    (seen, small_from_around), (wanted, _) = (_envelope(each, label) for each in pictures)
    small_from_board = small_from_around @ translation(-around.x0, -around.y0)
    back = small_from_board @ np.linalg.inv(image_from_board)
    picture = np.zeros(seen.shape[:2], np.float32)
    shown = cv2.fillConvexPoly(picture, apply(back, Box.of(image).corners).astype(np.int32), 1)
    inner = Box.around(apply(small_from_board, label.grown(play_px(label) // 3).corners))
    inner = inner.intersection(Box.of(seen))
    costs = {}
    for degrees in _TURNS_DEG:
        turned = resampled(wanted, rotation(-degrees, about=inner.centre), inner, cv2.INTER_LINEAR)
        cost = _mean_square(seen, shown, turned)
        y, x = np.indices(cost.shape) - np.array([inner.y0, inner.x0])[:, None, None]
        # Where the picture cannot tell, the label lies as it was taught.
        cost = cost * (1 + 0.005 * abs(degrees)) + 1e-3 * np.hypot(x, y)
        at = np.unravel_index(cost.argmin(), cost.shape)
        costs[degrees, x[at], y[at]] = cost[at]
    degrees, dx, dy = min(costs, key=costs.__getitem__)
    move = translation(dx, dy) @ rotation(degrees, about=inner.centre)
    board_from_label = np.linalg.inv(small_from_board) @ move @ small_from_board
    doubt_px = 0 if not (degrees or dx or dy) else 1 + round(1 / small_from_around[0, 0])
    corners = apply(board_from_label, label.grown(doubt_px).corners) - region[:2]
    mask = np.zeros(region.size[::-1], np.uint8)
    mask[label.slices_in(region)] = 1
    return cv2.fillConvexPoly(mask, corners.round().astype(np.int32), 1).view(bool)


def _envelope(picture: Array, label: Box) -> tuple[Array, Transform]:
    """The lightest and the darkest level nearby, which are the same for any code."""
    small, small_from_picture = shrunk(grey(picture), 2 * _WORKING_PX)
    side = 2 * round(min(label.size) * small_from_picture[0, 0] / 9) + 1
    kernel = np.ones((side, side), np.uint8)
    both = np.dstack(
        [cv2.morphologyEx(small, how, kernel) for how in (cv2.MORPH_CLOSE, cv2.MORPH_OPEN)]
    )
    return both / np.float32(max(np.percentile(both, 95), 1)), small_from_picture


def _mean_square(picture: Array, weight: Array, patch: Array) -> Array:
    """The weighted mean squared difference, at each place of the patch."""

    def summed(values: Array, kernel: Array) -> Array:
        return cv2.matchTemplate(values, kernel, cv2.TM_CCORR)

    ones = np.ones(patch.shape[:2], np.float32)
    total = summed(np.square(picture).sum(axis=2) * weight, ones)
    total += summed(weight, np.square(patch).sum(axis=2))
    total -= 2 * summed(picture * weight[..., None], patch)
    return (total + 1) / (summed(weight, ones) + 1)
