"""Scores calls against labelled defects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aoi_core.geometry import Array
from aoi_inference.siamese.calls import Call
from aoi_inference.siamese.pairs import Label

MIN_IOU = 0.33


@dataclass(frozen=True)
class Outcome:
    """One pair's labels and calls."""

    name: str
    labels: Sequence[Label]
    calls: Sequence[Call]
    """Strongest first."""

    def strength_on(self, label: Label) -> float:
        """Of the strongest call that overlaps it."""
        return max((c.log_odds for c in self.calls if c.box.overlaps(label.box)), default=-np.inf)

    @property
    def strays(self) -> list[Call]:
        return [c for c in self.calls if not any(c.box.overlaps(b.box) for b in self.labels)]

    def hits(self) -> list[bool]:
        """Per call, whether it is the first to match a label in class and by `MIN_IOU`."""
        free, hits = list(self.labels), []
        for call in self.calls:
            fits = [call.box.iou(label.box) * (label.kind == call.kind) for label in free]
            hits.append(max(fits, default=0) > MIN_IOU)
            if hits[-1]:
                del free[int(np.argmax(fits))]
        return hits


def trade_off(outcomes: Sequence[Outcome], log_odds: Array) -> tuple[Array, Array]:
    """Escapes and false calls at each threshold. Any overlap counts, whatever its class."""
    on_defects = np.array([o.strength_on(label) for o in outcomes for label in o.labels])
    strays = np.array([call.log_odds for outcome in outcomes for call in outcome.strays])
    return (on_defects < log_odds[:, None]).sum(axis=1), (strays >= log_odds[:, None]).sum(axis=1)


def f_scores(outcomes: Sequence[Outcome], log_odds: Array, *, named: bool) -> Array:
    """At each threshold; `named` asks for the right class and box, and not just an overlap."""
    defects = sum(len(outcome.labels) for outcome in outcomes)
    if named:
        kept = np.array([c.log_odds for o in outcomes for c in o.calls]) >= log_odds[:, None]
        found = (kept & np.array([hit for o in outcomes for hit in o.hits()], bool)).sum(axis=1)
        return 2 * found / np.maximum(defects + kept.sum(axis=1), 1)
    escapes, false_calls = trade_off(outcomes, log_odds)
    found = defects - escapes
    return 2 * found / np.maximum(2 * found + escapes + false_calls, 1)


def average_precision(outcomes: Sequence[Outcome], kind: str) -> float:
    """The area under the class's interpolated curve of precision against recall."""
    ranked = sorted(
        (-call.share / (1 + np.exp(-call.log_odds / 2)), hit)
        for outcome in outcomes
        for call, hit in zip(outcome.calls, outcome.hits(), strict=True)
        if call.kind == kind
    )
    hits = np.array([hit for _, hit in ranked], bool)
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    wanted = sum(label.kind == kind for outcome in outcomes for label in outcome.labels)
    return float(np.maximum.accumulate(precision[::-1])[::-1][hits].sum() / wanted)
