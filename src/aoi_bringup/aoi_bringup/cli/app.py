"""Puts the commands together, and turns errors into exit statuses."""

import os
import signal
import sys
import traceback
from typing import Annotated

import typer

from aoi_bringup.cli import (
    belt,
    benchmark,
    cad,
    cells,
    classifiers,
    commissioning,
    doctor,
    files,
    geometry,
    matter,
    models,
    recipes,
    renders,
    replay,
    results,
    segmenting,
    simulation,
    station,
    teaching,
)
from aoi_bringup.cli.output import printable
from aoi_core.errors import AoiError
from aoi_core.process import QUIET_THREADS, tune_memory

app = typer.Typer(
    help="Automated optical inspection of circuit boards. "
    "Exit status: 0 all passed, 1 a board failed, 2 bad input or a board not inspected.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import distributions

        # A colcon workspace has a distribution for each package.
        own = (each for name in ("aoi-cell", "aoi_bringup") for each in distributions(name=name))
        print(next(own).version)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the release.")
    ] = False,
) -> None:
    pass


for command in (
    simulation.demo,
    teaching.teach,
    cad.placement,
    files.inspect,
    files.compare,
    simulation.simulate,
    classifiers.learn,
    classifiers.classify,
    classifiers.unknowns,
    segmenting.segment,
    belt.track,
    matter.foreign_matter,
    geometry.stitch,
    geometry.locate,
    cells.up,
    commissioning.target,
    commissioning.focus,
    commissioning.calibrate,
    cells.reset,
    cells.scan,
    cells.line,
    doctor.doctor,
    cells.upset,
    station.station,
    station.engineer,
    results.results,
    replay.replay,
    cells.save_black_box,
    cells.settings,
    benchmark.benchmark,
):
    app.command()(command)

app.add_typer(recipes.app, name="recipe")

render = typer.Typer(help="Draw boards with the virtual cell's renderer.", no_args_is_help=True)
render.command("pairs")(renders.pairs)
render.command("crosses")(renders.crosses)
render.command("base-classes")(renders.base_classes)
render.command("crops")(renders.crops)
render.command("belt")(belt.render)
render.command("cubes")(matter.render)
app.add_typer(render, name="render")

train = typer.Typer(help="Train a model.", no_args_is_help=True)
train.command("siamese")(models.train_siamese)
train.command("cross")(models.train_cross)
train.command("few-shot")(models.train_few_shot)
train.command("classifier")(models.train_classifier)
train.command("ensemble")(belt.train)
train.command("foreign-matter")(matter.train)
app.add_typer(train, name="train")

evaluate = typer.Typer(help="Score a model on labelled data.", no_args_is_help=True)
evaluate.command("siamese")(models.evaluate_siamese)
evaluate.command("classifier")(classifiers.evaluate)
evaluate.command("few-shot")(segmenting.evaluate)
evaluate.command("ensemble")(belt.evaluate)
evaluate.command("foreign-matter")(matter.evaluate)
app.add_typer(evaluate, name="evaluate")

stored = typer.Typer(help="Backbones, and a model's revisions.", no_args_is_help=True)
stored.command()(models.fetch)
stored.command()(classifiers.log)
stored.command()(classifiers.rollback)
app.add_typer(stored, name="models")


def main() -> None:
    for name, value in {**QUIET_THREADS, "OPENCV_LOG_LEVEL": "SILENT"}.items():
        os.environ.setdefault(name, value)
    tune_memory()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under nohup, a hang-up stays ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        app()
    except (AoiError, OSError) as error:
        cause = str(error)
        if isinstance(error, OSError) and error.filename:
            cause = f"{error.filename}: {error.strerror}"
        print(f"aoi: {printable(cause)}", file=sys.stderr)
        sys.exit(2)
    except Exception:
        # Python's own status, 1, would read as "a board failed".
        traceback.print_exc()
        sys.exit(2)
