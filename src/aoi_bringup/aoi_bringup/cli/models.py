"""The commands that train and score models, and fetch their backbone."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aoi_bringup.cli.arguments import (
    BackboneOption,
    ClassesArgument,
    ModelOption,
    SeedOption,
    StepsOption,
)
from aoi_bringup.cli.output import JsonOption, Output
from aoi_core.errors import BadInput

if TYPE_CHECKING:
    from aoi_inference.incremental.crops import Crop

SIAMESE_STEPS, CROSS_STEPS, CLASSIFIER_STEPS, FEW_SHOT_STEPS = 16_000, 7_000, 4_000, 3_000
"""Enough to train each from nothing."""

PairsArgument = Annotated[
    Path, typer.Argument(help="A folder with golden/, found/, and masks/ or boxes.csv.")
]
ModelArgument = Annotated[Path, typer.Argument(help="The new model's folder.")]
Vgg16Option = Annotated[bool, typer.Option("--vgg16", help="In place of ResNet-18.")]


def train_classifier(
    classes: ClassesArgument,
    model: ModelArgument,
    steps: StepsOption = CLASSIFIER_STEPS,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Train a small classifier from nothing. If it is stopped, the same command resumes."""
    with training(model, steps, as_json) as (output, on_step):
        from aoi_inference.incremental.pretraining import pretrain

        pretrain(crops_by_class(classes, output), model, steps=steps, seed=seed, on_step=on_step)


def train_few_shot(
    classes: Annotated[Path, typer.Argument(help="A folder with a support folder per class.")],
    model: ModelArgument,
    vgg16: Vgg16Option = False,
    backbone: BackboneOption = None,
    steps: StepsOption = FEW_SHOT_STEPS,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Meta-train the few-shot segmenter. If it is stopped, the same command resumes."""
    with training(model, steps, as_json) as (output, on_step):
        from aoi_inference.backbone import BACKBONES, fetch_weights, read_weights
        from aoi_inference.few_shot.meta_training import meta_train
        from aoi_inference.few_shot.support import read_support

        name = "vgg16" if vgg16 else "resnet18"
        which, folders = BACKBONES[name], sorted(classes.glob("[!.]*/"))
        weights = read_weights(backbone or fetch_weights(output.say, which), which)
        examples = {str(each): read_support(each) for each in output.counted("Reading", folders)}
        meta_train(
            examples, model, backbone=name, weights=weights, steps=steps, seed=seed, on_step=on_step
        )


def train_siamese(
    pairs: PairsArgument,
    model: ModelArgument,
    steps: StepsOption = SIAMESE_STEPS,
    seed: SeedOption = 0,
    start: Annotated[
        Path | None, typer.Option(help="The model to begin from; else the shipped one.")
    ] = None,
    afresh: Annotated[bool, typer.Option("--afresh", help="Begin from random weights.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Train the Siamese network. If it is stopped, the same command resumes."""
    from aoi_inference.siamese.model import SHIPPED
    from aoi_inference.siamese.pairs import PairFolder
    from aoi_inspection.comparison import golden_onto

    if start and afresh:
        raise BadInput("give --start or --afresh, not both")
    with training(model, steps, as_json) as (output, on_step):
        from aoi_inference.siamese.training import train

        folder = PairFolder(pairs, golden_onto)
        folder.check_fits_in_memory()
        origin = None if afresh else start or SHIPPED
        read = output.counted("Reading the pairs", folder)
        train(read, model, steps=steps, seed=seed, start=origin, on_step=on_step)


def evaluate_siamese(
    pairs: PairsArgument,
    model: ModelOption = None,
    out: Annotated[Path, typer.Option(help="The page with the curve and the errors.")] = Path(
        "evaluation.html"
    ),
    as_json: JsonOption = False,
) -> None:
    """Score the Siamese network on pairs that it was not trained on."""
    from aoi_inference.siamese.evaluation import evaluate, write_page
    from aoi_inference.siamese.model import SiameseModel
    from aoi_inference.siamese.pairs import PairFolder
    from aoi_inspection.comparison import golden_onto

    if out.suffix.lower() not in (".html", ".htm") or not out.parent.is_dir():
        raise BadInput(f"--out {out}: name an .html file in a folder that exists")
    network, folder = SiameseModel(model), PairFolder(pairs, golden_onto)
    with Output(as_json) as output:
        evaluation = evaluate(network, output.counted("Comparing", folder))
        output.scores(evaluation.scores)
        write_page(out, evaluation)
        output.say(f"The curve and the errors are in {out}.")


def fetch(vgg16: Vgg16Option = False, as_json: JsonOption = False) -> None:
    """Download the pretrained backbone now, so that teaching never needs the network."""
    from aoi_inference.backbone import RESNET18, VGG16, fetch_weights, read_weights

    output, which = Output(as_json), VGG16 if vgg16 else RESNET18
    weights = fetch_weights(output.say, which)
    read_weights(weights, which)
    output.line({"file": str(weights)}, str(weights))


def train_cross(
    crosses: Annotated[Path, typer.Argument(help="A folder made by `aoi render crosses`.")],
    model: ModelArgument,
    steps: StepsOption = CROSS_STEPS,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Train the nine-point network. If it is stopped, the same command resumes."""
    with training(model, steps, as_json) as (output, on_step):
        from aoi_inference.cross.training import train

        output.progress("Reading the data")
        train(crosses, model, steps=steps, seed=seed, on_step=on_step)


def crops_by_class(classes: Path, output: Output) -> "dict[str, list[Crop]]":
    from aoi_inference.incremental.crops import read_classes

    if not (folders := sorted(classes.glob("[!.]*/"))):
        raise BadInput(f"{classes}: expected a folder of crops for each class in it")
    return read_classes(folders, output.counter("Reading", len(folders)))


@contextmanager
def training(
    model: Path, steps: int, as_json: bool
) -> Iterator[tuple[Output, Callable[[int, float], None]]]:
    with Output(as_json) as output:

        def on_step(step: int, loss: float) -> None:
            output.progress(f"Step {step}, loss {loss:.3f}", step, steps)

        yield output, on_step
        output.say(f"Wrote {model}.")
