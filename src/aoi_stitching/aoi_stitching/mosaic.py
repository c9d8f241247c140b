"""Blends placed tiles into any piece of the mosaic."""

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_stitching.tile_store import TileStore


class Mosaic:
    """A tile's weight grows with the cube of the distance from its edges.

    So seams are soft, yet each place comes mostly from the tile that saw it nearest its middle.
    """

    def __init__(self, tiles: TileStore, positions_px: Array, gains: Array, shading: Array) -> None:
        self._tiles, self._gains = tiles, gains
        self._corners = np.round(positions_px).astype(int)
        self._fractions = positions_px - self._corners
        self.box = Box(0, 0, *(self._corners.max(axis=0) + tiles.box.size).tolist())
        self._shading = cv2.resize(shading, tiles.box.size, interpolation=cv2.INTER_CUBIC)
        self._shading = cv2.merge([self._shading] * gains.shape[1])
        across, down = (
            np.minimum(np.arange(side) + 1, np.arange(side, 0, -1)).astype(np.float32) ** 3
            for side in tiles.box.size
        )
        self._weight = np.outer(down, across)

    def piece(self, box: Box) -> Array:
        tiles = self._tiles
        result = np.zeros((box.height, box.width, *tiles.shape[2:]), tiles.dtype)
        total = np.zeros(result.shape[:2], np.float32)
        near = (self._corners < box[2:]) & (self._corners + tiles.box.size > box[:2])
        painted: list[Box] = []
        for index in np.flatnonzero(near.all(axis=1)).tolist():
            placed = tiles.box.moved(*self._corners[index].tolist())
            where, own = (placed.intersection(box).within(outer) for outer in (box, placed))
            pixels, weight = self._pixels(index, own), self._weight[own.slices]
            # Only where another tile has been is there anything to blend.
            for seam in _disjoint([other.intersection(where) for other in painted]):
                inner, outer = seam.within(where).slices, seam.slices
                pixels[inner] = _blend(result[outer], pixels[inner], total[outer], weight[inner])
            result[where.slices] = pixels
            total[where.slices] += weight
            painted.append(where)
        return result

    def _pixels(self, index: int, own: Box) -> Array:
        """Part of a tile, moved by its fraction of a pixel and evened out."""
        wider = own.grown(2).intersection(self._tiles.box)
        # Catmull-Rom interpolation, as two filters of five taps.
        far = np.abs(np.arange(-2, 3) + self._fractions[index, :, None])
        x, y = np.where(
            far < 1, (1.5 * far - 2.5) * far**2 + 1, -0.5 * (far - 1) * (far - 2) ** 2
        ) * (far < 2)
        source = self._tiles.get(index, wider)
        moved = cv2.sepFilter2D(source, -1, x, y, borderType=cv2.BORDER_REPLICATE)
        gain = cv2.transform(self._shading[own.slices], np.diag(self._gains[index]))
        depth = cv2.CV_8U if source.itemsize == 1 else cv2.CV_16U
        return cv2.multiply(moved[own.within(wider).slices], gain, dtype=depth)


def _disjoint(boxes: list[Box]) -> list[Box]:
    """Boxes that cover the same pixels, and none twice."""
    result: list[Box] = []
    for box in sorted(filter(lambda box: box.area, boxes), key=lambda box: -box.area):
        rests = [box]
        for taken in result:
            rests = [part for rest in rests for part in _without(rest, taken)]
        result += rests
    return result


def _without(box: Box, hole: Box) -> list[Box]:
    if not box.overlaps(hole):
        return [box]
    x0, y0, x1, y1 = box.intersection(hole)
    sides = (
        box._replace(y1=y0),
        box._replace(y0=y1),
        Box(box.x0, y0, x0, y1),
        Box(x1, y0, box.x1, y1),
    )
    return [side for side in sides if side.area]


def _blend(old: Array, new: Array, old_weight: Array, new_weight: Array) -> Array:
    if old.itemsize == 1:
        return cv2.blendLinear(old, new, old_weight, new_weight)
    return cv2.blendLinear(old.astype("f4"), new.astype("f4"), old_weight, new_weight).round()
