"""Trains the Siamese network, resumably, and exports it as a model folder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aoi_core.errors import BadInput
from aoi_inference.fitting import OnStep, check_new, checkpoint_for, fit, write_model
from aoi_inference.siamese.network import DefectProbability, SiameseNetwork
from aoi_inference.siamese.samples import IGNORED, Pair, draw_sample, read_pairs

BATCH = 16
MARGIN = 0.5
GOOD_PER_DEFECTIVE = 10
"""The screen hands the network many more good crops than defective ones."""


def train(
    data: Path, model: Path, *, steps: int, seed: int = 0, on_step: OnStep = lambda *_: None
) -> SiameseNetwork:
    """Train on a folder of pairs and write `model`. Run again, it resumes where it stopped."""
    check_new(model)
    pairs = read_pairs(data)
    fitting, validation = _split(pairs)
    torch.manual_seed(seed)
    network = SiameseNetwork()

    def loss_at(step: int, device: torch.device) -> Tensor:
        golden, found, labels = (x.to(device) for x in _batch(fitting, [seed, 0, step]))
        with torch.autocast(device.type, torch.bfloat16, enabled=_has_fast_bfloat16(device)):
            logits, distance = network(*(x.permute(0, 3, 1, 2).float() for x in (golden, found)))
        return siamese_loss(logits.float(), distance, labels)

    with checkpoint_for(model, len(pairs), steps, seed) as checkpoint:
        fit(network, loss_at, steps=steps, checkpoint=checkpoint, on_step=on_step)
        exported = DefectProbability(network).eval()
        threshold, scores = _validate(exported, validation, batches=min(600, max(4, steps // 10)))
        crop = torch.zeros((1, 64, 64, 3), dtype=torch.uint8)
        write_model(
            model,
            exported,
            inputs={"golden": crop, "found": crop.clone()},
            outputs=["probability"],
            free_axes=(0, 1, 2),
            kind="siamese",
            threshold=threshold,
            samples=len(pairs),
            steps=steps,
            seed=seed,
            validation=scores,
        )
    return network


def siamese_loss(logits: Tensor, distance: Tensor, labels: Tensor) -> Tensor:
    """Contrastive loss on the distance map, plus cross-entropy and Dice on the pixels."""
    defective, counted = (labels == 1).float(), (labels != IGNORED).float()
    differs = functional.max_pool2d(defective[:, None], 8)
    alike = 1 - functional.max_pool2d((labels != 0).float()[:, None], 8)
    contrastive = 0.5 * alike * distance**2 + 0.5 * differs * (MARGIN - distance).relu() ** 2
    cross_entropy = functional.cross_entropy(logits, labels.long(), ignore_index=IGNORED)
    # Dice per crop, so that a small defect weighs as much as a large one.
    probability = logits.softmax(1)[:, 1] * counted
    overlap, total = (probability * defective).sum((1, 2)), (probability + defective).sum((1, 2))
    dice = 1 - (2 * overlap + 8) / (total + 8)
    return contrastive.mean() + 2 * cross_entropy + dice.mean()


def _has_fast_bfloat16(device: torch.device) -> bool:
    """Where the processor must emulate it, bfloat16 is ten times slower than float32."""
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def _split(pairs: Sequence[Pair]) -> tuple[list[Pair], list[Pair]]:
    groups = sorted({pair.group for pair in pairs})
    if len(groups) < 2:
        raise BadInput("training needs pairs of at least two designs, named DESIGN_N.png")
    held_out = set(groups[::10])
    fitting = [pair for pair in pairs if pair.group not in held_out]
    return fitting, [pair for pair in pairs if pair.group in held_out]


def _batch(pairs: Sequence[Pair], seed: list[int]) -> list[Tensor]:
    rng = np.random.default_rng(seed)
    samples = [draw_sample(pairs[i], rng) for i in rng.integers(len(pairs), size=BATCH)]
    return [torch.from_numpy(np.stack(column)) for column in zip(*samples, strict=True)]


@torch.no_grad()
def _validate(
    network: DefectProbability, pairs: Sequence[Pair], *, batches: int
) -> tuple[float, dict[str, float]]:
    """The threshold with the lowest cost of escapes and false calls on crops, and those rates."""
    on_defects: list[float] = []
    on_good: list[float] = []
    for index in range(batches):
        golden, found, labels = _batch(pairs, [0, 1, index])
        peaks = functional.avg_pool2d(network(golden, found)[:, None], 3, 1, 1)[:, 0]
        for peak, label in zip(peaks, labels, strict=True):
            if (label == 1).any():
                on_defects.append(peak[label != 0].max().item())
            elif not label.any():
                on_good.append(peak.max().item())
    if not on_defects or not on_good:
        raise BadInput("the validation pairs must show both defects and good places")
    thresholds = 1 - np.geomspace(0.7, 0.002, 30)[:, None]
    escapes = (np.array(on_defects) < thresholds).mean(axis=1)
    false_calls = (np.array(on_good) >= thresholds).mean(axis=1)
    best = np.argmin(escapes + GOOD_PER_DEFECTIVE * false_calls)
    scores = {"escape_rate": escapes[best], "false_call_rate": false_calls[best]}
    return round(float(thresholds[best, 0]), 4), {k: round(float(v), 4) for k, v in scores.items()}
