"""A self-contained HTML report of stored results."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from aoi_cell.records import Record
from aoi_core.geometry import Box, resizing
from aoi_core.images import encode_image, resampled
from aoi_core.pages import page_template
from aoi_stitching.pyramid import read_level

PICTURE_PX = 1400


def write_report(path: Path, records: Sequence[Record], board: Box) -> None:
    """`board` is the extent of the recipe's golden image."""
    page = page_template("aoi_cell", "report.html").stream(
        boards=((record, _picture(record, board)) for record in records),
        counts=Counter(record.result.verdict for record in records),
        extent=board,
    )
    page.dump(str(path), encoding="utf-8")


def _picture(record: Record, board: Box) -> bytes | None:
    """The stitched board, turned to lie as the golden image does."""
    provenance = record.provenance
    if not provenance.picture or not Path(provenance.picture).exists():
        return None
    level, level_from_picture = read_level(Path(provenance.picture), at_least_px=PICTURE_PX)
    shrink = max(1.0, max(board.size) / PICTURE_PX)
    level_from_board = level_from_picture @ np.array(provenance.picture_from_board)
    page = Box(0, 0, round(board.width / shrink), round(board.height / shrink))
    return encode_image(resampled(level, level_from_board @ resizing(shrink, shrink), page), ".jpg")
