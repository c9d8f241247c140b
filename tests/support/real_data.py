"""The public photos that tests and benchmarks use. None of them is in this repository."""

import csv
import json
import os
from collections import defaultdict
from pathlib import Path

from aoi_core.geometry import Box
from aoi_core.images import image_size

DATA = Path(os.environ.get("AOI_DATA", Path(__file__).parents[3] / "shared" / "data"))

PKU_TEMPLATE = "pku_pcb/01_template.jpg"
PKU_UNLABELLED = Box(1650, 0, 1710, 20), Box(1072, 817, 1090, 833)
"""Board 01's images differ from the template here, by 96 and by 20 levels, but have no box."""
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


def repeat_photos():
    """Nine bench photos of one board, each with the data set's boxes round its parts."""
    photos = {}
    for path in sorted((DATA / "smt_board_repeats" / "images").iterdir()):
        width, height = image_size(path)
        lines = (path.parents[1] / "labels" / f"{path.stem}.txt").read_text().splitlines()
        photos[path] = [
            Box.around([((x + s * w) * width, (y + s * h) * height) for s in (-0.5, 0.5)])
            for _, x, y, w, h in (map(float, line.split()) for line in lines)
        ]
    return photos


def same_site_pairs():
    """Crops of one site on two boards, and the data set's boxes round the second one's chips."""
    folder, chips = DATA / "aoi_ringlight_components", defaultdict(list)
    for split in ("train", "val", "test"):
        coco = json.loads((folder / "annotations" / f"{split}.json").read_text())
        names = {each["id"]: f"{split}/{Path(each['file_name']).name}" for each in coco["images"]}
        for each in coco["annotations"]:
            x, y, width, height = each["bbox"]
            chips[names[each["image_id"]]].append(Box.around([(x, y), (x + width, y + height)]))
    pairs = json.loads((folder / "same_site_pairs.json").read_text())
    return [(folder / golden, folder / found, chips[found]) for golden, found, _ in pairs]
