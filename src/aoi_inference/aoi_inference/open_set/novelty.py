"""How strange a crop is: the temperature-scaled energy of its logits, turned round."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import log_expit, logsumexp

from aoi_core.geometry import Array

TEMPERATURE = 0.15
NEIGHBOUR_WEIGHT, OUTLIER_WEIGHT = 1.5, 0.5


@dataclass(frozen=True)
class OutlierHead:
    """Trained on unlabelled crops. Its energy is the log-odds of a known class."""

    hidden: Array
    hidden_bias: Array
    output: Array
    output_bias: Array

    def energy(self, vectors: Array) -> Array:
        hidden = np.maximum(vectors @ self.hidden + self.hidden_bias, 0)
        return logsumexp(hidden @ self.output + self.output_bias, axis=1)


@dataclass(frozen=True)
class Judge:
    references: Array
    """The adapted part of the remembered crops' vectors."""
    labels: Array
    offsets: Array
    """By class, the logit from which a crop is not one of it."""
    outliers: OutlierHead | None = None

    def logits(self, vectors: Array, distances: Array) -> Array:
        """High near a class's centre and near one of its crops. `distances` are to the centres."""
        gaps = cdist(vectors[:, -self.references.shape[1] :], self.references)
        nearest = [gaps[:, self.labels == n].min(1, initial=9) for n in range(len(self.offsets))]
        logits = -np.log(np.hypot(distances, 1)) - NEIGHBOUR_WEIGHT * np.log(
            np.transpose(nearest) + 0.02
        )
        # Unlabelled crops show some strangers but not all, so this head only ever adds doubt.
        if self.outliers:
            logits += OUTLIER_WEIGHT * log_expit(self.outliers.energy(vectors))[:, None]
        return logits - self.offsets

    def novelty(self, vectors: Array, distances: Array) -> Array:
        return -TEMPERATURE * logsumexp(self.logits(vectors, distances) / TEMPERATURE, axis=1)
