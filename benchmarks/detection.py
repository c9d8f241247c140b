"""Escapes and false calls through the whole graph, on public photos and on rendered boards."""

import argparse
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aoi_bringup.ros.running import running_cell
from aoi_bringup.virtual import virtual_cell_for
from aoi_core.geometry import Box
from aoi_core.images import read_image, write_image
from aoi_inspection.board.outline import find_outline
from aoi_recipe.inspection_mask import InspectionMask
from aoi_recipe.store import load_recipe
from aoi_sim.render.board import ASSEMBLY_DEFECTS, Renderer
from aoi_sim.render.layout import random_design
from tests.support.command import aoi, boxes_of
from tests.support.edits import missed, stray, with_defects
from tests.support.real_data import ASSEMBLED_PHOTOS, DATA, PKU_TEMPLATE, pku_defects

EDITS = 36
UNSEEN_DESIGN, TAUGHT_BOARDS, RENDERED_BOARDS = 404, 5, 30


@dataclass
class Tally:
    name: str
    boards: list[tuple[Sequence[Box], dict[str, Any]]] = field(default_factory=list)
    """Each board's true defects, and its result."""

    def row(self) -> str:
        good = [result for truth, result in self.boards if not truth]
        bad = [result for truth, result in self.boards if truth]
        defects = sum(len(truth) for truth, _ in self.boards)
        escapes = sum(len(missed(truth, boxes_of(result))) for truth, result in self.boards)
        cells = (
            self.name,
            f"{defects - escapes} of {defects}",
            f"{sum(r['verdict'] == 'fail' for r in bad)} of {len(bad)}",
            f"{sum(r['verdict'] == 'pass' for r in good)} of {len(good)}",
            sum(len(stray(truth, boxes_of(result))) for truth, result in self.boards),
            f"{max(result['score'] for result in good):.2f}",
        )
        return f"| {' | '.join(map(str, cells))} |"


def photo_tally(
    name: str, good: Path, defective: dict[Path, list[Box]], folder: Path, *, seeds: int
) -> Tally:
    """Taught from `good` alone. It is scanned on every seed, the others on the first."""
    assert aoi("teach", folder / name, good).status == 0
    tally = Tally(name)
    for seed in range(seeds):
        pictures = {good: []} | (defective if seed == 0 else {})
        run = aoi("simulate", folder / name, *pictures, "--seed", seed, "--json")
        tally.boards += zip(pictures.values(), run.results, strict=True)
    return tally


def edited(photo: Path, folder: Path) -> dict[Path, list[Box]]:
    image = read_image(photo)
    on_board = InspectionMask(find_outline(image)).on_board(Box.of(image))
    picture, boxes = with_defects(image, EDITS, seed=1, within=on_board)
    write_image(folder / f"{photo.stem}_edited.png", picture)
    return {folder / f"{photo.stem}_edited.png": boxes}


def rendered_tally(folder: Path, *, design: int = UNSEEN_DESIGN) -> Tally:
    """Every other board has one defect and no more, so no defect can hide behind another."""
    renderer = Renderer(random_design(design))
    good = [folder / f"good_{seed}.png" for seed in range(TAUGHT_BOARDS)]
    for seed, path in enumerate(good):
        write_image(path, renderer.assembled(seed).image)
    assert aoi("teach", folder / "recipe", *good, "--um-per-px", 25).status == 0
    tally, picture = Tally("rendered"), folder / "board.png"
    file = virtual_cell_for(load_recipe(folder / "recipe"), Path("recipe"))
    with running_cell(file, folder) as cell:
        for number in range(RENDERED_BOARDS):
            kinds = [] if number % 2 else [ASSEMBLY_DEFECTS[number // 2 % len(ASSEMBLY_DEFECTS)]]
            specimen = renderer.assembled(TAUGHT_BOARDS + number, kinds)
            cell.client.load_board(picture, heights=specimen.save(picture))
            result, _ = cell.client.inspect(f"board_{number}")
            tally.boards.append(([defect.box for defect in specimen.defects], result.as_json()))
    return tally


def tallies(folder: Path, seeds: int) -> Iterator[Tally]:
    yield rendered_tally(folder)
    yield photo_tally("pku_01", DATA / PKU_TEMPLATE, pku_defects(), folder, seeds=seeds)
    for name, photo in ASSEMBLED_PHOTOS.items():
        yield photo_tally(name, DATA / photo, edited(DATA / photo, folder), folder, seeds=seeds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="scans of each unedited photo")
    seeds = parser.parse_args().seeds
    print(
        "| Board | Defects found | Defective boards failed | Good boards passed "
        "| False calls | Highest good score |\n|---|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory(prefix="aoi-benchmark-") as folder:
        for tally in tallies(Path(folder), seeds):
            print(tally.row(), flush=True)
            for _, result in tally.boards:
                if result["reason"]:
                    print(f"{result['board']}: {result['reason']}", file=sys.stderr)


if __name__ == "__main__":
    main()
