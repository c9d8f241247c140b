"""The foreign-matter station's commands."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from aoi_bringup.cli.arguments import RevisionsArgument, SeedOption, StepsOption
from aoi_bringup.cli.models import training
from aoi_bringup.cli.output import JsonOption, Output, board_name
from aoi_bringup.cli.renders import rendering
from aoi_core.errors import AoiError

ExamplesArgument = Annotated[
    Path, typer.Argument(help="A folder with cubes/, masks/ and classes.txt.")
]
_TRAINED = "A folder made by `aoi train foreign-matter`."
MATTER_STEPS = 1200


def foreign_matter(
    model: Annotated[Path, typer.Argument(help=_TRAINED)],
    cubes: Annotated[
        list[Path], typer.Argument(help="ENVI cubes, or stacks of lights.", readable=False)
    ],
    black: Annotated[Path | None, typer.Option(help="Else `black` beside each cube.")] = None,
    white: Annotated[Path | None, typer.Option(help="Else `white` beside each cube.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for false colours and spectra.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Inspect cubes for foreign matter."""
    from aoi_core.images import write_image
    from aoi_core.results import Result
    from aoi_inference.foreign_matter.cubes import open_cube
    from aoi_inference.foreign_matter.model import MatterModel
    from aoi_inference.foreign_matter.picture import sheet
    from aoi_inspection.matter import result_of

    with Output(as_json, boards=map(board_name, cubes)) as output:
        network, stems = MatterModel(model), Counter[str]()
        for path in output.counted("Inspecting", cubes):
            try:
                findings = network.inspect(cube := open_cube(path, black, white))
            except (AoiError, OSError) as error:
                output.result(Result.error(board_name(path), str(error)))
                continue
            if out:
                out.mkdir(parents=True, exist_ok=True)
                stems[path.stem] += 1
                again = f"_{stems[path.stem]}" * (stems[path.stem] > 1)
                picture = sheet(cube, findings.objects, network.classes)
                write_image(out / f"{path.stem}{again}.found.png", picture)
            output.result(result_of(board_name(path), findings, network))
    raise typer.Exit(output.status)


def render(
    folder: Annotated[Path, typer.Argument(help="Where the cubes, masks and station.yaml go.")],
    count: Annotated[int, typer.Option(min=2, max=10_000, help="Each takes 4 MB.")] = 100,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Render hyperspectral cubes with look-alike matter, and describe a virtual station."""
    from aoi_bringup.virtual_stations import write_matter

    rendering(folder, write_matter(folder, count=count, seed=seed), count, "cubes", as_json)


def train(
    examples: ExamplesArgument,
    model: RevisionsArgument,
    binary: Annotated[
        bool, typer.Option("--binary", help="One class, for unseen materials too.")
    ] = False,
    steps: StepsOption = MATTER_STEPS,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Train MCFnet. If it is stopped, the same command resumes."""
    with training(model, steps, as_json) as (output, on_step):
        from aoi_inference.foreign_matter.examples import Examples
        from aoi_inference.foreign_matter.training import train

        folder = Examples(examples, binary=binary)
        read = list(output.counted("Reading", folder))
        train(read, folder.classes, model, steps=steps, seed=seed, on_step=on_step)


def evaluate(
    examples: ExamplesArgument,
    model: Annotated[Path, typer.Option(help=_TRAINED)],
    as_json: JsonOption = False,
) -> None:
    """Count MCFnet's false alarms and misses by object, on cubes that it was not trained on."""
    import numpy as np

    from aoi_inference.foreign_matter import objects
    from aoi_inference.foreign_matter.examples import Examples
    from aoi_inference.foreign_matter.model import MatterModel

    network, counts = MatterModel(model), Counter[str]()
    folder = Examples(examples, binary=len(network.classes) == 1)
    known = [c.casefold() for c in network.classes]
    # A class that the model lacks gets a number of its own, so each of its objects is a miss.
    names = [*known, *(name.casefold() for name in folder.classes)]
    numbers = np.array(
        [0, *(1 if len(known) == 1 else names.index(n.casefold()) + 1 for n in folder.classes)]
    )
    with Output(as_json) as output:
        for each in output.counted("Inspecting", folder):
            counts += objects.tally(network.inspect(each.cube).objects, numbers[each.labels])
        output.scores(objects.rates(counts))
