"""Each class's mean and the scatter within classes: all that naming keeps of past crops."""

from dataclasses import dataclass

import numpy as np

from aoi_core.geometry import Array

SHRINKAGE, DRIFT_RIDGE = 0.1, 0.3
ENOUGH_CROPS = 100
"""A class with more has no more say in the scatter."""


@dataclass(frozen=True)
class Discriminant:
    """The directions that part the classes, in units of the scatter within them."""

    projection: Array
    centres: Array
    """Not a number for a class that is not known in this view."""

    def distances(self, vectors: Array) -> Array:
        gaps = np.linalg.norm((vectors @ self.projection)[:, None] - self.centres, axis=2)
        return np.nan_to_num(gaps, nan=np.inf)


@dataclass(frozen=True)
class Statistics:
    counts: Array
    """Of crops."""
    means: Array
    scatter: Array
    """A sum over classes, each by its say."""

    @classmethod
    def of(cls, vectors: Array, labels: Array, counts: Array) -> "Statistics":
        """The vectors may show each of `counts` crops in many ways."""
        means = np.zeros((len(counts), vectors.shape[1]), np.float32)
        scatter = np.zeros((vectors.shape[1],) * 2, np.float32)
        for label in np.unique(labels):
            own = vectors[labels == label]
            means[label] = own.mean(axis=0)
            own = own - means[label]
            scatter += own.T @ own * np.float32(min(int(counts[label]), ENOUGH_CROPS) / len(own))
        return cls(counts.astype(np.float32), means, scatter)

    def joined(self, more: "Statistics") -> "Statistics":
        """`more` may have further classes."""
        extra = len(more.counts) - len(self.counts)
        counts, means = np.pad(self.counts, (0, extra)), np.pad(self.means, ((0, extra), (0, 0)))
        share = more.counts / np.maximum(counts + more.counts, 1)
        means = means + share[:, None] * (more.means - means)
        return Statistics(counts + more.counts, means, self.scatter + more.scatter)

    def carried_over(self, before: Array, after: Array, labels: Array) -> "Statistics":
        """Into a network that gives `after` where the old one gave `before`.

        The drift is fitted as linear, and a class's exemplars mend what that leaves over.
        """
        centre, drift = before.mean(axis=0), after - before
        centred = before - centre
        gram = centred.T @ centred
        gram += DRIFT_RIDGE * np.trace(gram) / len(gram) * np.eye(len(gram), dtype=np.float32)
        slope = np.linalg.solve(gram, centred.T @ drift)
        left = drift - drift.mean(axis=0) - centred @ slope
        is_old = labels < len(self.counts)
        own = Statistics.of(left[is_old], labels[is_old], self.counts)
        means = self.means + (self.means - centre) @ slope + drift.mean(axis=0) + own.means
        step = slope + np.eye(len(slope), dtype=np.float32)
        return Statistics(self.counts, means, step.T @ self.scatter @ step + own.scatter)

    def discriminant(self) -> Discriminant:
        known = self.counts > 0
        sizes, directions = np.linalg.eigh(
            self.scatter / np.minimum(self.counts, ENOUGH_CROPS).sum()
        )
        even = directions / np.sqrt(np.maximum(sizes, 0) + SHRINKAGE * sizes.mean() + 1e-9)
        means = self.means[known] @ even
        between = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)[2]
        projection = (even @ between[: known.sum() - 1].T).astype(np.float32)
        return Discriminant(projection, np.where(known[:, None], self.means @ projection, np.nan))
