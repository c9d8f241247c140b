"""Learns which unlabelled crops are of no known class, by energy-weighted optimal transport."""

import warnings

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from aoi_core.geometry import Array
from aoi_inference.open_set.novelty import OutlierHead

CLUSTER_SIZE, MAX_CLUSTERS, ENTROPY = 10, 256, 0.5
LENDING, OUTLYING, LABELLED_VOTES = 0.7, 0.5, 2.0
"""The shares of a cluster's votes that lend it a class, and that make it one of outliers."""
ROUNDS, STEPS, BATCH, NOISE = 4, 50, 96, 0.7
HIDDEN, PROJECTED = 256, 128
OUTLIER, UNDECIDED = -1, -2


class _Heads(nn.Module):
    def __init__(self, inputs: int, classes: int, clusters: int) -> None:
        super().__init__()
        self.encoder = nn.Linear(inputs, HIDDEN)
        self.classes, self.projection = nn.Linear(HIDDEN, classes), nn.Linear(HIDDEN, PROJECTED)
        self.clusters = nn.Parameter(torch.randn(clusters, PROJECTED))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        hidden = self.encoder(x).relu()
        projected = functional.normalize(self.projection(hidden))
        return (
            self.classes(hidden),
            projected,
            10 * projected @ functional.normalize(self.clusters).T,
        )


def learn_outliers(
    labelled: Array,
    labels: Array,
    unlabelled: Array,
    votes: Array,
    classes: int,
    rng: np.random.Generator,
) -> OutlierHead | None:
    """Vectors are by crop and way of laying it. `votes` is the class that each unlabelled crop
    looks familiar as, or `OUTLIER`. Gives nothing if no cluster is of outliers.
    """
    vectors = np.concatenate([labelled, unlabelled])
    centre = vectors.mean(axis=(0, 1))
    scale = float((vectors - centre).std())
    x, count = torch.tensor((vectors - centre) / scale), len(labelled)
    heads = _Heads(x.shape[2], classes, int(np.clip(len(x) // CLUSTER_SIZE, 2, MAX_CLUSTERS)))
    optimiser = torch.optim.AdamW(heads.parameters(), 2e-3, fused=True)
    targets, clusters = np.concatenate([labels, np.full(len(unlabelled), UNDECIDED)]), None
    for number in range(ROUNDS + 1):
        if number:
            with torch.no_grad():
                if number == 1:
                    _seed_clusters(heads, x.mean(1))
                clusters = assign(heads(x.mean(1))[2])
            targets[count:] = verdicts(clusters, labels, votes, classes)
        sizes = np.bincount(targets[targets >= 0], minlength=classes)
        odds = np.where(targets >= 0, len(x) / classes / np.maximum(sizes[targets.clip(0)], 1), 1)
        for _ in range(STEPS):
            chosen = np.tile(rng.choice(len(x), BATCH, p=odds / odds.sum()), 2)
            batch = x[chosen, rng.integers(x.shape[1], size=len(chosen))]
            outputs = heads(batch + NOISE * torch.randn_like(batch))
            wanted = None if clusters is None else clusters[chosen]
            optimiser.zero_grad()
            _loss(outputs, targets[chosen], wanted).backward()  # type: ignore[no-untyped-call]
            optimiser.step()
    if OUTLIER not in targets:
        return None
    hidden, bias, output, output_bias = (
        p.detach().numpy() for p in (*heads.encoder.parameters(), *heads.classes.parameters())
    )
    return OutlierHead(hidden.T / scale, bias - hidden @ centre / scale, output.T, output_bias)


def assign(logits: Tensor) -> Array:
    """Each crop's cluster. All clusters get the same mass, and a crop has mass by its energy, so
    that sure crops fill their own clusters and doubtful ones go where there is room.
    """
    import ot

    energy = logits.logsumexp(1).double().numpy().clip(0.1)
    cost = -logits.log_softmax(1).double().numpy() * (energy / energy.mean())[:, None]
    with warnings.catch_warnings(action="ignore"):
        plan = ot.sinkhorn(
            energy / energy.sum(), ot.unif(cost.shape[1]), cost, ENTROPY, numItermax=100
        )
    return plan.argmax(axis=1)


def verdicts(clusters: Array, labels: Array, votes: Array, classes: int) -> Array:
    """For each unlabelled crop, which come last in `clusters`: a class, an outlier or neither."""
    ballots = np.zeros((clusters.max() + 1, classes + 1))
    np.add.at(ballots, (clusters[: len(labels)], labels), LABELLED_VOTES)
    np.add.at(ballots, (clusters[len(labels) :], votes), 1)
    shares = ballots / np.maximum(ballots.sum(axis=1, keepdims=True), 1)
    otherwise = np.where(shares[:, OUTLIER] >= OUTLYING, OUTLIER, UNDECIDED)
    known = shares[:, :classes]
    return np.where(known.max(axis=1) >= LENDING, known.argmax(axis=1), otherwise)[
        clusters[len(labels) :]
    ]


def _seed_clusters(heads: _Heads, x: Tensor) -> None:
    projected = heads(x)[1]
    centres = projected[torch.randperm(len(x))[: len(heads.clusters)]]
    for _ in range(8):
        nearest = (projected @ centres.T).argmax(1)
        centres = functional.normalize((1e-3 * centres).index_add(0, nearest, projected))
    heads.clusters.copy_(centres)


def _loss(outputs: tuple[Tensor, Tensor, Tensor], targets: Array, clusters: Array | None) -> Tensor:
    """The batch's two halves show the same crops. An outlier's class has a logit fixed at 0."""
    logits, projected, by_cluster = outputs
    one, other = projected.chunk(2)
    loss = 0.3 * functional.cross_entropy(5 * one @ other.T, torch.arange(len(one)))
    decided = targets != UNDECIDED
    if decided.any():
        wanted = torch.tensor(targets[decided] % (logits.shape[1] + 1))
        loss += functional.cross_entropy(
            functional.pad(logits[decided], (0, 1)), wanted, label_smoothing=0.05
        )
    if clusters is not None:
        loss += 0.3 * functional.cross_entropy(by_cluster, torch.tensor(clusters))
    return loss
