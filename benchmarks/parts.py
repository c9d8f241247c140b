"""False calls per million parts, escapes, and the error of offsets, on rendered boards with CAD."""

import argparse
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from aoi_core.geometry import Box, angle_of, rotation
from aoi_core.images import blurred, write_image
from aoi_core.results import Result
from aoi_inference.siamese.model import SiameseModel
from aoi_inspection.pictures import PictureInspector
from aoi_inspection.teaching.options import TeachOptions
from aoi_inspection.teaching.teach import teach
from aoi_recipe.cad.files import CadFiles, read_cad
from aoi_sim.render.board import ASSEMBLY_DEFECTS, Renderer, Specimen
from aoi_sim.render.design import write_placement
from aoi_sim.render.parts import Process
from tests.support.bench import moved
from tests.support.designs import fine_design

UM_PER_PX, TAUGHT_BOARDS, SIZE_MM = 15, 5, (46, 36)
PROCESS = Process(play=0.2, either_way=0.2, dirt=1)
FIRST_DESIGN, DESIGNS = 501, 4
SIZES_MM2 = (0.05, 0.1, 0.2, 0.5)


@dataclass
class Tally:
    good_parts: int = 0
    false_calls: int = 0
    found_by_size: defaultdict[int, list[bool]] = field(default_factory=lambda: defaultdict(list))
    names: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    errors: list[list[float]] = field(default_factory=list)

    def add(
        self, specimen: Specimen, result: Result, golden_from_board, turns: dict[str, float]
    ) -> None:
        spoiled = {defect.part for defect in specimen.defects if defect.part}
        boxes = [Box.around(np.add(d.box.corners, golden_from_board)) for d in specimen.defects]
        for defect, box in zip(specimen.defects, boxes, strict=True):
            calls = [call for call in result.defects if call.box.overlaps(box)]
            size = int(np.searchsorted(SIZES_MM2, defect.mask.sum() * (UM_PER_PX / 1000) ** 2))
            self.found_by_size[size].append(bool(calls))
            own = [call for call in calls if call.part == defect.part] or calls
            self.names[defect.kind][own[0].kind if own else "escaped"] += 1
            if not calls:
                print(f"{result.board}: {defect.kind} at {tuple(box)} escaped", file=sys.stderr)
        for call in result.defects:
            if not any(call.box.overlaps(box.grown(6)) for box in boxes):
                self.false_calls += 1
                print(f"{result.board}: false call {call}", file=sys.stderr)
        self.good_parts += len(specimen.poses) - len(spoiled)
        for part in result.parts:
            if part.part not in spoiled and part.offset_mm:
                true = specimen.poses[part.part]
                offset = rotation(turns[part.part])[:2, :2] @ part.offset_mm - true[:2, 2]
                self.errors.append(
                    [*1000 * offset, (part.rotation_deg - angle_of(true) + 90) % 180 - 90]
                )


def shot(image, rng: np.random.Generator, turn_deg: float = 0.3):
    """Laid a little askew, and through a lens and a sensor."""
    pose = rotation(rng.uniform(-turn_deg, turn_deg), about=tuple(rng.uniform(0, 2000, 2)))
    picture = blurred(moved(image, pose, margin=20), 0.6) * np.float32(rng.uniform(0.95, 1.05))
    picture += rng.random(picture.shape, np.float32) * 5 - 2
    return np.clip(picture, 0, 255).astype(np.uint8)


def run_design(seed: int, boards: int, tally: Tally) -> None:
    renderer = Renderer(fine_design(seed, SIZE_MM), um_per_px=UM_PER_PX, process=PROCESS)
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory(prefix="aoi-benchmark-") as scratch:
        good = [Path(scratch) / f"{number}.bmp" for number in range(TAUGHT_BOARDS)]
        for number, path in enumerate(good):
            # The first lies square, so that the truth is in golden pixels but for the margin.
            write_image(path, shot(renderer.assembled(number).image, rng, 0.3 * (number > 0)))
        write_placement(renderer.design, placement := Path(scratch) / "placement.csv")
        recipe = teach(good, TeachOptions(um_per_px=UM_PER_PX, cad=read_cad(CadFiles([placement]))))
    inspector = PictureInspector(recipe, SiameseModel())
    drawn = {placement.part: placement.rotation_deg for placement in renderer.design.placements}
    turns = {k.part.name: k.part.angle_deg - drawn[k.part.name] for k in recipe.parts}
    for number in range(TAUGHT_BOARDS, TAUGHT_BOARDS + boards):
        specimen = renderer.assembled(number, ASSEMBLY_DEFECTS)
        result = inspector.inspect(f"design {seed}, board {number}", shot(specimen.image, rng))
        tally.add(specimen, result, 20, turns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--boards", type=int, default=31, help="of each design")
    parser.add_argument("--designs", type=int, default=DESIGNS)
    parser.add_argument("--first", type=int, default=FIRST_DESIGN, help="the first design's seed")
    arguments, tally = parser.parse_args(), Tally()
    for seed in range(arguments.first, arguments.first + arguments.designs):
        run_design(seed, arguments.boards, tally)
    x, y, turn = np.sqrt(np.mean(np.square(tally.errors), axis=0))
    rate = tally.false_calls / tally.good_parts * 1e6
    print(f"{tally.false_calls} false calls on {tally.good_parts} good parts: {rate:.0f} ppm")
    print(f"Offsets: {np.hypot(x, y):.1f} µm RMS ({x:.1f}, {y:.1f} by axis). Turns: {turn:.2f}°")
    print("\n| Changed area, mm² | Found |\n|---|---|")
    for size, found in sorted(tally.found_by_size.items()):
        label = f"up to {SIZES_MM2[size]}" if size < len(SIZES_MM2) else "more"
        print(f"| {label} | {sum(found)} of {len(found)} |")
    print("\n| Defect | Called |\n|---|---|")
    for kind, names in sorted(tally.names.items()):
        print(
            f"| {kind} | {', '.join(f'`{name}` {count}' for name, count in names.most_common())} |"
        )


if __name__ == "__main__":
    main()
