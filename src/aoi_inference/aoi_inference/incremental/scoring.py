"""Scores a classifier on crops that it was not taught, of known classes and of others."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from aoi_core.geometry import Array
from aoi_inference.incremental.classifier import Name


def separation(known: Array, unknown: Array) -> tuple[float, float]:
    """From novelties: AUROC, and the share of unknowns that pass where 95% of the known do."""
    area = np.mean([(known < each).mean() + (known == each).mean() / 2 for each in unknown])
    return float(area), float(np.mean(unknown <= np.quantile(known, 0.95)))


def scores(names: Mapping[str, Sequence[Name]], classes: Sequence[str]) -> dict[str, float]:
    """`names` are by true class. Each class counts alike."""
    spelling = {name.casefold(): name for name in classes}
    known = {spelling[k.casefold()]: v for k, v in names.items() if k.casefold() in spelling}
    others = [name for k, each in names.items() if k.casefold() not in spelling for name in each]
    result = dict[str, Any]()
    if known:
        result["accuracy"] = np.mean(
            [np.mean([n.nearest == k for n in v]) for k, v in known.items()]
        )
        result["named"] = np.mean([np.mean([n.kind == k for n in v]) for k, v in known.items()])
    if others:
        strange = np.array([name.novelty for name in others])
        result["unknown_rejected"] = np.mean(strange > 0)
    if known and others:
        familiar = np.array([name.novelty for each in known.values() for name in each])
        result["auroc"], result["fpr95"] = separation(familiar, strange)
    return {key: round(float(value), 4) for key, value in result.items()}
