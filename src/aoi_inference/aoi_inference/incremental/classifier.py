"""What a classifier knows, and how it names crops."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from aoi_core.geometry import Array
from aoi_core.results import UNKNOWN
from aoi_inference.incremental.crops import Crop
from aoi_inference.incremental.embedding import Embedder
from aoi_inference.incremental.memory import Kept
from aoi_inference.incremental.statistics import Discriminant, Statistics
from aoi_inference.open_set.novelty import Judge
from aoi_inference.resnet import Weights

ENOUGH_PAIRS = 4


@dataclass(frozen=True)
class View:
    """Of crops alone, or paired with their golden crops."""

    statistics: Statistics
    discriminant: Discriminant
    judge: Judge


@dataclass(frozen=True)
class Knowledge:
    weights: Weights
    classes: tuple[str, ...] = ()
    views: tuple[View, ...] = ()
    """Alone, and then paired if any class came with golden crops."""
    memory: tuple[Kept, ...] = ()
    revision: str = ""
    seen: Mapping[int, tuple[int, bool]] = field(default_factory=dict)
    """By digest, the label of every crop ever given, and whether it had a golden crop."""

    def labels_by_digest(self) -> dict[int, int]:
        """Of every crop that was ever taught, or is kept."""
        taught = {digest: label for digest, (label, _) in self.seen.items()}
        return taught | {each.crop.digest: each.label for each in self.memory}

    def novelty(self, vectors: Array, paired: Array) -> Array:
        """A crop is unknown above 0."""
        scores = np.empty(len(vectors))
        for number, view in enumerate(self.views):
            own = vectors[paired == number]
            scores[paired == number] = view.judge.novelty(own, view.discriminant.distances(own))
        return scores


class Nearest(NamedTuple):
    classes: list[str]
    vectors: Array
    paired: Array
    """Whether the golden crop was used."""


class Name(NamedTuple):
    nearest: str
    novelty: float

    @property
    def kind(self) -> str:
        return self.nearest if self.novelty <= 0 else UNKNOWN


class Classifier:
    def __init__(self, knowledge: Knowledge, *, threads: int = 0) -> None:
        self.knowledge, self.embed = knowledge, Embedder(knowledge.weights, threads=threads)

    def nearest(self, crops: Sequence[Crop]) -> Nearest:
        """A golden crop has no say against a class that was taught with hardly any."""
        alone, *with_golden = self.knowledge.views
        vectors = self.embed(crops, paired=False).mean(axis=1)
        labels = alone.discriminant.distances(vectors).argmin(axis=1)
        paired = np.zeros(len(crops), bool)
        for view in with_golden:
            is_paired = view.statistics.counts >= np.minimum(alone.statistics.counts, ENOUGH_PAIRS)
            paired = is_paired[labels] & [c.golden is not None for c in crops]
            if chosen := [crops[n] for n in np.flatnonzero(paired).tolist()]:
                vectors[paired] = self.embed(chosen, paired=True).mean(axis=1)
                labels[paired] = view.discriminant.distances(vectors[paired]).argmin(axis=1)
        return Nearest([self.knowledge.classes[label] for label in labels], vectors, paired)

    def name(self, crops: Sequence[Crop]) -> list[Name]:
        if not crops:
            return []
        classes, vectors, paired = self.nearest(crops)
        return list(map(Name, classes, self.knowledge.novelty(vectors, paired).tolist()))
