"""The commands that make training data and models."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from aoi_bringup.cli.output import JsonOption, Output
from aoi_core.errors import BadInput

SHIPPED_DESIGNS, SHIPPED_SIAMESE_STEPS = 300, 14_000
SHIPPED_CROSSES, SHIPPED_CROSS_STEPS = 12_000, 7_000

ModelArgument = Annotated[Path, typer.Argument(help="The new model's folder.")]
StepsOption = Annotated[int, typer.Option(min=1, help="Batches to train on.")]
SeedOption = Annotated[int, typer.Option(min=0, help="Fixes the weights' start and the batches.")]


def render_pairs(
    folder: Annotated[Path, typer.Argument(help="Where golden/, found/ and masks/ go.")],
    designs: Annotated[int, typer.Option(min=2, help="How many to draw.")] = SHIPPED_DESIGNS,
    as_json: JsonOption = False,
) -> None:
    """Render pairs of good and defective boards, with masks, to train on."""
    from aoi_sim.render.pairs import write_pairs

    with Output(as_json) as output:
        advance = output.counter("Rendering", designs)
        for _ in write_pairs(folder, designs=designs):
            advance()
        output.say(f"Rendered {designs} designs into {folder}.")


def render_crosses(
    folder: Annotated[Path, typer.Argument(help="Where the pictures and points.csv go.")],
    count: Annotated[int, typer.Option(min=40, help="How many to draw.")] = SHIPPED_CROSSES,
    as_json: JsonOption = False,
) -> None:
    """Render cross-hairs and lookalikes, with their nine points, to train on."""
    from aoi_sim.render.crosses import write_crosses

    with Output(as_json) as output:
        advance = output.counter("Rendering", count)
        for _ in write_crosses(folder, count=count):
            advance()
        output.say(f"Rendered {count} pictures into {folder}.")


def train_siamese(
    pairs: Annotated[Path, typer.Argument(help="A folder with golden/, found/ and masks/.")],
    model: ModelArgument,
    steps: StepsOption = SHIPPED_SIAMESE_STEPS,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Train the Siamese network. If it is stopped, the same command resumes."""
    _train("siamese", pairs, model, steps, seed, as_json)


def train_cross(
    crosses: Annotated[Path, typer.Argument(help="A folder made by `aoi render crosses`.")],
    model: ModelArgument,
    steps: StepsOption = SHIPPED_CROSS_STEPS,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Train the nine-point network. If it is stopped, the same command resumes."""
    _train("cross", crosses, model, steps, seed, as_json)


def _train(family: str, data: Path, model: Path, steps: int, seed: int, as_json: bool) -> None:
    if not all(map(find_spec, ("torch", "onnx", "safetensors"))):
        raise BadInput("training needs more packages; run `make setup-dev`, or install '.[train]'")
    with Output(as_json) as output:

        def on_step(step: int, loss: float) -> None:
            output.progress(f"Step {step}, loss {loss:.3f}", step, steps)

        output.progress("Reading the data")
        training = import_module(f"aoi_inference.{family}.training")
        training.train(data, model, steps=steps, seed=seed, on_step=on_step)
        output.say(f"Wrote {model}.")
