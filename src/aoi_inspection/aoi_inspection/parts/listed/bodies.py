"""Finds a part's body within the box that a person has drawn round it."""

import numpy as np

from aoi_core.geometry import Array, Box
from aoi_inspection.parts.colours import is_like, palette_of
from aoi_inspection.parts.listed.fields import shares_of

_PART_FROM, _SURELY_PART, _OUTSIDE_COST = 0.4, 0.7, 0.3
_LEAST_SIDE, _ROUND_CORNERS = 0.3, 24


def find_body(colours: Array, box: Box, neighbours: Array, mask_colour: Array) -> Array:
    """The rectangle or ellipse in `box` that holds most of the part, as a polygon.

    `neighbours` marks the other parts' boxes, which say little of how the board looks.
    """
    box = box.intersection(Box.of(colours))
    likelihood = _part_likelihood(colours, box, neighbours)
    likelihood[is_like(colours, mask_colour, in_any_light=True) & (likelihood < _SURELY_PART)] = 0
    gain = np.full(likelihood.shape, -_OUTSIDE_COST)
    gain[box.slices] = likelihood[box.slices] - _PART_FROM
    sums = np.pad(gain.cumsum(axis=1), ((0, 0), (1, 0)))
    fits = [(*_best_shape(sums, box, is_round), is_round) for is_round in (False, True)]
    best, shape, is_round = max(fits, key=lambda fit: fit[0])
    # Nothing tells a part of the board's own colour from the board, so the box is believed.
    if best < 0.03 * box.area:
        shape, is_round = box.grown(-(min(box.size) // 12)), False
    if not is_round:
        return shape.corners
    turns = np.linspace(0, 2 * np.pi, _ROUND_CORNERS, endpoint=False)
    radii = np.subtract(shape.size, 1) / 2
    return np.column_stack([np.cos(turns), np.sin(turns)]) * radii + shape.centre


def _part_likelihood(colours: Array, box: Box, neighbours: Array) -> Array:
    """By how much commoner a pixel's colour is in the middle of the box than outside it."""
    y, x = np.ogrid[: colours.shape[0], : colours.shape[1]]
    outwards = 2 * np.maximum(
        abs(x - box.centre[0]) / box.width, abs(y - box.centre[1]) / box.height
    )
    inside = np.clip(1.15 - outwards, 0, 0.6) * (outwards < 1)
    outside = (outwards >= 1) * (1 - 0.8 * neighbours)
    samples = [each.reshape(-1, 3) for each in (colours[box.slices], colours[::3, ::3])]
    shares = shares_of(colours, palette_of(np.vstack(samples)))
    within, without = (np.tensordot(each, shares, 2) / each.sum() for each in (inside, outside))
    return np.asarray(shares @ (within / (within + without + 1e-6)))


def _best_shape(sums: Array, box: Box, is_round: bool) -> tuple[float, Box]:
    """Moves one edge at a time. `sums` are the gain's running sums along its rows."""

    def gain(shape: Box) -> float:
        if shape.intersection(box) != shape or min(np.divide(shape.size, box.size)) < _LEAST_SIDE:
            return -np.inf
        rows = np.arange(shape.y0, shape.y1)
        across = np.sqrt(1 - np.square(2 * (rows - shape.centre[1]) / shape.height) * is_round)
        inset = (shape.width * (1 - across) / 2).round().astype(int)
        return float((sums[rows, shape.x1 - inset] - sums[rows, shape.x0 + inset]).sum())

    steps = [step * edge for edge in np.eye(4, dtype=int) for step in (-3, -1, 1, 3)]
    best, shape = gain(box), box
    while True:
        most, moved = max(
            (gain(each), each) for each in (Box(*(shape + s).tolist()) for s in steps)
        )
        if most <= best:
            return best, shape
        best, shape = most, moved
