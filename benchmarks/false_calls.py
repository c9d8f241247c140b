"""False calls at equal recall, beside PatchCore and registered subtraction; and an ablation."""

import argparse
import math
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from aoi_core.errors import NotInspectable
from aoi_core.geometry import Array, Box, apply, resizing
from aoi_core.images import blurred, read_image, resampled, write_image
from aoi_core.results import Result
from aoi_inference.siamese.model import SiameseModel
from aoi_inspection.board.marks import locate_board
from aoi_inspection.board.photometry import fit_light, undo_light
from aoi_inspection.pictures import PictureInspector
from aoi_inspection.teaching.options import TeachOptions
from aoi_inspection.teaching.teach import teach
from aoi_recipe.cad.files import CadFiles, read_cad
from aoi_recipe.recipe import Recipe
from aoi_stitching.alignment import refine
from aoi_stitching.registration import Registrar
from benchmarks.cases import SETS, Case
from tests.support.edits import missed, stray
from tests.support.models import Constant

PICTURE_RECALL = 0.95
CELL, WITHOUT_NETWORK = "The cell", "without the network"
PEERS = ("PatchCore", "Subtraction")


@dataclass
class Tally:
    """Scores of one method on one set."""

    good_pictures: list[float] = field(default_factory=list)
    bad_pictures: list[float] = field(default_factory=list)
    defects: list[float] = field(default_factory=list)
    good_maps: list[Array] = field(default_factory=list)
    false_calls: int = 0


class Registered:
    """Gives the peers the cell's own registration, light matching and outline."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self._registrar = recipe, Registrar(recipe.golden, outline=recipe.outline)
        whole = recipe.board
        self.extent = whole if recipe.is_loose else Box.around(recipe.outline).intersection(whole)
        self.judged = recipe.scope().on_board(self.extent) | recipe.is_loose

    def __call__(self, image: Array, boxes: Sequence[Box] = ()) -> tuple[Array, list[Box]]:
        """The board's part of the picture, and the boxes in golden pixels."""
        recipe, extent = self._recipe, self.extent
        as_it_lies = resizing(*np.divide(Box.of(image).size, recipe.board.size))
        try:
            rough = None if recipe.is_loose else locate_board(image, recipe, self._registrar)
        except NotInspectable:
            rough = None
        if rough is None:
            return resampled(image, as_it_lies, extent), list(boxes)
        alignment = refine(image, rough, recipe.golden, extent, search_px=16)
        found, golden = alignment.resampled(image, extent), recipe.golden[extent.slices]
        moved = [Box.around(apply(np.linalg.inv(rough), box.corners)) for box in boxes]
        return undo_light(found, golden, *fit_light(found, golden, self.judged)), moved


def result_of(inspector: PictureInspector, picture: Array) -> Result:
    try:
        return inspector.inspect("board", picture)
    except NotInspectable as error:
        return Result.error("board", str(error))


def run_cell(
    case: Case, recipe: Recipe, model, truths: Sequence[Sequence[Box]], tally: Tally
) -> None:
    inspector = PictureInspector(recipe, model)
    for test, truth in zip(case.tests, truths, strict=True):
        result = result_of(inspector, test.picture)
        calls = [defect.box for defect in result.defects]
        (tally.good_pictures if test.is_good else tally.bad_pictures).append(result.score)
        tally.defects += [float(not missed([box], calls)) for box in truth]
        if test.is_good:
            tally.false_calls += len(stray([], calls)) + (result.verdict == "error")


def add_maps(case: Case, truths, maps, scores, registered: Registered, tally: Tally) -> None:
    extent = registered.extent
    for test, truth, small, score in zip(case.tests, truths, maps, scores, strict=True):
        full = cv2.resize(small, extent.size) * registered.judged
        (tally.good_pictures if test.is_good else tally.bad_pictures).append(score or full.max())
        tally.defects += [full[b.slices_in(extent)].max() for b in truth]
        if test.is_good and any(truths):
            tally.good_maps.append(full)


def run_case(case: Case, folder: Path, tallies: dict[str, Tally]):
    """Runs all but PatchCore, lays out its pictures, and returns what scores its answer."""
    cad = read_cad(CadFiles([case.placement])) if case.placement else None
    lesson = TeachOptions(cad=cad, whole_picture=len(case.good) == 1)
    recipe = teach(case.good, lesson)
    registered = Registered(recipe)
    pictures, truths = zip(*(registered(t.picture, t.defects) for t in case.tests), strict=True)
    good = [registered(read_image(path))[0] for path in case.good]
    run_cell(case, recipe, SiameseModel(), truths, tallies[CELL])
    # The other checks keep their taught limits, which do not depend on the network.
    run_cell(
        case, replace(recipe, model_revision=""), Constant(-20), truths, tallies[WITHOUT_NETWORK]
    )
    mean = np.mean(good, axis=0, dtype=np.float32)
    differences = [blurred(np.abs(p - mean).max(axis=2), 3) for p in pictures]
    add_maps(case, truths, differences, [0] * len(pictures), registered, tallies["Subtraction"])
    scale = math.sqrt(case.peer_pixels / registered.extent.area)
    size = [16 * round(side * scale / 16) for side in registered.extent.size]
    for name, images in (("good", good), ("test", pictures)):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number, image in enumerate(images):
            write_image(
                folder / name / f"{number:03d}.png",
                cv2.resize(image, size, interpolation=cv2.INTER_AREA),
            )
    case = replace(case, tests=[replace(test, picture=None) for test in case.tests])

    def score_patchcore() -> None:
        answer = np.load(folder / "patchcore.npz")
        add_maps(case, truths, answer["maps"], answer["scores"], registered, tallies["PatchCore"])

    return score_patchcore


def calls_in(maps: Sequence[Array], threshold: float) -> int:
    """Pieces within 12 px of each other are one call, as they are for the cell."""
    reaches = (cv2.dilate(np.uint8(each >= threshold), np.ones((13, 13))) for each in maps)
    return sum(cv2.connectedComponents(reach)[0] - 1 for reach in reaches)


def rows(name: str, tallies: dict[str, Tally]) -> list[str]:
    cell, lines = tallies[CELL], []
    for method, tally in tallies.items():
        good, bad = np.array(tally.good_pictures), np.array(tally.bad_pictures)
        if not len(good):
            continue
        if tally.defects:
            found, calls = int(sum(tally.defects)), tally.false_calls
            if method in PEERS:
                found = int(sum(cell.defects))
                calls = calls_in(tally.good_maps, sorted(tally.defects)[-found])
            equal = f"{found} of {len(tally.defects)} defects | {calls} on {len(good)} boards"
        else:
            found = math.ceil(PICTURE_RECALL * len(bad))
            calls = (good >= np.sort(bad)[-found]).sum()
            equal = f"{found} of {len(bad)} pictures | {calls} of {len(good)}"
        own = (
            ""
            if method in PEERS
            else f"{(bad >= 0.5).sum()} of {len(bad)}, {(good >= 0.5).sum()} of {len(good)}"
        )
        area = (bad[:, None] > good).mean() + (bad[:, None] == good).mean() / 2
        lines.append(f"| {'' if lines else name} | {method} | {equal} | {area:.3f} | {own} |")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", type=Path, nargs="?", help="one with anomalib, for PatchCore")
    parser.add_argument("--only", choices=SETS, action="append")
    arguments = parser.parse_args()
    print(
        "| Set | Method | Found | False calls | AUROC | Bad and good failed at its own threshold |"
    )
    print("|---" * 6 + "|")
    for name in arguments.only or SETS:
        tallies = {method: Tally() for method in (CELL, WITHOUT_NETWORK, *PEERS)}
        with tempfile.TemporaryDirectory(prefix="aoi-benchmark-") as scratch:
            folder = Path(scratch)
            scorers = [
                run_case(c, folder / str(n), tallies) for n, c in enumerate(SETS[name](folder))
            ]
            peer = [arguments.python, Path(__file__).with_name("peers") / "patchcore.py"]
            folders = [folder / str(number) for number in range(len(scorers))]
            if arguments.python:
                subprocess.run([*peer, *folders], check=True, capture_output=True)
                for score in scorers:
                    score()
        print("\n".join(rows(name, tallies)), flush=True)


if __name__ == "__main__":
    main()
