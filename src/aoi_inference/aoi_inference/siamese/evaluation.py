"""Scores a Siamese model on labelled pairs, and shows its errors in a self-contained page."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from aoi_core.errors import BadInput
from aoi_core.geometry import Array, Box
from aoi_core.images import encode_image, shrunk
from aoi_core.pages import page_template
from aoi_core.revisions import new_file
from aoi_inference.siamese import scoring
from aoi_inference.siamese.asking import compare_whole
from aoi_inference.siamese.calls import find_calls
from aoi_inference.siamese.model import PairModel
from aoi_inference.siamese.pairs import Pair

GALLERY = 60
"""The most errors of each sort that are shown."""
_CURVE = np.arange(0.25, 14, 0.25)


@dataclass(frozen=True)
class Mistake:
    name: str
    what: str
    log_odds: float
    picture: bytes


@dataclass(frozen=True)
class Evaluation:
    scores: dict[str, Any]
    curve: list[tuple[float, float]]
    """False calls a pair, and the share of defects that escape, from low thresholds to high."""
    mistakes: dict[str, list[Mistake]]


def evaluate(model: PairModel, pairs: Iterable[Pair]) -> Evaluation:
    threshold = np.log([model.threshold / (1 - model.threshold)])
    outcomes, mistakes = list[scoring.Outcome](), dict[str, list[Mistake]]()
    for pair in pairs:
        calls = find_calls(
            compare_whole(model, pair.golden, pair.found, pair.variation), model.classes
        )
        labels = [replace(label, mask=None) for label in pair.labels]
        outcomes.append(scoring.Outcome(pair.name, labels, calls))
        for sort, found in _mistakes(
            pair, outcomes[-1], threshold[0], len(model.classes) > 1
        ).items():
            sign = 1 if sort == "Escapes" else -1
            both = [*mistakes.get(sort, ()), *found]
            mistakes[sort] = heapq.nsmallest(GALLERY, both, key=lambda m: sign * m.log_odds)
    kinds = [label.kind for outcome in outcomes for label in outcome.labels]
    if not kinds:
        raise BadInput("the pairs have no defects to find; add masks or boxes")
    [escapes], [false_calls] = scoring.trade_off(outcomes, threshold)
    scores: dict[str, Any] = {
        "pairs": len(outcomes),
        "defects": len(kinds),
        "escapes": int(escapes),
        "false_calls": int(false_calls),
        "f_any_overlap": round(float(scoring.f_scores(outcomes, threshold, named=False)[0]), 4),
    }
    if len(model.classes) > 1:
        precisions = {
            kind: scoring.average_precision(outcomes, kind) for kind in sorted(set(kinds))
        }
        scores["f"] = round(float(scoring.f_scores(outcomes, threshold, named=True)[0]), 4)
        scores["map"] = round(float(np.mean(list(precisions.values()))), 4)
        scores["average_precision"] = {kind: round(value, 4) for kind, value in precisions.items()}
    missed, strays = scoring.trade_off(outcomes, _CURVE)
    curve = list(
        zip((strays / len(outcomes)).tolist(), (missed / len(kinds)).tolist(), strict=True)
    )
    return Evaluation(scores, curve, mistakes)


def _mistakes(
    pair: Pair, outcome: scoring.Outcome, threshold: float, is_named: bool
) -> dict[str, list[Mistake]]:
    def shown(box: Box, what: str, log_odds: float) -> Mistake:
        around = box.grown(32).intersection(Box.of(pair.found))
        x0, y0, x1, y1 = box.grown(3).within(around)
        marked = cv2.rectangle(pair.found[around.slices].copy(), (x0, y0), (x1, y1), (255, 60, 0))
        both: Array = np.hstack([pair.golden[around.slices], marked])
        return Mistake(pair.name, what, log_odds, encode_image(shrunk(both, 400)[0]))

    strays = outcome.strays
    made = [
        (call, hit)
        for call, hit in zip(outcome.calls, outcome.hits(), strict=True)
        if call.log_odds >= threshold
    ]
    return {
        "Escapes": [
            shown(label.box, label.kind, strength)
            for label in outcome.labels
            if (strength := outcome.strength_on(label)) < threshold
        ][:GALLERY],
        "False calls": [shown(c.box, c.kind, c.log_odds) for c, _ in made if c in strays][:GALLERY],
        "Wrong class or box": [
            shown(call.box, f"called {call.kind}", call.log_odds)
            for call, hit in made
            if is_named and not hit and call not in strays
        ][:GALLERY],
    }


def write_page(path: Path, evaluation: Evaluation) -> None:
    with new_file(path) as draft:
        draft.write_text(
            page_template("aoi_inference.siamese", "evaluation.html").render(vars(evaluation)),
            "utf-8",
        )
