"""`aoi replay`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from aoi_bringup.cli.arguments import work_folder
from aoi_bringup.cli.output import JsonOption, Output, printable
from aoi_core.errors import BadInput


def replay(
    bag: Annotated[Path, typer.Argument(help="A rosbag2 folder, MCAP or sqlite3.", readable=False)],
    recipe: Annotated[Path | None, typer.Option(help="Else the recorded one.")] = None,
    model: Annotated[Path | None, typer.Option(help="Else the recorded one.")] = None,
    classifier: Annotated[Path | None, typer.Option(help="Else the recorded one.")] = None,
    rate: Annotated[
        float, typer.Option(min=0, help="1 is as recorded; 0 is as fast as can be.")
    ] = 0,
    step: Annotated[bool, typer.Option("--step", help="Wait for Enter before each board.")] = False,
    out: Annotated[Path | None, typer.Option(help="Keep records and a report here.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Run a recording through the graph again, and show where the verdicts differ."""
    from aoi_bringup.bags.reading import Bag
    from aoi_bringup.cli.virtual_run import report_of
    from aoi_bringup.graph import replay_graph
    from aoi_bringup.ros.player import Player
    from aoi_bringup.ros.recording import RecordedBoard, Recording
    from aoi_bringup.ros.running import running_graph
    from aoi_bringup.virtual import own_network
    from aoi_cell.replaying import differences
    from aoi_inference.siamese.model import SiameseModel
    from aoi_recipe.store import current_revision

    recipe = recipe and current_revision(recipe)
    if out and (out / "records.sqlite").exists():
        raise BadInput(f"--out {out}: already has records; name a new folder")
    recording = Recording(Bag(bag))
    names, differing = [printable(board.name) for board in recording.boards], 0
    with Output(as_json, boards=names) as output, work_folder(out) as folder:
        graph = replay_graph(own_network(), recording.bag.folder, folder, recipe, model, classifier)
        for warning in recording.warnings:
            output.say(warning)
        used = SiameseModel(graph.parameters("siamese").model).revision
        if not model and {each.model_revision for each in recording.boards} - {"", used}:
            output.say("The bag has no copy of its model, so verdicts may differ; use --model.")

        def before(board: RecordedBoard) -> None:
            output.progress(f"Replaying {printable(board.name)}")
            if step:
                output.say(f"Press Enter for {board.name}.")
                sys.stdin.readline()

        output.progress("Starting the nodes")
        with running_graph(graph) as running:
            player = Player(running.client.node, running.supervisor.check, rate=rate)
            for board, result in player.results(recording, before):
                changes = differences(board.result, result) if board.result else []
                differing += bool(changes)
                recorded = {"recorded": board.result and board.result.verdict}
                output.result(result, recorded | {"differences": changes})
                for change in changes:
                    output.say(f"{result.board}: {change}")
        compared = sum(board.result is not None for board in recording.boards)
        output.say(f"{differing} of the {compared} recorded results differ.")
        if out:
            output.say(f"Report: {report_of(folder, [b.scan_id for b in recording.boards])}")
    raise typer.Exit(output.status)
