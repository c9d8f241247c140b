"""Line speed on a rendered 100 Mpx board, and on one of a tenth of its area."""

import argparse
import os
import tempfile
from pathlib import Path

from aoi_core.process import QUIET_THREADS, tune_memory
from benchmarks.speed import files, graph, transport, workers
from benchmarks.speed.boards import Board, prepared


def of_files(large: Board, small: Board, options: argparse.Namespace) -> None:
    ours, tenth = files.inspecting(large), files.inspecting(small)
    print(f"Teaching took {large.teaching_s:.0f} s. `aoi inspect`: {ours}")
    print(f"{large.mpx / ours.next_s:.1f} Mpx/s, {ours.next_s / tenth.next_s:.1f} times the tenth")
    peers = {"ResNet-18": files.resnet_s(large)}
    if options.anomalib:
        peers["PatchCore"] = files.patchcore_s(large, options.anomalib)
    for name, seconds in peers.items():
        print(f"{name}: {seconds:.1f} s, {seconds / ours.next_s:.1f} times as long")


def of_graph(large: Board, small: Board, _: argparse.Namespace) -> None:
    cycles_s = []
    for board in (small, large):
        cycles = graph.cycles_of(board)
        mechanical_s = cycles.windows * graph.WINDOW_S
        cycles_s.append(cycle_s := cycles.alone["cycle"])
        print(f"{board.mpx:.0f} Mpx, {cycles.windows} windows, {mechanical_s:.2f} s of mechanics")
        for name, seconds in (("Alone", cycle_s), ("Back to back", cycles.back_to_back_s)):
            print(f"{name}: {seconds:.2f} s, {seconds / mechanical_s:.2f} times that")
        print("Steps, s:", _listed(cycles.alone))
        print("CPU, s:", _listed(cycles.cpu_s))
        print("Peak, GB:", _listed(cycles.peak_gb))
    print(f"Ten times the area takes {cycles_s[1] / cycles_s[0]:.1f} times as long")


def of_transport(_: Board, small: Board, __: argparse.Namespace) -> None:
    used = transport.moving_ms(small)
    print(f"Moving a window: {sum(used.values()):.0f} ms of CPU;", _listed(used))


def of_workers(_: Board, small: Board, __: argparse.Namespace) -> None:
    shared = workers.sharing(small)
    for where, rates in shared.crops_a_second.items():
        for count, rate in rates.items():
            print(f"Workers {where}: {count}: {rate:.0f} crops a second, {rate / rates['1']:.2f}x")
    print(f"The board has {shared.crops_a_board / small.mpx:.1f} crops a megapixel")
    print(f"Its result is the same when one is killed: {shared.is_unchanged_by_a_kill}")


def _listed(figures: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.2f}" for name, value in figures.items())


def main() -> None:
    parts = {"files": of_files, "graph": of_graph, "transport": of_transport, "workers": of_workers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the boards and recipes")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--anomalib", help="the Python of an environment that has it")
    options = parser.parse_args()
    os.environ.update(QUIET_THREADS)
    tune_memory()
    with tempfile.TemporaryDirectory(prefix="aoi-benchmark-") as scratch:
        folder = (options.keep or Path(scratch)).absolute()
        large, small = (prepared(folder, size) for size in ("large", "small"))
        print(f"{len(os.sched_getaffinity(0))} cores; {large.mpx:.1f} Mpx, {large.parts} parts")
        for name in options.only:
            parts[name](large, small, options)


if __name__ == "__main__":
    main()
