"""A table of defects' boxes."""

import re
from collections.abc import Collection
from pathlib import Path, PureWindowsPath

from aoi_core.errors import BadInput
from aoi_core.geometry import Box
from aoi_core.results import UNNAMED
from aoi_core.sheets import find_table, read_sheets

_FIELDS = {
    "file": "file filename image name",
    "x0": "x0 xmin left",
    "y0": "y0 ymin top",
    "x1": "x1 xmax right",
    "y1": "y1 ymax bottom",
    "class": "class label type defect",
}


def read_boxes(path: Path, names: Collection[str]) -> dict[str, list[tuple[str, Box]]]:
    """By the picture's name without its suffix. A row with no box stands for a good picture."""
    needed = {"file", *Box._fields}
    tables = (find_table(sheet, _FIELDS, needed=needed) for sheet in read_sheets(path))
    if not (table := next(filter(None, tables), None)):
        raise BadInput(f"{path}: no header with the columns file, x0, y0, x1, y1")
    boxes, spellings = dict[str, list[tuple[str, Box]]](), dict[str, str]()
    for row in table.rows:
        written, where = table.cell(row, "file"), f"{path}, line {row.line}"
        name = written if written in names else PureWindowsPath(written).stem
        if name not in names:
            raise BadInput(f"{where}: found/ has no picture '{written}'")
        edges = [table.cell(row, edge).replace(",", ".") for edge in Box._fields]
        if not any(edges):
            continue
        is_numeric = all(re.fullmatch(r"-?[0-9]{1,6}(\.[0-9]*)?", edge) for edge in edges)
        if not is_numeric or min((box := Box(*(round(float(e)) for e in edges))).size) < 2:
            raise BadInput(f"{where}: x0, y0, x1, y1 must be the edges of a box, in pixels")
        kind = table.cell(row, "class") or UNNAMED
        boxes.setdefault(name, []).append((spellings.setdefault(kind.lower(), kind), box))
    return boxes
