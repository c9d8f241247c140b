"""The commands that render training data."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from aoi_bringup.cli.output import JsonOption, Output

PAIR_DESIGNS, CROP_DESIGNS, BASE_DESIGNS, CROSSES = 150, 90, 40, 12_000
"""What the shipped models were trained on."""


def pairs(
    folder: Annotated[Path, typer.Argument(help="Where golden/, found/ and masks/ go.")],
    designs: Annotated[int, typer.Option(min=2, help="How many to draw.")] = PAIR_DESIGNS,
    as_json: JsonOption = False,
) -> None:
    """Render pairs of good and defective boards, with masks, to train on."""
    from aoi_inspection.surface.pretraining import write_pairs
    from aoi_sim.render.scenes import training_scene

    def work() -> Iterator[None]:
        for number, scene in enumerate(map(training_scene, range(designs))):
            write_pairs(folder, number, scene.good, scene.tested)
            yield

    rendering(folder, work(), designs, "designs", as_json)


def crosses(
    folder: Annotated[Path, typer.Argument(help="Where the pictures and points.csv go.")],
    count: Annotated[int, typer.Option(min=40, help="How many to draw.")] = CROSSES,
    as_json: JsonOption = False,
) -> None:
    """Render cross-hairs and lookalikes, with their nine points, to train on."""
    from aoi_sim.render.crosses import write_crosses

    rendering(folder, write_crosses(folder, count=count), count, "pictures", as_json)


def base_classes(
    folder: Annotated[Path, typer.Argument(help="Where the classes' folders go.")],
    designs: Annotated[int, typer.Option(min=1, help="Each gives 39 classes.")] = BASE_DESIGNS,
    as_json: JsonOption = False,
) -> None:
    """Render classes with masks, to meta-train the few-shot segmenter on."""
    from aoi_sim.render.base_classes import write_base_classes

    rendering(folder, write_base_classes(folder, designs=designs), designs, "designs", as_json)


def crops(
    folder: Annotated[Path, typer.Argument(help="Where the classes' folders go.")],
    designs: Annotated[int, typer.Option(min=1, help="How many to draw.")] = CROP_DESIGNS,
    as_json: JsonOption = False,
) -> None:
    """Render crops of each assembly defect, with their golden crops."""
    from aoi_sim.render.crops import write_crops

    rendering(folder, write_crops(folder, designs=designs), designs, "designs", as_json)


def rendering(folder: Path, work: Iterator[object], count: int, what: str, as_json: bool) -> None:
    with Output(as_json) as output:
        advance = output.counter("Rendering", count)
        for _ in work:
            advance()
        output.say(f"Rendered {count} {what} into {folder}.")
