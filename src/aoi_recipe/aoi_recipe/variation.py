"""Learns how aligned good boards vary, without learning a defect that one of them has."""

from collections import defaultdict
from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_recipe import screen

SURE_MARGIN = 2.0
ODD_MARGIN = 1.5


@dataclass(frozen=True)
class Variation:
    golden: Array
    spread: Array
    sure_deviation: float
    """Well beyond what a typical board reaches when it is left out of the mean and the spread."""
    odd_places: dict[int, list[tuple[int, int]]]
    """By board, where it would fail a recipe made of the others."""


def learn_variation(boards: Array) -> Variation:
    count, board = len(boards), Box.of(boards[0])
    golden, spread = np.array(boards[0]), np.zeros(boards.shape[1:], np.uint8)
    worst, odd_places = np.zeros(count), defaultdict[int, list[tuple[int, int]]](list)
    for core in board.tiles(512) if count > 1 else []:
        region = core.grown(8).intersection(board)
        inner, crops = core.within(region).slices, np.array(boards[:, *region.slices])
        deviations, variance = _left_out(crops)
        # Last first: of two boards that disagree, the first is believed.
        for index in reversed(range(count)):
            if (odd := _odd_pixels(deviations[index], crops[index])).any():
                y, x = np.argwhere(odd).mean(axis=0).round().astype(int).tolist()
                odd_places[index].append((x + region.x0, y + region.y0))
                crops[index, odd] = np.median(np.delete(crops[:, odd], index, axis=0), axis=0)
                deviations, variance = _left_out(crops)
        golden[core.slices] = crops.mean(axis=0, dtype=np.float32)[inner].round()
        spread[core.slices] = screen.spread_from(variance)[inner].round()
        worst = np.maximum(worst, [deviation[inner].max() for deviation in deviations])
    # The lower median, so that one restless board does not blunt the screen.
    typical = np.sort(worst)[(count - 1) // 2]
    sure = np.clip(SURE_MARGIN * typical, screen.SURE_DEVIATION, screen.MAX_SURE_DEVIATION)
    return Variation(golden, spread, round(float(sure), 2), dict(odd_places))


def _left_out(crops: Array) -> tuple[list[Array], Array]:
    """Each crop's deviation from the others, and the variance of them all."""
    count, stack = len(crops), np.stack([screen.smoothed(crop) for crop in crops])
    mean = stack.mean(axis=0)
    squares = np.square(stack - mean).sum(axis=0)
    deviations = []
    for found in stack:
        others = (mean * count - found) / (count - 1)
        others_squares = squares - (found - mean) * (found - others)
        others_spread = screen.spread_from(others_squares / max(count - 2, 1))
        deviations.append(screen.deviation(found, others, others_spread))
    return deviations, squares / (count - 1)


def _odd_pixels(deviation: Array, crop: Array) -> Array:
    limit = ODD_MARGIN * screen.outright_deviation(deviation, crop, screen.SURE_DEVIATION)
    if deviation.max() < limit:
        return np.zeros(deviation.shape, bool)
    flagged = cv2.dilate(np.uint8(1) * (deviation >= screen.LOOK_DEVIATION), np.ones((5, 5)))
    _, pieces = cv2.connectedComponents(flagged)
    return np.isin(pieces, np.unique(pieces[deviation >= limit]))
