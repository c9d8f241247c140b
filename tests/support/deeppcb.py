"""DeepPCB's official splits, laid out as folders of pairs."""

import csv
from pathlib import Path

from tests.support.real_data import DATA

CLASSES = ("open", "short", "mouse_bite", "spur", "stray_copper", "pin_hole")


def lay_out(split, folder, *, every=1):
    """`split` is `trainval` or `test`. The pictures are links."""
    root, rows = DATA / "deeppcb", [("file", "x0", "y0", "x1", "y1", "class")]
    for side in ("golden", "found"):
        (folder / side).mkdir(parents=True)
    for line in (root / f"{split}.txt").read_text().splitlines()[::every]:
        picture, labels = map(Path, line.split())
        for side, ending in (("golden", "_temp.png"), ("found", "_test.png")):
            source = root / picture.with_name(picture.stem + ending)
            (folder / side / f"{picture.stem}.png").symlink_to(source)
        for label in (root / labels).read_text().splitlines():
            *box, kind = label.split()
            rows.append((picture.stem, *box, CLASSES[int(kind) - 1]))
    with (folder / "boxes.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder
