"""Trains the adapted stage: stable and plastic blocks, mixed, and then distilled into one."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aoi_core.geometry import Array
from aoi_inference import resnet
from aoi_inference.incremental.embedding import ADAPTED, FUSION
from aoi_inference.incremental.samples import Samples, as_vectors, fused
from aoi_inference.torch_layers import TorchLayers, as_tensor

BATCH, RATE, HEAD_RATE, MIXING_RATE = 32, 2e-4, 1e-2, 5e-2
SHARPNESS, SMOOTHING = 10, 0.05
WITH_GOLDEN = 0.7
STEPS, DISTILLING_STEPS, MIXING_EVERY = 200, 80, 5
DISTILLING_WEIGHT = 4.0
_BLOCKS = FUSION, f"{ADAPTED}.0", f"{ADAPTED}.1"

Tensors = Mapping[str, Tensor]
Batch = tuple[Array, Array]
"""Samples, and whether each has its golden crop shown."""


class Trainer:
    def __init__(
        self,
        weights: Tensors,
        samples: Samples,
        labels: Array,
        rng: np.random.Generator,
        on_step: Callable[[float], object] = lambda _: None,
    ) -> None:
        """`labels` are by sample. `on_step` gets the share of the work that a step was."""
        self.weights, self.samples, self._rng, self._on_step = weights, samples, rng, on_step
        self._odds = 1 / np.bincount(labels)[labels]
        device, layers = samples.found.device, TorchLayers(weights)
        self.targets = torch.as_tensor(labels, device=device)
        with torch.no_grad():
            some = (np.flatnonzero(labels == label)[:BATCH] for label in range(labels.max() + 1))
            means = torch.stack([samples.adapted(layers, own, True).mean(0) for own in some])
        self._centre = means.mean(0)
        self.head = self.direction(means).requires_grad_()

    def direction(self, vectors: Tensor) -> Tensor:
        return functional.normalize(vectors - self._centre)

    def logits(self, vectors: Tensor) -> Tensor:
        return SHARPNESS * self.direction(vectors) @ functional.normalize(self.head).T

    def naming_loss(self, vectors: Tensor, chosen: Array) -> Tensor:
        logits = self.logits(vectors)
        return functional.cross_entropy(logits, self.targets[chosen], label_smoothing=SMOOTHING)

    def batch(self) -> Batch:
        """Every class is as likely as any other."""
        chosen = self._rng.choice(len(self._odds), BATCH, p=self._odds / self._odds.sum())
        return chosen, self._rng.random(BATCH) < WITH_GOLDEN

    def descend(
        self, weights: Tensors, loss_of: Callable[[Batch], Tensor], steps: int, share: float = 1
    ) -> Iterator[int]:
        """Changes `weights` and the head, and yields after each step."""
        groups = [{"params": list(weights.values())}, {"params": [self.head]}]
        optimiser = torch.optim.Adam(groups, fused=True)
        for step in range(steps):
            pace = min(1, (step + 1) / 8) * (1 + math.cos(math.pi * step / steps)) / 2
            for group, rate in zip(optimiser.param_groups, (RATE, HEAD_RATE), strict=True):
                group["lr"] = rate * pace
            optimiser.zero_grad()
            loss_of(self.batch()).backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            self._on_step(share / steps)
            yield step

    def fine_tune(self, steps: int) -> dict[str, Tensor]:
        """For the first classes, when there is nothing to forget."""
        learned = trainable(self.weights)

        def loss_of(batch: Batch) -> Tensor:
            return self.naming_loss(self.samples.adapted(TorchLayers(learned), *batch), batch[0])

        list(self.descend(learned, loss_of, steps))
        return learned

    def aggregate(self) -> dict[str, Tensor]:
        """The stable blocks keep the old classes, while the plastic ones learn the new."""
        stable, plastic = self.weights, trainable(self.weights)
        mixing = as_tensor(np.zeros(len(_BLOCKS)), self.head.device).requires_grad_()
        mixer = torch.optim.Adam([mixing], MIXING_RATE)

        def mixed(batch: Batch, shares: Tensor, plastic: Tensors) -> Tensor:
            return _mixed(stable, plastic, shares, self.samples.inputs(*batch))

        def plastic_loss(batch: Batch) -> Tensor:
            vectors = mixed(batch, mixing.detach().sigmoid(), plastic)
            return self.naming_loss(vectors, batch[0])

        for step in self.descend(plastic, plastic_loss, STEPS, 0.7):
            # The mixing is judged on batches of its own, with the blocks held still.
            if step % MIXING_EVERY == 0:
                batch, still = self.batch(), {k: v.detach() for k, v in plastic.items()}
                mixer.zero_grad()
                self.naming_loss(mixed(batch, mixing.sigmoid(), still), batch[0]).backward()  # type: ignore[no-untyped-call]
                mixer.step()
        shares = mixing.detach().sigmoid()
        student = trainable(
            {
                name: torch.lerp(stable[name], plastic[name], share)
                for block, share in zip(_BLOCKS, shares, strict=True)
                for name in plastic
                if name.startswith(block)
            }
        )

        def student_loss(batch: Batch) -> Tensor:
            with torch.no_grad():
                taught = self.direction(mixed(batch, shares, plastic))
            vectors = self.samples.adapted(TorchLayers(student), *batch)
            apart = 1 - (self.direction(vectors) * taught).sum(1).mean()
            return self.naming_loss(vectors, batch[0]) + DISTILLING_WEIGHT * apart

        list(self.descend(student, student_loss, DISTILLING_STEPS, 0.3))
        return student


def trainable(weights: Tensors) -> dict[str, Tensor]:
    names = [name for name in weights if name.startswith(_BLOCKS)]
    return {name: weights[name].detach().clone().requires_grad_() for name in names}


def _mixed(stable: Tensors, plastic: Tensors, shares: Tensor, inputs: Sequence[Tensor]) -> Tensor:
    both = TorchLayers(stable), TorchLayers(plastic)
    x = torch.lerp(fused(both[0], *inputs), fused(both[1], *inputs), shares[0])
    for block, share in zip(_BLOCKS[1:], shares[1:], strict=True):
        x = torch.lerp(resnet.block(both[0], x, block), resnet.block(both[1], x, block), share)
    return as_vectors(x)
