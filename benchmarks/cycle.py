"""Cycle time by stage, and peak memory: a rendered 50 Mpx board under a 5 Mpx camera."""

import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from aoi_bringup.ros.running import running_cell
from aoi_bringup.virtual import virtual_cell_for
from aoi_cell.records.store import Records
from aoi_core.geometry import Box
from aoi_core.images import write_image
from aoi_recipe.store import load_recipe
from aoi_sim.render.board import ASSEMBLY_DEFECTS, Renderer
from aoi_sim.render.design import write_placement
from aoi_sim.render.layout import random_design
from tests.support.command import AOI
from tests.support.edits import missed, stray

SIZE_MM, UM_PER_PX, FRAME_PX = (160, 125), 20, (2448, 2048)
TAUGHT_BOARDS, REPEATS = 5, 3
LIMIT_GB = 4
STAGES = {
    "cell": (
        "find_board",
        "scan",
        "register",
        "parts",
        "screen",
        "siamese",
        "decide",
        "naming",
        "wait_for_stitcher",
    ),
    "sequencer": ("move", "shoot", "wait_for_cell"),
    "stitcher": ("place_tiles", "write_board"),
}


def prepare(folder: Path) -> list[Box]:
    """Write the good boards, their placement file and a defective board; return its defects."""
    renderer = Renderer(random_design(405, SIZE_MM, density=0.5), um_per_px=UM_PER_PX)
    good = [folder / f"good_{seed}.png" for seed in range(TAUGHT_BOARDS)]
    for seed, path in enumerate(good):
        write_image(path, renderer.assembled(seed).image)
    write_placement(renderer.design, folder / "placement.csv")
    specimen = renderer.assembled(TAUGHT_BOARDS, ASSEMBLY_DEFECTS)
    specimen.save(folder / "board.png")
    print(f"{specimen.image[..., 0].size / 1e6:.1f} Mpx, {len(renderer.design.placements)} parts")
    return [defect.box for defect in specimen.defects]


@contextmanager
def peak_memory(pids: dict[str, int], every_s: float = 0.05) -> Iterator[dict[str, float]]:
    """Peak proportional set sizes in GB, by name and in `all`; shared pages count once."""
    peaks, done = dict.fromkeys([*pids, "all"], 0.0), threading.Event()

    def sample() -> None:
        while not done.wait(every_s):
            with suppress(psutil.Error):
                now = {n: psutil.Process(p).memory_full_info().pss / 1e9 for n, p in pids.items()}
                now["all"] = sum(now.values())
                peaks.update({name: max(peaks[name], size) for name, size in now.items()})

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield peaks
    finally:
        done.set()
        sampler.join()


def one_process(command: Sequence[object]) -> tuple[float, float]:
    """A command's median seconds, and its peak GB."""
    seconds = []
    for _ in range(REPEATS):
        start = time.monotonic()
        status = subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL).returncode
        seconds.append(time.monotonic() - start)
        assert status in (0, 1), command
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    with peak_memory({"it": process.pid}) as peaks:
        process.wait()
    return statistics.median(seconds), peaks["all"]


def teaching(folder: Path) -> tuple[float, float]:
    """Seconds and peak GB, from one run."""
    command = [AOI, "teach", folder / "recipe", *sorted(folder.glob("good_?.png"))]
    command += ["--placement", folder / "placement.csv", "--um-per-px", str(UM_PER_PX)]
    start, process = time.monotonic(), subprocess.Popen(command)
    with peak_memory({"it": process.pid}, every_s=0.5) as peaks:
        assert process.wait() == 0
    return time.monotonic() - start, peaks["all"]


def whole_graph(
    folder: Path, truth: Sequence[Box]
) -> tuple[list[dict[str, float]], dict[str, float]]:
    """Each timed board's seconds by step, and the nodes' peak GB."""
    file = virtual_cell_for(load_recipe(folder / "recipe"), Path("recipe"), frame_px=FRAME_PX)
    with running_cell(file, folder) as cell, closing(Records(folder / "records.sqlite")) as records:

        def board() -> dict[str, float]:
            cell.client.load_board(folder / "board.png", heights=folder / "board.heights.png")
            start = time.monotonic()
            result, scan_id = cell.client.inspect("board")
            seconds = time.monotonic() - start
            assert result.verdict == "fail", result.reason
            calls = [defect.box for defect in result.defects]
            escapes, false_calls = len(missed(truth, calls)), len(stray(truth, calls))
            print(f"{escapes} of {len(truth)} defects missed, {false_calls} false calls")
            record = records.get(scan_id)
            assert record
            return record.provenance.timings | {"cycle": seconds}

        timings = [board() for _ in range(REPEATS)]
        # Sampling slows the nodes, so memory gets a board of its own; coming last, it shows leaks.
        with peak_memory({name: n.process.pid for name, n in cell.supervisor.nodes.items()}) as gb:
            board()
    return timings, gb


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="aoi-benchmark-") as scratch:
        folder = Path(scratch)
        truth, board = prepare(folder), folder / "board.png"
        baseline = [sys.executable, "-m", "benchmarks.subtraction", folder / "good_0.png", board]
        runs = {
            "Plain subtraction (baseline)": one_process(baseline),
            f"`aoi teach`, {TAUGHT_BOARDS} boards": teaching(folder),
            "`aoi inspect`": one_process([AOI, "inspect", folder / "recipe", board]),
        }
        timings, peaks = whole_graph(folder, truth)
    seconds = {step: statistics.median(each[step] for each in timings) for step in timings[0]}
    runs["The whole graph"] = seconds["cycle"], peaks["all"]
    base_s, base_gb = next(iter(runs.values()))
    print(f"\n{len(os.sched_getaffinity(0))} cores\n")
    print(
        "| Run | Seconds | Times the baseline | Peak GB | Times the baseline |\n" + "|---" * 5 + "|"
    )
    for name, (s, gb) in runs.items():
        print(f"| {name} | {s:.1f} | {s / base_s:.1f} | {gb:.2f} | {gb / base_gb:.1f} |")
    print("\n| Node | Step | Seconds | Times the baseline |\n" + "|---" * 4 + "|")
    for node, steps in STAGES.items():
        for step in steps:
            print(f"| {node} | `{step}` | {seconds[step]:.1f} | {seconds[step] / base_s:.2f} |")
    print("\nPeak GB: " + ", ".join(f"{name} {gb:.2f}" for name, gb in peaks.items()))
    if peaks["all"] >= LIMIT_GB:
        sys.exit(f"the graph needs more than {LIMIT_GB} GB")


if __name__ == "__main__":
    main()
