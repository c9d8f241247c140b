"""Keeps a scan's tiles on disk, so that memory does not grow with the board."""

import mmap
import os
import tempfile
from pathlib import Path

import numpy as np

from aoi_core.geometry import Array, Box


class TileStore:
    """Equal tiles by index, in a file that vanishes when closed. Threads may share it."""

    def __init__(self, folder: Path, like: Array) -> None:
        self.box, self.shape, self.dtype = Box.of(like), like.shape, like.dtype
        self._bytes = like.size * like.itemsize
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115

    def put(self, index: int, image: Array) -> None:
        rest, end = np.ascontiguousarray(image).data.cast("B"), (index + 1) * self._bytes
        while rest:
            rest = rest[os.pwrite(self._file.fileno(), rest, end - len(rest)) :]

    def get(self, index: int, box: Box) -> Array:
        """A read-only view. Its pages count as this process's memory only while it is held."""
        start = index * self._bytes
        page = start - start % mmap.ALLOCATIONGRANULARITY
        size = start - page + self._bytes
        mapped = mmap.mmap(self._file.fileno(), size, prot=mmap.PROT_READ, offset=page)
        return np.ndarray(self.shape, self.dtype, mapped, start - page)[box.slices]

    def close(self) -> None:
        self._file.close()
