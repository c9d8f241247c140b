"""How often the board is found: on a real conveyor, and with real boards put into made scenes."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from aoi_core.geometry import Box, apply
from aoi_core.images import read_image, shrunk, write_image
from tests.support import clutter
from tests.support.finding import CUT_OFF, SCENES, TOUCHING, found, scenes, taught
from tests.support.real_data import DATA

DEVELOPMENT_FRAMES = 35
CUT_PX = 6
BOARDS = {
    "boards_with_cad/ulx3s_v1.7/ulx3st-v17.jpg": (0.07, 0.08, 0.93, 0.9),
    "boards_with_cad/agonlight/IMG_2621.jpeg": (0.16, 0.3, 0.88, 0.8),
    "boards_with_cad/fomu_pvt/fomu_pvt_front.jpg": (0.1, 0.25, 0.9, 0.85),
    "pku_pcb/01_template.jpg": (0.0, 0.0, 1.0, 1.0),
}
"""The part of each photo that is cut out as a board."""


def conveyor(pictures: int) -> str:
    """Six recipes from the development frames, each scored on all the others."""
    frames, counts = sorted((DATA / "pico_on_belt").iterdir()), Counter[str]()
    whole = [path for path in frames[:DEVELOPMENT_FRAMES] if path.stem not in CUT_OFF | TOUCHING]
    for start in range(0, 24, 4):
        recipe, registrar = taught(whole[start : start + pictures])
        for path in frames[DEVELOPMENT_FRAMES:]:
            kind = "cut" if path.stem in CUT_OFF else "edge" if path.stem in TOUCHING else "whole"
            sight = found(image := read_image(path), recipe, registrar)
            counts[kind] += 1
            # Turned by 180°, the board correlates at about 0.3.
            counts[f"{kind} found"] += bool(sight and (kind != "whole" or sight[1] > 0.65))
            if sight and kind == "whole":
                right = Box.around(apply(sight[0], recipe.outline)).x1
                counts["cropped"] += 1
                counts["cropped found"] += bool(
                    found(image[:, : right - CUT_PX], recipe, registrar)
                )
    cells = (f"{counts[f'{k} found']} of {counts[k]}" for k in ("whole", "edge", "cut", "cropped"))
    return f"| {pictures} | {' | '.join(cells)} |"


def made(kind: str, pictures: int, folder: Path) -> str:
    covers, hits = [], []
    for seed, (name, shares) in enumerate(BOARDS.items(), start=50):
        photo = read_image(DATA / name)
        crop = Box(*np.multiply(shares, Box.of(photo).size * 2).astype(int))
        board = shrunk(photo[crop.slices], 480)[0]
        shots, corners = list(scenes(board, kind, seed)), Box.of(board).corners
        paths = [folder / f"{number}.png" for number in range(pictures)]
        for path, (image, _) in zip(paths, shots, strict=False):
            write_image(path, image)
        recipe, registrar = taught(paths)
        covers.append(clutter.cover(recipe.outline, board, first := shots[0][1]))
        for image, pose in shots[5:]:
            sight = found(image, recipe, registrar)
            misses = apply(sight[0] @ first, corners) - apply(pose, corners) if sight else np.inf
            hits.append(np.abs(misses).max() < 5)
    held, pure = np.transpose(covers)
    shares = f"{held.min():.1%} | {np.median(pure):.0%}"
    return f"| {kind} | {pictures} | {sum(hits)} of {len(hits)} | {shares} |"


def main() -> None:
    print("| Taught from | Whole, found | At the edge | Cut off, accepted | Cropped, accepted |")
    print("|---|---|---|---|---|")
    print(conveyor(1), conveyor(5), sep="\n")
    print("\n| Scene | Taught from | Found | Board in outline, least | Outline on board, median |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for kind in SCENES:
            for pictures in (1, 5):
                print(made(kind, pictures, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
