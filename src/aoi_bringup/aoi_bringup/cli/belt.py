"""The belt station's commands."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aoi_bringup.cli.arguments import ClassesArgument, RevisionsArgument, SeedOption, StepsOption
from aoi_bringup.cli.models import crops_by_class, training
from aoi_bringup.cli.output import JsonOption, Output
from aoi_bringup.cli.renders import rendering

if TYPE_CHECKING:
    from aoi_core.geometry import Array
    from aoi_inference.ensemble.model import EnsembleModel
    from aoi_line.sorting.tracking import Track

HARVESTED, ENSEMBLE_STEPS = 3, 1600


def track(
    video: Annotated[Path, typer.Argument(help="A video, a folder of frames, or a station's bag.")],
    out: Annotated[
        Path | None, typer.Option(help="An .mp4 or .avi with the objects marked.")
    ] = None,
    crops: Annotated[
        Path | None, typer.Option(help="A folder for each object's best crops.")
    ] = None,
    model: Annotated[Path | None, typer.Option(help="An ensemble, to judge each object.")] = None,
    min_size: Annotated[
        float | None, typer.Option(min=1, help="Narrower things are not seen, in px.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Follow and count the objects on a belt."""
    import secrets

    import cv2

    from aoi_bringup.footage import frames_of, video_writer
    from aoi_core.images import write_image
    from aoi_inference.ensemble.model import EnsembleModel
    from aoi_line.sorting.gallery import Gallery
    from aoi_line.sorting.marking import marked
    from aoi_line.sorting.tracking import Tracker

    # Its arrays are too small for threads to pay.
    cv2.setNumThreads(1)
    ensemble, run = model and EnsembleModel(model), secrets.token_hex(3)
    if ensemble:
        ensemble.check_sorts()
    tracker, gallery, rows = Tracker(least_side_px=min_size), Gallery(HARVESTED), []
    with Output(as_json) as output, ExitStack() as files:
        frames, count, fps = frames_of(video)
        write = out and files.enter_context(video_writer(out, fps))

        def ended() -> "Iterator[Track]":
            advance = output.counter("Tracking", count)
            for frame, time_s in frames:
                step = tracker.step(frame, time_s)
                if crops or ensemble:
                    gallery.add(frame, step.tracks)
                if write:
                    write(marked(frame, step.tracks, {}))
                yield from step.ended
                advance()
            yield from tracker.finish()

        for each in _by_id(ended()):
            best = [
                cv2.cvtColor(c, cv2.COLOR_BGR2RGB) if c.ndim == 3 else c for c in gallery.take(each)
            ]
            row = {"id": each.id, "first_frame": each.first_frame, "last_frame": each.last_frame}
            judged = _judged(ensemble, best, output) if ensemble else {}
            if crops and best:
                crops.mkdir(parents=True, exist_ok=True)
                for number, crop in enumerate(best, 1):
                    write_image(crops / f"{run}_{each.id:05d}_{number}.png", crop)
            if as_json:
                output.line(row | judged, "")
            else:
                rows.append(row | judged)
        output.table(rows)
        output.say(f"{tracker.counted} object(s) in {tracker.frame + 1} frames.")
    raise typer.Exit(output.status)


def _by_id(tracks: "Iterable[Track]") -> "Iterator[Track]":
    waiting, due = {}, 1
    for each in tracks:
        waiting[each.id] = each
        while due in waiting:
            yield waiting.pop(due)
            due += 1


def _judged(ensemble: "EnsembleModel", crops: "list[Array]", output: Output) -> dict[str, object]:
    if not crops:
        output.status = 2
        return {"verdict": "error", "class": None}
    [vote] = ensemble.votes(crops[:1])
    if vote.is_good:
        return {"verdict": "pass", "class": vote.kind}
    output.status = max(output.status, 1)
    return {"verdict": "fail", "class": vote.defect_class}


def render(
    folder: Annotated[Path, typer.Argument(help="Where belt.avi, crops/ and belt.yaml go.")],
    count: Annotated[int, typer.Option(min=20, max=100_000, help="How many objects.")] = 150,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Film the virtual belt, harvest its objects by class, and describe a virtual station."""
    from aoi_bringup.virtual_stations import write_belt

    rendering(folder, write_belt(folder, count=count, seed=seed), count, "objects", as_json)


def train(
    classes: ClassesArgument,
    model: RevisionsArgument,
    good: Annotated[
        str | None, typer.Option(help="Else the class good, normal, ok or pass.")
    ] = None,
    members: Annotated[int, typer.Option(min=1, max=15, help="How many networks vote.")] = 5,
    steps: StepsOption = ENSEMBLE_STEPS,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Train an E-CNN. If it is stopped, the same command resumes."""
    with training(model, steps, as_json) as (output, on_step):
        from aoi_inference.ensemble.training import train

        crops = crops_by_class(classes, output)
        train(crops, model, steps=steps, members=members, good=good, seed=seed, on_step=on_step)


def evaluate(
    classes: ClassesArgument,
    model: Annotated[Path, typer.Option(help="A folder made by `aoi train ensemble`.")],
    as_json: JsonOption = False,
) -> None:
    """Score an E-CNN on crops of objects that it was not trained on."""
    from aoi_inference.ensemble.model import EnsembleModel, scores

    with Output(as_json) as output:
        ensemble, crops = EnsembleModel(model), crops_by_class(classes, output)
        votes = {name: ensemble.votes([crop.found for crop in own]) for name, own in crops.items()}
        output.scores(scores(votes, ensemble.good))
