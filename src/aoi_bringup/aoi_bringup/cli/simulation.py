"""The commands that start a virtual cell of their own."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aoi_bringup.cli.arguments import (
    ClassifierOption,
    ImagesArgument,
    RecipeArgument,
    RecordOption,
    SkipOption,
    skipped_from,
    work_folder,
)
from aoi_bringup.cli.output import JsonOption, Output, board_name
from aoi_core.errors import AoiError, BadInput, NotInspectable

if TYPE_CHECKING:
    from aoi_core.results import Result
    from aoi_sim.render.board import TrueDefect


def simulate(
    recipe: RecipeArgument,
    images: ImagesArgument,
    seed: Annotated[int, typer.Option(min=0, help="Fixes the virtual cell's errors.")] = 0,
    out: Annotated[Path | None, typer.Option(help="Keep records and a report here.")] = None,
    classifier: ClassifierOption = None,
    skip: SkipOption = "",
    record: RecordOption = None,
    as_json: JsonOption = False,
) -> None:
    """Lay each picture in the virtual cell, and scan it through the whole graph."""
    from aoi_bringup.cli.virtual_run import VirtualRun
    from aoi_core.geometry import Box, rotation
    from aoi_core.images import is_grey, read_image
    from aoi_core.results import Result
    from aoi_inspection.board.window import check_whole
    from aoi_recipe.store import current_revision, load_recipe
    from aoi_stitching.registration import Registrar, is_backwards

    with Output(as_json, boards=map(board_name, images)) as output, work_folder(out) as folder:
        revision = current_revision(recipe).absolute()
        taught = load_recipe(revision)
        skipped = skipped_from(skip)
        if taught.is_loose:
            raise BadInput(f"{recipe}: its specimens differ too much to be scanned; use `inspect`")
        # This plays the operator, who lays a board between the rails and near its place.
        registrar = Registrar(taught.golden, outline=taught.outline)
        run = VirtualRun(taught, revision, folder, output, seed, classifier, record=record)
        with run:
            for path in images:
                name = board_name(path)
                try:
                    image = read_image(path)
                    image_from_board = registrar.locate(image)
                    if is_grey(image) and not is_grey(taught.golden):
                        raise NotInspectable("a grey picture has no colours to scan; use `inspect`")
                    check_whole(image, image_from_board, taught.board, taught.scope())
                except AoiError as error:
                    output.result(Result.error(name, str(error)))
                    continue
                if is_backwards(image_from_board):
                    image_from_board @= rotation(180, about=Box.around(taught.outline).centre)
                run.client().load_board(path, image_from_board=image_from_board)
                output.result(run.inspect(name, skipped))
        if out:
            run.write_report()
    raise typer.Exit(output.status)


def demo(
    boards: Annotated[int, typer.Option(min=1, max=1000, help="How many to inspect.")] = 6,
    out: Annotated[Path, typer.Option(help="Where the report goes.")] = Path("aoi-demo"),
    station: Annotated[
        bool, typer.Option("--station", help="Show the station, until it is closed.")
    ] = False,
    line: Annotated[
        bool, typer.Option("--line", help="Send the boards through on a conveyor, with Hermes.")
    ] = False,
    record: RecordOption = None,
    as_json: JsonOption = False,
) -> None:
    """Teach a rendered board, inspect more of them in the virtual cell, and write a report."""
    from aoi_bringup.cli.virtual_run import VirtualRun
    from aoi_bringup.demo import GOOD_BOARDS, UM_PER_PX, DemoBoards, tally
    from aoi_inspection.teaching.options import Listener, TeachOptions
    from aoi_inspection.teaching.teach import teach
    from aoi_recipe.cad.files import CadFiles, read_cad
    from aoi_recipe.store import save_recipe

    if station:
        from aoi_rqt.window import check_display

        check_display()
    # In a line, a board goes by its barcode, which ends in a count.
    names = [f"board_{n}-{n}" if line else f"board_{n}" for n in range(1, boards + 1)]
    with Output(as_json, boards=names) as output, work_folder(out / "pictures") as pictures:
        source, numbers = DemoBoards(), output.counted("Rendering good boards", range(GOOD_BOARDS))
        good = [source.write_good(number, pictures) for number in numbers]
        cad = read_cad(CadFiles([source.write_placement(out)], side="top"))
        lesson = TeachOptions(um_per_px=UM_PER_PX, marks=source.marks, cad=cad)
        recipe = teach(good, lesson, Listener(counter=output.counter))
        save_recipe(recipe, out / "recipe")
        output.say(f"Taught {out / 'recipe'} from {len(good)} rendered boards.")
        run = VirtualRun(recipe, Path("recipe"), out, output, 0, record=record, with_desk=station)
        counts = Counter[str]()

        @lru_cache(maxsize=4)
        def drawn(number: int) -> "tuple[Path, Path, Sequence[TrueDefect]]":
            specimen, picture = source.to_inspect(number), pictures / f"board_{number + 1}.png"
            return picture, specimen.save(picture), specimen.defects

        def count(result: "Result", truth: "Sequence[TrueDefect]") -> None:
            found, false_calls = tally(result, truth)
            counts.update(drawn=len(truth), found=found, false_calls=false_calls)

        def inspect(number: int) -> None:
            picture, heights, truth = drawn(number)
            run.client().load_board(picture, heights=heights)
            output.result(result := run.inspect(names[number]))
            count(result, truth)

        def flow() -> None:
            from aoi_bringup.cli.line_demo import show_line

            ahead = [
                drawn(n) for n in output.counted("Rendering the boards to inspect", range(boards))
            ]
            paths = [picture.absolute() for picture, _, _ in ahead]
            for number, result in show_line(run, paths, out, output, station=station).items():
                count(result, ahead[number][2])

        with run:
            if line:
                flow()
            elif station:
                from aoi_bringup.cli.station_demo import show_demo

                show_demo(run, out, output, boards=boards, inspect=inspect, drawn=drawn)
            else:
                for number in range(boards):
                    inspect(number)
        summary = "Found {found} of the {drawn} defects drawn, with {false_calls} false calls."
        output.say(summary.format_map(counts))
        run.write_report()
    raise typer.Exit(2 if output.status == 2 and not station else 0)
