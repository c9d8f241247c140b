"""iCaRL, nearest neighbours and plain novelty scores, on our backbone and our varied samples."""

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch.nn import functional

from aoi_inference.incremental.adapting import STEPS, Trainer, trainable
from aoi_inference.incremental.crops import Crop
from aoi_inference.incremental.embedding import Embedder, adapted_width
from aoi_inference.incremental.memory import EXEMPLARS
from aoi_inference.incremental.samples import Samples
from aoi_inference.torch_layers import TorchLayers, as_arrays, as_tensors
from tests.support.crops import real_crops

CPU, A_CLASS, WAYS = torch.device("cpu"), 150, 6


def crops_of(split: str, seed: int = 0) -> dict[str, list[Crop]]:
    """Without golden crops, which only one of the sets has."""
    rng = np.random.default_rng(seed)
    return {
        name: [Crop.of(pairs[n][0]) for n in rng.permutation(len(pairs))[:A_CLASS]]
        for name, pairs in real_crops(split).items()
    }


def flat(classes) -> tuple[list[Crop], np.ndarray]:
    classes = list(classes)
    return [c for crops in classes for c in crops], np.repeat(
        range(len(classes)), list(map(len, classes))
    )


def vectors(weights, crops) -> np.ndarray:
    return Embedder(weights, threads=torch.get_num_threads())(crops, paired=False).mean(axis=1)


def herd(own: np.ndarray) -> list[int]:
    """As in iCaRL: those whose mean comes nearest to that of all."""
    chosen = []
    while len(chosen) < min(EXEMPLARS, len(own)):
        misses = np.linalg.norm(
            (own[chosen].sum(0) + own) / (len(chosen) + 1) - own.mean(0), axis=1
        )
        misses[chosen] = np.inf
        chosen.append(int(misses.argmin()))
    return chosen


def nearest_neighbours(weights, taught, asked) -> dict[str, np.ndarray]:
    crops, labels = flat(taught)
    known, queries = (
        vectors(weights, each)[:, : -adapted_width(weights)] for each in (crops, asked)
    )
    own = [np.flatnonzero(labels == label) for label in range(len(taught))]
    exemplars = np.concatenate([each[herd(known[each])] for each in own])
    return {
        "Frozen nearest neighbour": labels[exemplars][cdist(queries, known[exemplars]).argmin(1)],
        "The same, keeping every crop": labels[cdist(queries, known).argmin(1)],
    }


def icarl(weights, taught, asked, seed: int) -> np.ndarray:
    """Exemplars, distillation of the old classes' answers, and the nearest mean of exemplars."""
    rng, memory, old_logits = np.random.default_rng(seed), [], None
    for step in range(0, len(taught), 2):
        crops, labels = flat([*memory, *taught[step : step + 2]])
        tensors = as_tensors(weights, CPU)
        which = np.concatenate(
            [
                np.resize(np.flatnonzero(labels == n), max(200, WAYS * (labels == n).sum()))
                for n in range(step + 2)
            ]
        )
        samples = Samples.of(TorchLayers(tensors), crops, which, rng)
        trainer, learned = Trainer(tensors, samples, labels[which], rng), trainable(tensors)

        def loss_of(batch, t=trainer, learned=learned, old_logits=old_logits):
            now = t.samples.adapted(TorchLayers(learned), *batch)
            loss = t.naming_loss(now, batch[0])
            if old_logits:
                with torch.no_grad():
                    wanted = (
                        old_logits(t.samples.adapted(TorchLayers(t.weights), *batch)) / 2
                    ).softmax(1)
                loss = loss + functional.cross_entropy(
                    t.logits(now)[:, : wanted.shape[1]] / 2, wanted
                )
            return loss

        list(trainer.descend(learned, loss_of, STEPS))
        weights, old_logits = {**weights, **as_arrays(learned)}, trainer.logits
        for own in taught[step : step + 2]:
            memory.append(
                [own[n] for n in herd(vectors(weights, own)[:, -adapted_width(weights) :])]
            )
    means = np.array([vectors(weights, own).mean(axis=0) for own in memory])
    width = adapted_width(weights)
    return cdist(vectors(weights, asked)[:, -width:], means[:, -width:], "cosine").argmin(axis=1)


def plain_scores(weights, taught, asked) -> dict[str, np.ndarray]:
    """Novelties from a linear softmax head on our trained network, and from all its crops."""
    crops, labels = flat(taught)
    known, queries = (
        vectors(weights, each)[:, -adapted_width(weights) :] for each in (crops, asked)
    )
    head, x = torch.nn.Linear(known.shape[1], len(taught)), 10 * torch.tensor(known)
    optimiser = torch.optim.Adam(head.parameters(), 1e-2, weight_decay=1e-3)
    for _ in range(300):
        optimiser.zero_grad()
        functional.cross_entropy(head(x), torch.tensor(labels)).backward()
        optimiser.step()
    logits = head(10 * torch.tensor(queries)).detach()
    return {
        "Maximum softmax": -logits.softmax(1).amax(1).numpy(),
        "Plain energy": -logits.logsumexp(1).numpy(),
        "Nearest neighbour": cdist(queries, known).min(axis=1),
    }
