"""The options that these benchmarks share, and their results so far."""

import argparse
import json
from pathlib import Path

import numpy as np


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--development", action="store_true", help="in place of the test split")
    parser.add_argument("--keep", type=Path, help="a file of results, from which a run resumes")
    return parser


def kept(arguments: argparse.Namespace, work, *case):
    """The result of `work`, unless the file has one for this case."""
    path, key = arguments.keep, [arguments.development, *case]
    lines = path.read_text().splitlines() if path and path.exists() else []
    for earlier, result in map(json.loads, lines):
        if earlier == key:
            return result
    result = work()
    if path:
        with path.open("a") as file:
            print(json.dumps([key, result]), file=file)
    return result


def spread(by_seed, scale: float = 100, digits: int = 1) -> str:
    return f"{scale * np.mean(by_seed):.{digits}f} ± {scale * np.std(by_seed):.{digits}f}"
