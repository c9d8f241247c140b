"""The public photos that tests and benchmarks use. None of them is in this repository."""

import csv
import os
from collections import defaultdict
from pathlib import Path

from aoi_core.geometry import Box

DATA = Path(os.environ.get("AOI_DATA", Path(__file__).parents[3] / "shared" / "data"))

PKU_TEMPLATE = "pku_pcb/01_template.jpg"
PKU_UNLABELLED = Box(1650, 0, 1710, 20)
"""Two of board 01's images differ from the template here by 96 levels, but have no box for it."""
ASSEMBLED_PHOTOS = {
    "ulx3s_top": "boards_with_cad/ulx3s_v1.7/ulx3st-v17.jpg",
    "ulx3s_bottom": "boards_with_cad/ulx3s_v1.7/ulx3sb-v17.jpg",
    "agonlight": "boards_with_cad/agonlight/IMG_2621.jpeg",
}


def pku_defects(board="01"):
    """The data set's own boxes, by image."""
    boxes = defaultdict(list)
    with (DATA / "pku_pcb" / "boxes.csv").open() as file:
        for row in csv.DictReader(file):
            if row["file"].startswith(board):
                edges = (int(row[edge]) for edge in ("xmin", "ymin", "xmax", "ymax"))
                boxes[DATA / "pku_pcb" / row["file"]].append(Box(*edges))
    return dict(boxes)
