"""The options that these benchmarks share, and their results so far."""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--development", action="store_true", help="in place of the test split")
    parser.add_argument("--jobs", type=int, default=2, help="processes, of one thread each")
    parser.add_argument("--keep", type=Path, help="a file of results, from which a run resumes")
    return parser


def results(arguments: argparse.Namespace, work, cases: list[tuple]) -> dict[tuple, object]:
    """By case, `work(development, *case)`, unless the file has it already."""
    path, split = arguments.keep, arguments.development
    lines = path.read_text().splitlines() if path and path.exists() else []
    done = {tuple(case): result for (s, *case), result in map(json.loads, lines) if s == split}
    spawning = get_context("spawn")
    with ProcessPoolExecutor(arguments.jobs, spawning, torch.set_num_threads, (1,)) as pool:
        running = {pool.submit(work, split, *case): case for case in cases if case not in done}
        for future in as_completed(running):
            done[running[future]] = future.result()
            if path:
                with path.open("a") as file:
                    print(json.dumps([[split, *running[future]], future.result()]), file=file)
    return {case: done[case] for case in cases}


def spread(by_seed, scale: float = 100, digits: int = 1) -> str:
    return f"{scale * np.mean(by_seed):.{digits}f} ± {scale * np.std(by_seed):.{digits}f}"
