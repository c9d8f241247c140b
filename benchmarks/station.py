"""The station against a running desk: the next call, a 500 Mpx board, and a million defects."""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import sqlalchemy as sql
from qtpy.QtCore import QPointF

from aoi_bringup.cell_file import read_cell_file
from aoi_bringup.graph import Graph, cell_graph
from aoi_bringup.supervisor import Supervisor
from aoi_bringup.virtual import own_network
from aoi_cell.records import tables
from aoi_cell.records.pictures import overview_of
from aoi_cell.records.store import Provenance, Records
from aoi_cell.records.trends import trends
from aoi_core.desk.records import GetCrops
from aoi_core.desk.trends import GetTrends
from aoi_core.geometry import Box, rotation
from aoi_core.images import encode_image
from aoi_core.results import Crops, Defect
from aoi_core.transport import configure_transport
from aoi_sim.render.board import Renderer
from aoi_sim.render.layout import random_design
from aoi_stitching.pyramid import write_pyramid
from benchmarks.cycle import peak_memory
from tests.support import postgres
from tests.support.records import add, part
from tests.support.station import station_of, until

BOARD = Box(0, 0, 25_000, 20_000)
BOARDS, CALLS_A_BOARD, PARTS, PRESSES, FRAMES = 200_000, 5, 500, 200, 600
EXAMPLE = Path(__file__).parents[1] / "src/aoi_bringup/config/cell.yaml"


def timed(work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def fill_with_a_year(records: Records) -> None:
    """Of one product, which is the slowest case. Nothing is drawn; the rows are made up."""
    rng, now = np.random.default_rng(0), int(time.time())
    add(records, "first")
    same = dict.fromkeys(["recipe_revision", "calibration_revision", "model_revision"], "0" * 17)
    same |= {"recipe": "recipes/widget", "verdict": "fail", "score": 0.9, "is_first": 1}
    same |= {"inspected_at": datetime.now(UTC), "part_count": PARTS, "seconds": 9.0}
    same |= {"calls": CALLS_A_BOARD, "timings": {f"step_{n}": 0.123456789 for n in range(14)}}
    for ids in np.array_split(np.arange(10**6, 10**6 + BOARDS), 40):
        shared = [{"product_id": 1, "epoch_s": now - 150 * int(10**6 + BOARDS - n)} for n in ids]
        boards = [
            same | each | {"id": n, "scan_id": f"{n:032x}", "board": f"SN{n}", "cleared": n % 3}
            for n, each in zip(ids.tolist(), shared, strict=True)
        ]
        drawn = iter(
            rng.integers([PARTS, 11, 48 * 48, 2], size=(len(ids) * CALLS_A_BOARD, 4)).tolist()
        )
        defects = [
            each
            | Box(1, 2, 3, 4)._asdict()
            | {"board_id": n, "score": 0.9, "part": f"R{name}", "spot": spot}
            | dict.fromkeys(["kind", "judged_kind"], f"class {kind}")
            | {"decision": ("cleared", "confirmed")[decision]}
            for n, each in zip(ids.tolist(), shared, strict=True)
            for name, kind, spot, decision in (next(drawn) for _ in range(CALLS_A_BOARD))
        ]
        with records.writing() as connection:
            connection.execute(tables.boards.insert(), boards)
            connection.execute(tables.defects.insert(), defects)


def add_boards_to_review(records: Records, folder: Path) -> None:
    patch = Renderer(random_design(7, (26, 26))).assembled(0).image[:1024, :1024]
    tiled = np.tile(patch, (2, 2, 1))

    def piece(box: Box) -> np.ndarray:
        return tiled[box.moved(-(box.x0 // 1024) * 1024, -(box.y0 // 1024) * 1024).slices]

    with ThreadPoolExecutor(2) as pool:
        write_pyramid(folder / "board.tif", piece, BOARD, pool)
    about = {"picture": str(folder / "board.tif"), "board_px": list(BOARD.size)}
    about["picture_from_board"] = rotation(0.4, about=BOARD.centre).tolist()
    about["overview"] = overview_of(Provenance("", **about))
    crops, parts = (
        Crops(*[encode_image(patch[:256, :256])] * 3),
        [part(f"R{n}") for n in range(PARTS)],
    )
    for number in range(100):
        boxes = (Box(0, 0, 60, 60).moved(3000 * n, 150 * number) for n in range(CALLS_A_BOARD))
        calls = (Defect(box, 0.9, "missing", crops) for box in boxes)
        add(records, f"new {number}", *calls, parts=parts, **about)


def plain_sums(records: Records) -> None:
    """The three tallies by a join, as they would be without their indexes."""
    with records.reading() as connection:
        for axis in ("part", "kind", "spot"):
            joined = "defects JOIN boards ON boards.id = board_id"
            query = f"SELECT {axis}, decision, count(*) FROM {joined}"
            connection.execute(
                sql.text(f"{query} WHERE recipe = 'recipes/widget' GROUP BY 1, 2")
            ).all()


def print_trends(name: str, records: Records) -> None:
    plain_s = timed(lambda: plain_sums(records))
    for span, days in (("all", 0), ("30 days", 30)):
        request = GetTrends(product=1, span_s=86400 * days)
        seconds = [timed(lambda r=request: trends(records, r)) for _ in range(3)]
        told(f"Trends, {name}, {span}", seconds, "Tallies by a join", plain_s)


def told(what: str, seconds, baseline: str, baseline_s: float) -> None:
    median, worst = 1000 * np.median(seconds), 1000 * np.max(seconds)
    ratio = median / 1000 / baseline_s
    print(f"| {what} | {median:.0f} | {worst:.0f} | {baseline} | {ratio:.2f} |", flush=True)


def pause(seconds: float) -> None:
    end = time.monotonic() + seconds
    until(lambda: time.monotonic() > end, every_s=0.002)


def print_next_call(station) -> None:
    view, seconds = station.view("Review"), []
    until(lambda: view.queue.pictures)

    def press() -> None:
        before = view.queue.current
        station.press("c")
        until(lambda: view.crops.pictures and view.queue.current != before, every_s=0.001)
        view.repaint()

    def on_demand() -> None:
        call = view.queue.current
        view.crops.show_pictures(station.session.link.ask(GetCrops(call=call.id)), call.box)
        view.repaint()

    for _ in range(PRESSES):
        seconds.append(timed(press))
        pause(0.2)
    plain_s = np.median([timed(on_demand) for _ in range(20)])
    told("From a key to the next call, drawn", seconds, "Fetching its crops on demand", plain_s)


def print_panning(station) -> None:
    view = station.view("Live")
    canvas, rng, frames, sharp = view.canvas, np.random.default_rng(0), [], []
    canvas.show_picture(station.views["Review"].sheet.picture)
    plain_s = np.median([timed(canvas.repaint) for _ in range(20)])
    for number in range(FRAMES):
        zoom = 1.04 if number // 100 % 2 == 0 else 1 / 1.04
        canvas.zoom_by(zoom, QPointF(canvas.rect().center()))
        canvas.centre += (
            QPointF(np.cos(number / 20), np.sin(number / 20)) * 25 / max(canvas.zoom, 0.1)
        )
        frames.append(timed(canvas.repaint))
        pause(max(1 / 60 - frames[-1], 0))

    def jump() -> None:
        canvas.look_at(Box(0, 0, 1, 1).moved(*rng.integers(BOARD.size).tolist()), 300)
        canvas.repaint()
        until(lambda: not canvas.missing_tiles, every_s=0.001)

    sharp = [timed(jump) for _ in range(60)]
    told("A frame of panning and zooming", frames, "Drawing the overview alone", plain_s)
    told("From a jump to full sharpness", sharp, "The same", plain_s)


def main() -> None:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    print("| Measure | Median, ms | Worst, ms | Baseline | Times that |\n|---|---|---|---|---|")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="aoi-benchmark-")))
        records = stack.enter_context(closing(Records(folder / "records.sqlite")))
        fill_with_a_year(records)
        add_boards_to_review(records, folder)
        print_trends("SQLite", records)
        if postgres.programs():
            with postgres.postgres_server() as url, closing(Records(f"{url}postgres")) as shared:
                fill_with_a_year(shared)
                # As autovacuum would have by now.
                with shared._engine.connect().execution_options(
                    isolation_level="AUTOCOMMIT"
                ) as own:
                    own.exec_driver_sql("VACUUM ANALYZE")
                print_trends("PostgreSQL", shared)
        whole = cell_graph(read_cell_file(EXAMPLE), folder)
        graph = Graph(own_network(), tuple(n for n in whole.nodes if n.name == "desk"), folder)
        desk = stack.enter_context(Supervisor(graph)).nodes["desk"].process
        configure_transport("localhost", shared_memory_mb=0)
        station = stack.enter_context(station_of(graph.ros))
        station.sign_in("Ana")
        print_next_call(station)
        with peak_memory({"station": os.getpid(), "desk": desk.pid}) as peaks:
            print_panning(station)
    gb, raw = peaks["all"], 3 * BOARD.area / 1e9
    print(f"Station and desk peak at {gb:.2f} GB, {gb / raw:.2f} times the board's pixels.")


if __name__ == "__main__":
    main()
