"""The demo's boards: one design that the shipped network never saw, good and defective."""

from collections.abc import Sequence
from pathlib import Path

from aoi_core.images import write_image
from aoi_core.results import Result
from aoi_inspection.board.marks import MarkHint
from aoi_sim.render.board import ASSEMBLY_DEFECTS, Renderer, Specimen, TrueDefect
from aoi_sim.render.design import write_placement
from aoi_sim.render.layout import random_design

DESIGN = 7
SIZE_MM = (52, 38)
UM_PER_PX = 25
GOOD_BOARDS = 5
DEFECTS_PER_BOARD = 4


class DemoBoards:
    def __init__(self) -> None:
        self._renderer = Renderer(random_design(DESIGN, SIZE_MM), um_per_px=UM_PER_PX)
        self.marks: list[MarkHint] = [
            ("disc", x * 1000 / UM_PER_PX, y * 1000 / UM_PER_PX)
            for x, y in self._renderer.design.marks_mm
        ]

    def write_placement(self, folder: Path) -> Path:
        return write_placement(self._renderer.design, folder / "placement.csv")

    def write_good(self, number: int, folder: Path) -> Path:
        path = folder / f"good_{number + 1}.png"
        write_image(path, self._renderer.assembled(number).image)
        return path

    def to_inspect(self, number: int) -> Specimen:
        """Every other board is defective, and the defects take turns."""
        first = number // 2 * DEFECTS_PER_BOARD
        kinds = [
            ASSEMBLY_DEFECTS[(first + n) % len(ASSEMBLY_DEFECTS)] for n in range(DEFECTS_PER_BOARD)
        ]
        return self._renderer.assembled(GOOD_BOARDS + number, [] if number % 2 else kinds)


def tally(result: Result, truth: Sequence[TrueDefect]) -> tuple[int, int]:
    """How many true defects were found, and how many calls were false."""
    found = sum(any(true.box.overlaps(call.box) for call in result.defects) for true in truth)
    false = sum(not any(true.box.overlaps(call.box) for true in truth) for call in result.defects)
    return found, false
