"""DeepPCB's official split: a model trained on it, the shipped model, and XOR with morphology."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from aoi_core.geometry import Box
from aoi_inference.siamese import scoring
from aoi_inference.siamese.calls import Call
from aoi_inference.siamese.pairs import Pair, PairFolder
from tests.support.command import AOI
from tests.support.deeppcb import lay_out

STEPS = 12_000


def lines_of(*arguments: object) -> list[dict]:
    run = subprocess.run([AOI, *map(str, arguments), "--json"], stdout=subprocess.PIPE, text=True)
    return [json.loads(line) for line in run.stdout.splitlines()]


def by_xor(pair: Pair) -> list[Call]:
    differs = np.uint8((pair.golden[..., 0] > 127) != (pair.found[..., 0] > 127))
    solid = cv2.dilate(
        cv2.morphologyEx(differs, cv2.MORPH_OPEN, np.ones((4, 4))), np.ones((13, 13))
    )
    stats = cv2.connectedComponentsWithStats(solid)[2][1:].tolist()
    return [Call(Box(x, y, x + w, y + h), "defect", 1, 1) for x, y, w, h, _ in stats]


def by_compare(folder: Path, pairs: Sequence[Pair], *options: object) -> list[list[Call]]:
    files = (folder / side / f"{pair.name}.png" for pair in pairs for side in ("golden", "found"))
    return [
        [Call(Box(*d["box"]), d["class"], 10 * d["score"], 1) for d in result["defects"]]
        for result in lines_of("compare", *files, *options)
    ]


def row(name: str, pairs: Sequence[Pair], calls: Sequence[list[Call]], *, named: bool) -> str:
    outcomes = [scoring.Outcome(p.name, p.labels, c) for p, c in zip(pairs, calls, strict=True)]
    [escapes], [false_calls] = scoring.trade_off(outcomes, np.zeros(1))
    overlap, exact = (scoring.f_scores(outcomes, np.zeros(1), named=n)[0] for n in (False, True))
    return f"| {name} | {escapes} | {false_calls} | {overlap:.3f} | {f'{exact:.3f}' * named} | |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="trained first, unless it is there already")
    model = parser.parse_args().model
    with tempfile.TemporaryDirectory(prefix="aoi-benchmark-") as scratch:
        if not model.exists():
            lines_of(
                "train", "siamese", lay_out("trainval", Path(scratch, "a")), model, "--steps", STEPS
            )
        test = lay_out("test", Path(scratch, "test"))
        pairs = list(PairFolder(test))
        print("| Method | Escapes | False calls | F, any overlap | F, by class and box | mAP |")
        print("|---" * 6 + "|")
        [s] = lines_of(
            "evaluate", "siamese", test, "--model", model, "--out", model.with_suffix(".html")
        )
        figures = " | ".join(f"{s[key]:.4f}" for key in ("f_any_overlap", "f", "map"))
        print(
            f"| Trained on it, `aoi evaluate` | {s['escapes']} | {s['false_calls']} | {figures} |",
            flush=True,
        )
        trained = by_compare(test, pairs, "--model", model)
        print(row("Trained on it, `aoi compare`", pairs, trained, named=True))
        print(row("Shipped, `aoi compare`", pairs, by_compare(test, pairs), named=False))
        print(row("XOR and morphology", pairs, [by_xor(pair) for pair in pairs], named=False))


if __name__ == "__main__":
    main()
