"""Serves boards and golden images a tile at a time, however large they are."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from aoi_cell.records.pictures import OVERVIEW_PX, board_of, has_picture, overview_of, picture_file
from aoi_cell.records.store import Provenance
from aoi_core.desk.records import GetTile, Picture, Tile
from aoi_core.errors import BadInput
from aoi_core.geometry import Box
from aoi_core.images import encode_image, shrunk
from aoi_core.revisions import digest
from aoi_stitching.pyramid import BLOCK_PX, Pyramid, read_level, write_pyramid

QUALITY, SOURCES_KEPT, GOLDENS_KEPT = 90, 1000, 4


class Tiles:
    """A station can name only the files that it was offered."""

    def __init__(self, scratch: Path) -> None:
        self._scratch, self._offered = scratch, dict[str, Path]()
        self._lock, self._building = threading.Lock(), threading.Lock()

    def of_board(self, provenance: Provenance) -> Picture | None:
        overview, board = overview_of(provenance), board_of(provenance)
        if not (overview and board):
            return None
        picture = Picture(size=board.size, overview=overview)
        if not has_picture(provenance):
            return picture
        return self._offer(picture, picture_file(provenance), provenance.picture_from_board)

    def of_golden(self, golden: Path) -> Picture:
        """A recipe has no halved levels, so they are made when first needed."""
        path = self._scratch / f"{digest([golden])}.tif"
        with self._building, Pyramid(golden) as source, ThreadPoolExecutor(1) as pool:
            if not path.exists():
                self._scratch.mkdir(parents=True, exist_ok=True)
                write_pyramid(path, source.read, source.levels[0], pool)
            os.utime(path)
            for old in sorted(self._scratch.glob("*.tif"), key=os.path.getmtime)[:-GOLDENS_KEPT]:
                old.unlink()
        small = shrunk(read_level(path, at_least_px=OVERVIEW_PX)[0], OVERVIEW_PX)[0]
        picture = Picture(size=source.levels[0].size, overview=encode_image(small, ".jpg"))
        return self._offer(picture, path, np.eye(3).tolist())

    def tile(self, request: GetTile) -> Tile:
        if not (path := self._offered.get(request.source)) or not path.exists():
            raise BadInput("this picture is no longer kept")
        with Pyramid(path) as picture:
            level = min(request.level, len(picture.levels) - 1)
            box = Box(0, 0, BLOCK_PX, BLOCK_PX).moved(
                request.column * BLOCK_PX, request.row * BLOCK_PX
            )
            if not (box := box.intersection(picture.levels[level])).area:
                raise BadInput("the picture has no such tile")
            return Tile(jpeg=encode_image(picture.read(box, level), ".jpg", quality=QUALITY))

    def _offer(self, picture: Picture, path: Path, transform: object) -> Picture:
        with self._lock:
            self._offered.pop(path.stem, None)
            self._offered[path.stem] = path
            if len(self._offered) > SOURCES_KEPT:
                del self._offered[next(iter(self._offered))]
        with Pyramid(path) as file:
            more = {"source": path.stem, "levels": file.levels, "tile_px": BLOCK_PX}
        return picture.model_copy(update=more | {"picture_from_board": transform})
