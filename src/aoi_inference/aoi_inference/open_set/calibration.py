"""Sets the threshold of `unknown` on crops of the known classes that training never saw."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from aoi_core.geometry import Array
from aoi_inference.incremental.statistics import Discriminant, Statistics
from aoi_inference.open_set.novelty import Judge
from aoi_inference.open_set.transport import learn_outliers

ACCEPTED, FAMILIAR = 0.9, 0.75
"""Shares of the held-out crops: that are named, and that an unlabelled one must be among.
More pass once the held-out crops have joined the stored ones."""
LEAST_SPREAD, OWN_OFFSET = 0.3, 0.7
MIN_UNLABELLED = 8
HANDFUL, MOST_SLACK = 3, 1.6
"""So many crops trained on, or fewer, widen a class by so many spreads of the novelty."""


class Labelled(NamedTuple):
    vectors: Array
    """By crop and way of laying it."""
    labels: Array
    is_held_out: Array


def calibrated(
    statistics: Statistics,
    labelled: Labelled,
    unlabelled: Array,
    adapted_width: int,
    rng: np.random.Generator,
) -> tuple[Discriminant, Judge]:
    """Once they have set the threshold, the held-out crops join the others."""
    vectors, labels, held_out = labelled.vectors.mean(axis=1), labelled.labels, labelled.is_held_out
    discriminant, references = statistics.discriminant(), vectors[:, -adapted_width:]
    judge = Judge(references[~held_out], labels[~held_out], np.zeros(len(statistics.counts)))
    # Where only exemplars have golden crops, they are all that there is to go by.
    checks = held_out if held_out.any() else ~held_out

    def novelty(judge: Judge, vectors: Array) -> Array:
        return judge.novelty(vectors, discriminant.distances(vectors))

    logits = judge.logits(vectors[checks], discriminant.distances(vectors[checks]))
    judge = replace(judge, offsets=_offsets(logits, labels[checks], statistics.counts))
    if len(unlabelled) >= MIN_UNLABELLED:
        pool = unlabelled.mean(axis=1)
        is_familiar = novelty(judge, pool) < _limit(novelty(judge, vectors[checks]), FAMILIAR)
        votes = np.where(is_familiar, discriminant.distances(pool).argmin(axis=1), -1)
        taught = labelled.vectors[~held_out], labels[~held_out]
        outliers = learn_outliers(*taught, unlabelled, votes, len(statistics.counts), rng)
        judge = replace(judge, outliers=outliers)
    threshold = _limit(novelty(judge, vectors[checks]), ACCEPTED)
    # A handful of crops shows only some of the ways in which its class can look.
    spread = max(float(novelty(judge, vectors[checks]).std()), LEAST_SPREAD)
    slack = spread * MOST_SLACK * (HANDFUL / np.maximum(statistics.counts, HANDFUL)) ** 1.5
    counts = np.bincount(labels[held_out], minlength=len(statistics.counts))
    joined = statistics.joined(Statistics.of(vectors[held_out], labels[held_out], counts))
    return joined.discriminant(), Judge(
        references, labels, judge.offsets - threshold - slack, judge.outliers
    )


def _offsets(logits: Array, labels: Array, counts: Array) -> Array:
    """A class taught from few crops is known roughly, so it goes by its own held-out ones."""
    own = logits[np.arange(len(labels)), labels]
    usual = np.median(own)
    means = np.array(
        [np.mean(own[labels == n]) if n in labels else usual for n in range(len(counts))]
    )
    return usual + (means - usual) * np.where((counts < 10) & (means < usual), 1, OWN_OFFSET)


def _limit(scores: Array, share: float) -> float:
    """A few scores seem to agree better than more would."""
    by_spread = np.median(scores) + ndtri(share) * LEAST_SPREAD
    return float(max(np.quantile(scores, share), by_spread))
