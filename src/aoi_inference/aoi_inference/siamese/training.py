"""Trains the Siamese network, resumably, and exports it as a model folder."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from aoi_core.errors import BadInput
from aoi_core.geometry import Array
from aoi_core.results import UNNAMED
from aoi_inference.fitting import (
    OnStep,
    check_new,
    checkpoint_for,
    fingerprint,
    fit,
    write_model,
)
from aoi_inference.runtime import WEIGHTS
from aoi_inference.siamese import scoring
from aoi_inference.siamese.asking import compare_whole
from aoi_inference.siamese.calls import find_calls
from aoi_inference.siamese.model import CELL_PX, Answer
from aoi_inference.siamese.network import Exported, SiameseNetwork
from aoi_inference.siamese.pairs import Pair
from aoi_inference.siamese.samples import IGNORED, Sample, plain_sample, source_of, varied_sample
from aoi_inference.torch_layers import has_fast_bfloat16

BATCH = 16
MARGIN = 0.5
MAX_CLASSES = 100
THRESHOLDS = np.arange(0.25, 12, 0.25)
"""In log-odds."""


def train(
    pairs: Iterable[Pair],
    model: Path,
    *,
    steps: int,
    seed: int = 0,
    start: Path | None = None,
    on_step: OnStep = lambda *_: None,
) -> SiameseNetwork:
    """Write `model`, beginning from the model `start`. Run again, it resumes where it stopped."""
    check_new(model)
    pairs = list(pairs)
    classes = sorted({label.kind for pair in pairs for label in pair.labels}) or [UNNAMED]
    if len(classes) > MAX_CLASSES:
        raise BadInput(f"{len(classes)} classes are over the limit of {MAX_CLASSES}")
    fitting, validation = _split(pairs)
    sources = [source_of(pair, classes) for pair in fitting]
    sample = plain_sample if len(classes) > 1 else varied_sample
    torch.manual_seed(seed)
    network = SiameseNetwork(len(classes))
    if start:
        take_weights(network, start)

    def loss_at(step: int, device: torch.device) -> Tensor:
        rng = np.random.default_rng([seed, step])
        samples = [sample(sources[i], rng) for i in rng.integers(len(sources), size=BATCH)]
        return loss_on(network, samples, device)[0]

    with checkpoint_for(model, _fingerprint(pairs, start), steps, seed) as checkpoint:
        fit(network, loss_at, steps=steps, checkpoint=checkpoint, on_step=on_step)
        threshold, scores = _validate(Exported(network).eval(), validation, classes)
        write_model(
            model,
            **exporting(network),
            weights=network.state_dict(),
            kind="siamese",
            classes=classes,
            threshold=threshold,
            samples=len(pairs),
            steps=steps,
            seed=seed,
            validation=scores,
        )
    return network


def exporting(network: SiameseNetwork) -> dict[str, Any]:
    crops = torch.zeros((3, 1, 64, 64, 3), dtype=torch.uint8)
    return {
        "network": Exported(network).eval(),
        "inputs": dict(zip(("golden", "found", "variation"), map(torch.clone, crops), strict=True)),
        "outputs": ["log_odds", "shares"],
        "free_axes": (0, 1, 2),
    }


def loss_on(
    network: SiameseNetwork, samples: Sequence[Sample], device: torch.device
) -> tuple[Tensor, Tensor]:
    """The loss, and by sample how wrong its peaks were."""
    *crops, labels = (
        torch.from_numpy(np.stack(column)).to(device) for column in zip(*samples, strict=True)
    )
    with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device)):
        outputs = network(*(crop.permute(0, 3, 1, 2).float() for crop in crops))
    log_odds, kinds, distance = (output.float() for output in outputs)
    return siamese_loss(log_odds, kinds, distance, labels)


def siamese_loss(
    log_odds: Tensor, kinds: Tensor, distance: Tensor, labels: Tensor
) -> tuple[Tensor, Tensor]:
    """Losses on the pixels, on each crop's peaks, on the class and on the cosine distance."""
    labels = labels[:, ::2, ::2]
    good, ignored = labels == 0, labels == IGNORED
    defective, counted = (~good & ~ignored).float(), (~ignored).float()
    cross_entropy = functional.binary_cross_entropy_with_logits(log_odds, defective, counted)
    # Dice per crop, so that a small defect weighs as much as a large one.
    probability = log_odds.sigmoid() * counted
    overlap, total = (probability * defective).sum((1, 2)), (probability + defective).sum((1, 2))
    dice = 1 - (2 * overlap + 2) / (total + 2)

    # A call is made on a peak: the highest good place must stay low, and a defect must rise.
    steady = functional.avg_pool2d(log_odds[:, None], 3, 1, 1)[:, 0]
    clear = functional.max_pool2d((~good).float()[:, None], 9, 1, 4)[:, 0] == 0
    has_defect = defective.sum((1, 2)) > 2
    stray, hit = (torch.where(where, steady, -30).amax((1, 2)) for where in (clear, ~good))
    peaks = functional.softplus(stray) + functional.softplus(1 - hit) * has_defect

    step = CELL_PX // 2
    differs = functional.max_pool2d(defective[:, None], step)
    alike = 1 - functional.max_pool2d((~good).float()[:, None], step)
    contrastive = 0.5 * alike * distance**2 + 0.5 * differs * (MARGIN - distance).relu() ** 2
    wanted = torch.where(good | ignored, -1, labels.long() - 1)[
        :, step // 2 :: step, step // 2 :: step
    ]
    naming = functional.cross_entropy(kinds, wanted, ignore_index=-1, reduction="sum")
    naming = naming / (wanted >= 0).sum().clamp(min=1)
    loss = 2 * cross_entropy + dice.mean() + 0.3 * peaks.mean() + naming + contrastive.mean()
    return loss, peaks.detach()


def _split(pairs: Sequence[Pair]) -> tuple[list[Pair], list[Pair]]:
    """One group in ten of those with defects is held out, and one in ten of the rest."""
    spoiled = sorted({pair.group for pair in pairs if pair.labels})
    if len(spoiled) < 2:
        raise BadInput(
            "training needs defects on at least two boards, to hold one out; files whose names "
            "agree up to the last underscore count as one board"
        )
    held_out = {*spoiled[::10], *sorted({pair.group for pair in pairs} - set(spoiled))[1::10]}
    fitting = [pair for pair in pairs if pair.group not in held_out]
    return fitting, [pair for pair in pairs if pair.group in held_out]


def _fingerprint(pairs: Sequence[Pair], start: Path | None) -> str:
    labels = repr([[(label.kind, label.box) for label in pair.labels] for pair in pairs])
    weights = (start / WEIGHTS).read_bytes() if start else b""
    pictures = (picture[::7, ::7] for pair in pairs for picture in (pair.found, pair.golden))
    return fingerprint([weights, labels.encode(), *pictures])


def take_weights(network: SiameseNetwork, model: Path, *, with_classes: bool = False) -> None:
    if not (model / WEIGHTS).is_file():
        raise BadInput(f"{model}: no {WEIGHTS} to start from; name a Siamese model's folder")
    weights = {
        k: v
        for k, v in load_file(model / WEIGHTS).items()
        if with_classes or not k.startswith("kind.")
    }
    network.load_state_dict(network.state_dict() | weights)


class _InTraining:
    def __init__(self, network: Exported, classes: Sequence[str]) -> None:
        self._network, self.classes = network, tuple(classes)

    @torch.no_grad()
    def compare(
        self, golden: Array, found: Array, rim_px: int = 0, variation: Array | None = None
    ) -> Answer:
        crops = golden, found, np.zeros_like(golden) if variation is None else variation
        outputs = self._network(*map(torch.from_numpy, crops))
        return Answer(*(output.numpy() for output in outputs)).without_rim(rim_px)


def _validate(
    network: Exported, pairs: Sequence[Pair], classes: Sequence[str]
) -> tuple[float, dict[str, float]]:
    """The threshold with the best F-score on whole held-out pairs, and its rates."""
    model = _InTraining(network, classes)
    outcomes = [
        scoring.Outcome(
            pair.name,
            pair.labels,
            find_calls(compare_whole(model, pair.golden, pair.found, pair.variation), classes),
        )
        for pair in pairs
    ]
    scores = scoring.f_scores(outcomes, THRESHOLDS, named=len(classes) > 1)
    # Few pairs leave a plateau, and its middle is the safest place on it.
    plateau = np.flatnonzero(scores >= scores.max() - 0.003)
    best = (plateau[0] + plateau[-1] + 1) // 2
    escapes, false_calls = scoring.trade_off(outcomes, THRESHOLDS)
    rates = {
        "f_score": scores[best],
        "escape_rate": escapes[best] / sum(len(pair.labels) for pair in pairs),
        "false_calls_per_pair": false_calls[best] / len(pairs),
    }
    threshold = 1 / (1 + np.exp(-THRESHOLDS[best]))
    return round(float(threshold), 7), {name: round(float(v), 4) for name, v in rates.items()}
