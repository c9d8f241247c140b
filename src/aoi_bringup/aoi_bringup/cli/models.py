"""The commands that make training data and models."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from aoi_bringup.cli.output import JsonOption, Output
from aoi_core.errors import BadInput

SHIPPED_DESIGNS, SHIPPED_STEPS = 300, 14_000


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


def train_siamese(
    pairs: Annotated[Path, typer.Argument(help="A folder with golden/, found/ and masks/.")],
    model: Annotated[Path, typer.Argument(help="The new model's folder.")],
    steps: Annotated[int, typer.Option(min=1, help="Batches to train on.")] = SHIPPED_STEPS,
    seed: Annotated[int, typer.Option(min=0, help="Fixes the weights' start and the crops.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Train the Siamese network. If it is stopped, the same command resumes."""
    if not all(map(find_spec, ("torch", "onnx", "safetensors"))):
        raise BadInput("training needs more packages; run `make setup-dev`, or install '.[train]'")
    from aoi_inference.siamese.training import train

    with Output(as_json) as output:

        def on_step(step: int, loss: float) -> None:
            output.progress(f"Step {step}, loss {loss:.3f}", step, steps)

        output.progress("Reading the pairs")
        train(pairs, model, steps=steps, seed=seed, on_step=on_step)
        output.say(f"Wrote {model}.")
