"""Streams a picture into a pyramidal TIFF, a block at a time, and reads from one."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Self

import cv2
import numpy as np
import tifffile
from isal import isal_zlib

from aoi_core.geometry import Array, Box, Transform, resizing
from aoi_core.revisions import new_file
from aoi_stitching.tile_store import TileStore

BLOCK_PX = 512
Piece = Callable[[Box], Array]


def write_pyramid(
    path: Path,
    piece: Piece,
    whole: Box,
    pool: Executor,
    *,
    mm_per_px: float | None = None,
    on_row: Callable[[int, int], object] = lambda *_: None,
) -> None:
    """Lossless and tiled, with halved levels as SubIFDs. The file appears whole or not at all."""
    levels = [whole]
    while max(levels[-1].size) > BLOCK_PX:
        levels.append(Box(0, 0, *((side + 1) // 2 for side in levels[-1].size)))
    pixel = piece(Box(0, 0, 1, 1))
    half_block = np.empty((BLOCK_PX // 2, BLOCK_PX // 2, *pixel.shape[2:]), pixel.dtype)
    with (
        new_file(path) as draft,
        tifffile.TiffWriter(draft, bigtiff=whole.area * pixel.nbytes > 2**31) as tiff,
        ExitStack() as stores,
    ):
        for depth, level in enumerate(levels):
            halves = stores.enter_context(closing(TileStore(path.parent, half_block)))
            tiff.write(
                _encoded_blocks(
                    piece, level, halves, pool, on_row if not depth else lambda *_: None
                ),
                shape=(level.height, level.width, *pixel.shape[2:]),
                dtype=pixel.dtype,
                photometric="rgb" if pixel.ndim == 3 else "minisblack",
                tile=(BLOCK_PX, BLOCK_PX),
                compression="zlib",
                predictor=True,
                resolution=(10 / mm_per_px / 2**depth,) * 2 if mm_per_px else None,
                resolutionunit="CENTIMETER" if mm_per_px else None,
                subifds=None if depth else len(levels) - 1,
                subfiletype=1 if depth else 0,
                metadata=None,
            )
            piece = partial(_from_halves, halves, -(-level.width // BLOCK_PX))


def _encoded_blocks(
    piece: Piece,
    level: Box,
    halves: TileStore,
    pool: Executor,
    on_row: Callable[[int, int], object],
) -> Iterator[bytes]:
    columns, rows = (-(-side // BLOCK_PX) for side in level.size)

    def encode(index: int) -> bytes:
        row, column = divmod(index, columns)
        box = (
            Box(0, 0, BLOCK_PX, BLOCK_PX)
            .moved(column * BLOCK_PX, row * BLOCK_PX)
            .intersection(level)
        )
        rest = 0, BLOCK_PX - box.height, 0, BLOCK_PX - box.width
        block = cv2.copyMakeBorder(piece(box), *rest, cv2.BORDER_REPLICATE)
        halves.put(index, cv2.resize(block, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        # TIFF's predictor: each pixel is stored as its difference from the one before.
        block[:, 1:] = block[:, 1:] - block[:, :-1]
        return isal_zlib.compress(block.data, 1)

    for row in range(rows):
        yield from pool.map(encode, range(row * columns, (row + 1) * columns))
        on_row(row + 1, rows)


def _from_halves(halves: TileStore, columns: int, box: Box) -> Array:
    side = BLOCK_PX // 2
    rows = [
        [
            halves.get(row * columns + column, halves.box)
            for column in range(box.x0 // side, -(-box.x1 // side))
        ]
        for row in range(box.y0 // side, -(-box.y1 // side))
    ]
    return np.vstack([np.hstack(row) for row in rows])[: box.height, : box.width]


def read_level(path: Path, *, at_least_px: int) -> tuple[Array, Transform]:
    """The smallest level that is this long, and the transform from the full picture to it."""
    with tifffile.TiffFile(path) as tiff:
        levels = [tiff.pages.first, *(tiff.pages.first.pages or ())]
        depth = max(n for n, level in enumerate(levels) if not n or max(level.shape) >= at_least_px)
        return levels[depth].asarray(), resizing(0.5**depth, 0.5**depth)


class Pyramid:
    """Reads any box of a tiled TIFF, and decodes only the tiles that it touches."""

    def __init__(self, path: Path) -> None:
        self._tiff = tifffile.TiffFile(path)
        first = self._tiff.pages.first
        self._pages = [first, *(page.aspage() for page in first.pages or ())]
        self.levels = [Box(0, 0, page.imagewidth, page.imagelength) for page in self._pages]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._tiff.close()

    def read(self, box: Box, level: int = 0) -> Array:
        page, file = self._pages[level], self._tiff.filehandle
        side, pixels = page.tilewidth, np.empty((box.height, box.width, 3), np.uint8)
        for row in range(box.y0 // side, -(-box.y1 // side)):
            for column in range(box.x0 // side, -(-box.x1 // side)):
                index = row * -(-page.imagewidth // side) + column
                # Several threads may read at once.
                stored = os.pread(
                    file.fileno(), page.databytecounts[index], page.dataoffsets[index]
                )
                tile = Box(0, 0, side, side).moved(column * side, row * side)
                decoded = np.asarray(page.decode(stored, index)[0])[0]
                pixels[tile.slices_in(box)] = decoded[box.slices_in(tile)]
        return pixels
