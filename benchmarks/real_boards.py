"""Default `aoi teach` and `aoi inspect` on real boards that the recipe has not met."""

import argparse
import csv
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, Transform, apply
from aoi_core.images import blurred, read_image, read_mask, write_image
from aoi_inspection.board.outline import find_outline
from aoi_stitching.registration import Registrar
from tests.support.command import aoi
from tests.support.real_data import DATA

VISA_EDITS = {
    "R5 missing": (Box(473, 387, 500, 410), (854, 331)),
    "C5 missing": (Box(804, 484, 831, 506), (854, 331)),
    "C6 missing": (Box(473, 572, 500, 594), (854, 331)),
    "a capacitor for R1": (Box(804, 530, 831, 553), (804, 484)),
    "a resistor for C2": (Box(473, 481, 500, 503), (473, 387)),
    "U2 bridged": (Box(630, 469, 645, 487), (617, 469)),
    "U1 bridged": (Box(1019, 593, 1034, 611), (1005, 593)),
    "U1 reversed": (Box(952, 505, 1125, 575), None),
    "a pin broken off": (Box(674, 177, 701, 305), (775, 177)),
}
"""In the first VisA picture: the place, and the corner of what is pasted there, or else turned."""
VISA_TAUGHT = {
    "visa_a": (0, 1, 2, 3, 4),
    "visa_b": (9, 10, 11, 12, 13),
    "visa_c": (4, 5, 6, 7, 8),
    "visa_d": (1, 4, 7, 10, 13),
}
Defects = Sequence[tuple[str, Box]]


@dataclass(frozen=True)
class Split:
    taught: Sequence[Path]
    tested: dict[Path, Defects]
    """Each picture's defects, in pixels of the first taught one."""
    options: Sequence[object] = ()


def pose_in(picture: Array, first: Array) -> Transform:
    return Registrar(first, outline=find_outline(first)).locate(picture)


def moved(box: Box, transform: Transform) -> Box:
    return box.moved(*(apply(transform, box.centre) - box.centre).round().astype(int).tolist())


def visa(taught: Sequence[int], folder: Path) -> Split:
    paths = sorted((DATA / "visa_pcb2" / "good").iterdir())
    first, names = read_image(paths[0]), list(VISA_EDITS)
    taught_from_first = pose_in(read_image(paths[taught[0]]), first)
    tested: dict[Path, Defects] = {path: () for n, path in enumerate(paths) if n not in taught}
    for number, path in enumerate(list(tested)):
        pose = pose_in(good := read_image(path), first)
        for name in (names[(3 * number + n) % len(names)] for n in range(3)):
            box, corner = VISA_EDITS[name]
            place, edited, share = moved(box, pose).slices, good.copy(), np.zeros(good.shape, "f4")
            source = box.within(box).moved(*corner) if corner else None
            edited[place] = good[moved(source, pose).slices] if source else good[place][::-1, ::-1]
            share[place] = 1
            edited = good + blurred(share, 0.8) * (edited - good.astype(np.float32))
            write_image(file := folder / f"{path.stem} {name}.png", edited.astype(np.uint8))
            tested[file] = [(name, moved(box, taught_from_first))]
    faulty = DATA / "visa_pcb2" / "defective.jpg"
    mask = read_mask(faulty.with_name("defective_mask.png"))
    back = taught_from_first @ np.linalg.inv(pose_in(read_image(faulty), first))
    blob = Box.around(cv2.findNonZero(mask.view(np.uint8)).reshape(-1, 2))
    tested[faulty] = [("the real defect", moved(blob, back))]
    return Split([paths[n] for n in taught], tested)


def power_board(folder: Path, *, listed: bool) -> Split:
    root, tested = DATA / "power_board", defaultdict[Path, list[tuple[str, Box]]](list)
    with (root / "parts.csv").open() as parts, (root / "defects.csv").open() as defects:
        boxes = {r["part"]: Box(*(int(r[e]) for e in Box._fields)) for r in csv.DictReader(parts)}
        for row in csv.DictReader(defects):
            tested[root / "faulty" / row["file"]].append((row["defect"], boxes[row["part"]]))
    good = dict.fromkeys(sorted(root.glob("good/*")), ())
    options = ("--parts", root / "parts.csv") * listed
    return Split(sorted(root.glob("teach/*")), good | tested, options)


def bare_board(folder: Path) -> Split:
    good, faulty = (DATA / "bare_board_pair" / f"{name}.jpg" for name in ("good", "defective"))
    back = np.linalg.inv(pose_in(read_image(faulty), read_image(good)))
    return Split([good], {faulty: [("open", moved(Box(395, 317, 440, 375), back))]})


SPLITS = {
    **{name: partial(visa, taught) for name, taught in VISA_TAUGHT.items()},
    "power_board_listed": partial(power_board, listed=True),
    "power_board": partial(power_board, listed=False),
    "bare_board": bare_board,
}


def finds(call: dict, defect: Box) -> bool:
    """A box over the whole board finds nothing."""
    box = Box(*call["box"])
    return box.overlaps(defect) and box.area < max(25 * defect.area, 100**2)


def row(name: str, split: Split, folder: Path) -> str:
    start = time.monotonic()
    if (run := aoi("teach", folder / "recipe", *split.taught, *split.options)).status:
        return f"| {name} | not taught: {run.stderr.splitlines()[-1]} |"
    taught_s, results = (
        time.monotonic() - start,
        aoi("inspect", folder / "recipe", *split.tested, "--json").results,
    )
    boards = list(zip(split.tested.values(), results, strict=True))
    good = [result["verdict"] != "pass" for truth, result in boards if not truth]
    faulty = [result["verdict"] == "pass" for truth, result in boards if truth]
    calls = [
        (kind, {call["class"] for call in result["defects"] if finds(call, box)})
        for truth, result in boards
        for kind, box in truth
    ]
    others = sum(
        not any(finds(call, box) for _, box in truth)
        for truth, result in boards
        for call in result["defects"]
    )
    missed = ", ".join(sorted({kind for kind, classes in calls if not classes}))
    shares = (f"{sum(each)} of {len(each)}" for each in (good, faulty, [bool(c) for _, c in calls]))
    named = sum(kind in classes for kind, classes in calls)
    return f"| {name} | {' | '.join(shares)} | {named} | {others} | {taught_s:.0f} | {missed} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("splits", nargs="*", metavar="|".join(SPLITS))
    print("| Split | Good failed | Faulty passed | Found | Named | Others | Teaching, s | Missed |")
    print("|---" * 8 + "|")
    for name in parser.parse_args().splits or SPLITS:
        with tempfile.TemporaryDirectory(prefix="aoi-benchmark-") as scratch:
            print(row(name, SPLITS[name](Path(scratch)), Path(scratch)), flush=True)


if __name__ == "__main__":
    main()
