"""Finds cross-hairs: nine points from the network, two lines through them, then an exact fit."""

import math
from collections.abc import Iterator
from typing import Protocol

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_core.images import blurred, shrunk
from aoi_stitching.marks.cross_fit import fit_cross
from aoi_stitching.marks.mark import Mark

MAX_FITS = 5
_NETWORK_PX = 243
_SMALLEST_ARM_PX = 14
"""In the network's input."""


class NinePointModel(Protocol):
    def nine_points(self, levels: Array) -> list[tuple[float, Array]]: ...


def find_crosses(image: Array, model: NinePointModel, *, arm_px: float = 0) -> Iterator[Mark]:
    """Crosses, from large to small. A known `arm_px` saves searching."""
    sides = [max(image.shape[:2])]
    while sides[-1] > _NETWORK_PX:
        sides.append(max(sides[-1] // 2, _NETWORK_PX - 20))
    if arm_px:
        sides = [min(sides[0], round(_NETWORK_PX * arm_px / (1.6 * _SMALLEST_ARM_PX)))]
    found: list[Mark] = []
    for levels in _telling_greys(image):
        for side in sides:
            guesses = sorted(_guesses(levels, side, model), key=lambda guess: -guess[0])
            new: list[Mark] = []
            for probability, points in guesses[:MAX_FITS]:
                centre, angle, reach = two_lines(points)
                is_new = all(math.dist(centre, mark.centre) >= reach / 2 for mark in found + new)
                is_rival = not new or probability > guesses[0][0] / 4
                if is_new and is_rival and (mark := fit_cross(levels, centre, angle, reach)):
                    new.append(mark)
            # A reticle's circle makes small crosses with its arms.
            yield from sorted(new, key=lambda mark: -mark.radius_px)
            found += new
        if found:
            return


def _telling_greys(image: Array) -> Iterator[Array]:
    """The two mixes of colours with most contrast; a faint blue cross all but vanishes in grey."""
    if image.ndim == 2:
        yield image.astype(np.float32)
        return
    small = shrunk(image, 512)[0].astype(np.float32)
    detail = (blurred(small, 1.5) - cv2.blur(small, (41, 41))).reshape(-1, 3)
    strengths, mixes = np.linalg.eigh(detail.T @ detail)
    for n in (2, 1) if strengths[1] > 1.5 * strengths[0] + 1e-4 * strengths[2] else (2,):
        mix = mixes[:, n] * (1 if mixes[:, n].sum() > 0 else -1)
        yield cv2.transform(image.astype(np.float32), mix[None])


def two_lines(points: Array) -> tuple[Array, float, float]:
    """Where the lines through opposite arms meet, their direction, and the arms' least length."""
    arms = points[1:].reshape(4, 2, 2)
    lines = [np.vstack([points[:1], arms[n], arms[n + 2]]) for n in (0, 1)]
    normals = np.array([np.linalg.svd(line - line.mean(axis=0))[2][1] for line in lines])
    offsets = [normal @ line.mean(axis=0) for normal, line in zip(normals, lines, strict=True)]
    are_apart = abs(np.linalg.det(normals)) > 0.5
    centre = np.linalg.solve(normals, offsets) if are_apart else points[0]
    angle = np.angle(((normals @ (1, 1j)) ** 4).sum()) / 4
    return centre, float(angle), float(np.linalg.norm(arms[:, 1] - centre, axis=1).mean() / 0.9)


def _guesses(levels: Array, side: int, model: NinePointModel) -> Iterator[tuple[float, Array]]:
    """The network's answers on overlapping squares; each answers for its own middle."""
    whole = Box.of(levels)
    margin = 0 if side >= max(whole.size) else side // 7
    for core in whole.tiles(side - 2 * margin):
        piece = core.grown(margin).intersection(whole)
        for probability, points in model.nine_points(levels[piece.slices]):
            if Box.around(points[:1] + piece[:2]).overlaps(core):
                yield probability, points + piece[:2]
