"""The commands that teach, use and look after a classifier."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aoi_bringup.cli.arguments import BackboneOption, RevisionArgument, SeedOption
from aoi_bringup.cli.output import JsonOption, Output, board_name
from aoi_core.errors import AoiError

if TYPE_CHECKING:
    from aoi_inference.incremental.classifier import Classifier

ModelArgument = Annotated[Path, typer.Argument(help="The classifier's folder.", readable=False)]
UsedModelArgument = Annotated[
    Path, typer.Argument(help="The classifier's folder, or `shipped`.", readable=False)
]
CLASS_DIR = typer.Argument(metavar="CLASS_DIR...", help="Crops; the folder's name is their class.")


def learn(
    model: ModelArgument,
    classes: Annotated[list[Path] | None, CLASS_DIR] = None,
    unlabelled: Annotated[
        Path | None, typer.Option(help="Crops of any class, known or not, to learn `unknown` from.")
    ] = None,
    confirmed: Annotated[
        list[Path] | None,
        typer.Option(metavar="CLASS_DIR", help="Judged crops that no revision may lose."),
    ] = None,
    withdraw_confirmed: Annotated[
        bool, typer.Option("--withdraw-confirmed", help="Drop the confirmed crops so far.")
    ] = False,
    from_shipped: Annotated[
        bool, typer.Option("--from-shipped", help="Begin a new one with the shipped classes.")
    ] = False,
    backbone: BackboneOption = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Create a classifier of these classes, or add them to one."""
    from aoi_inference.incremental.crops import crop_files
    from aoi_inference.incremental.release import ClassLesson, next_classifier
    from aoi_inference.incremental.revisions import read_manifest

    with Output(as_json) as output:
        pool = crop_files(unlabelled) if unlabelled else []
        if unlabelled and not pool:
            output.say(f"{unlabelled} has no pictures, so nothing is learned from it.")
        lesson = ClassLesson(
            classes or [], pool, confirmed or [], from_shipped, backbone, seed, withdraw_confirmed
        )
        revision = next_classifier(model, lesson, progress=output.share, say=output.say)
        output.table(
            {"class": name, "right": right, "checked": checked}
            for name, (right, checked) in read_manifest(revision).scores.items()
        )
        output.say(f"{revision} is now current. It was not trained on the crops checked.")


def classify(
    model: UsedModelArgument,
    images: Annotated[list[Path], typer.Argument(help="Crops of defects.", readable=False)],
    as_json: JsonOption = False,
) -> None:
    """Name crops. One with a novelty above 0 is `unknown`."""
    from aoi_inference.incremental.crops import read_crop

    classifier = _classifier(model)
    rows = list[dict[str, object]]()
    with Output(as_json) as output:
        for path in output.counted("Naming", images):
            rows.append({"file": board_name(path), "class": None, "nearest": None, "novelty": None})
            try:
                [name] = classifier.name([read_crop(path)])
            except AoiError as error:
                rows[-1] |= output.refused(error)
                continue
            rows[-1] |= {
                "class": name.kind,
                "nearest": name.nearest,
                "novelty": round(name.novelty, 4),
            }
        output.table(rows)
    raise typer.Exit(output.status)


def unknowns(
    model: UsedModelArgument,
    crops: Annotated[Path, typer.Argument(help="A folder of unlabelled crops.")],
    out: Annotated[Path, typer.Option(help="A new folder for the groups.")],
    as_json: JsonOption = False,
) -> None:
    """Sort the unknown crops into groups. Rename a group's folder, and `aoi learn` it."""
    from aoi_inference.incremental.crops import crop_files
    from aoi_inference.open_set.grouping import group_unknowns, write_groups

    with Output(as_json) as output:
        output.progress("Grouping")
        files = crop_files(crops)
        groups = group_unknowns(_classifier(model), files)
        written = zip(write_groups(groups, out), groups, strict=True)
        output.table({"group": str(folder), "crops": len(group)} for folder, group in written)
        output.say(f"{sum(map(len, groups))} of {len(files)} crops are unknown.")


def evaluate(
    model: UsedModelArgument, classes: Annotated[list[Path], CLASS_DIR], as_json: JsonOption = False
) -> None:
    """Score a classifier on crops that it was not taught. Other classes should be `unknown`."""
    from aoi_inference.incremental.crops import read_classes
    from aoi_inference.incremental.scoring import scores

    classifier = _classifier(model)
    with Output(as_json) as output:
        crops = read_classes(classes).items()
        names = {name: classifier.name(each) for name, each in output.counted("Naming", crops)}
        output.table([{**scores(names, classifier.knowledge.classes)}])


def log(model: ModelArgument, as_json: JsonOption = False) -> None:
    """List a model's revisions. The last is current."""
    from aoi_core.revisions import all_revisions, digest
    from aoi_inference.history import manifest_of
    from aoi_inference.runtime import MANIFEST, current_model

    current_model(model)
    manifests = {path: manifest_of(path) for path in all_revisions(model)}
    Output(as_json).table(
        {
            "revision": int(path.name),
            "model": digest([path / MANIFEST]),
            "classes": len(manifest.classes),
            "change": manifest.change,
        }
        for path, manifest in manifests.items()
    )


def rollback(
    model: ModelArgument, to: RevisionArgument = None, as_json: JsonOption = False
) -> None:
    """Make an earlier revision of a model current again; by default, one step further back."""
    from aoi_inference.history import manifest_of, roll_back

    revision = roll_back(model, to)
    Output(as_json).say(f"{revision} is now current. It {manifest_of(revision).change}.")


def _classifier(model: Path) -> "Classifier":
    from aoi_inference.incremental.classifier import Classifier
    from aoi_inference.incremental.revisions import current_revision
    from aoi_inference.incremental.store import load_knowledge

    return Classifier(load_knowledge(current_revision(model)))
