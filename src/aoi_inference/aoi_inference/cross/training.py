"""Trains the nine-point network on a folder of pictures and their `points.csv`."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aoi_core.errors import BadInput
from aoi_core.geometry import Array
from aoi_core.images import grey, read_image
from aoi_inference.cross.model import SIDE_PX, prepared
from aoi_inference.cross.network import (
    CrossProbability,
    NinePointNetwork,
    cell_middles_px,
)
from aoi_inference.fitting import OnStep, check_new, checkpoint_for, fingerprint, fit, write_model

BATCH = 12
Sample = tuple[Array, Array]
"""A picture and its nine points, which are NaN if it has no cross."""
# No arm is the first, so the points may be numbered from any of the four.
_NUMBERINGS = [[0, *np.roll(np.arange(1, 9), 2 * turn).tolist()] for turn in range(4)]


def train(
    data: Path, model: Path, *, steps: int, seed: int = 0, on_step: OnStep = lambda *_: None
) -> NinePointNetwork:
    """Write `model`. Run again, it resumes where it stopped."""
    check_new(model)
    samples = _read_samples(data)
    held_out = len(samples) // 20 + 1
    validation, fitting = samples[:held_out], samples[held_out:]
    torch.manual_seed(seed)
    network = NinePointNetwork()

    def loss_at(step: int, device: torch.device) -> Tensor:
        rng = np.random.default_rng([seed, step])
        chosen = [_varied(fitting[int(i)], rng) for i in rng.integers(len(fitting), size=BATCH)]
        pictures, points = (x.to(device) for x in _tensors(chosen))
        logits, guesses = network(pictures)
        return nine_point_loss(logits, guesses, points)

    content = fingerprint(each for sample in samples for each in sample)
    with checkpoint_for(model, content, steps, seed) as checkpoint:
        fit(network, loss_at, steps=steps, checkpoint=checkpoint, on_step=on_step)
        exported = CrossProbability(network).eval()
        threshold, scores = _validate(exported, validation)
        write_model(
            model,
            exported,
            inputs={"picture": torch.zeros((1, 1, SIDE_PX, SIDE_PX))},
            outputs=["probability", "points"],
            free_axes=(),
            kind="cross",
            threshold=threshold,
            samples=len(samples),
            steps=steps,
            seed=seed,
            validation=scores,
        )
    return network


def nine_point_loss(logits: Tensor, points: Tensor, truth: Tensor) -> Tensor:
    """Cross-entropy on the cells, and absolute error on the points of those near the centre."""
    distance = (cell_middles_px(logits) - truth[:, None, None, 0]).norm(dim=-1).nan_to_num(1e3)
    wanted = torch.exp(-0.5 * (distance / 6) ** 4)
    presence = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="sum")
    near = distance < 10
    numbered = truth[near.nonzero()[:, 0]][:, _NUMBERINGS]
    errors = (points[near][:, None] - numbered).abs().mean(-1)
    error = (errors.mean(-1) + 0.5 * errors[..., 0]).min(1).values
    return (presence + 0.15 * error.sum()) / len(logits)


def _read_samples(folder: Path) -> list[Sample]:
    try:
        with (folder / "points.csv").open(encoding="utf-8") as file:
            rows = [(name, np.array(xy, float).reshape(9, 2)) for name, *xy in csv.reader(file)]
    except (OSError, ValueError):
        rows = []
    if len(rows) < 2:
        raise BadInput(f"{folder}: not a set made by `aoi render crosses`")
    return [(grey(read_image(folder / name)), points) for name, points in rows]


def _varied(sample: Sample, rng: np.random.Generator) -> Sample:
    picture, points = sample
    for _ in range(rng.integers(4)):
        picture = np.rot90(picture)
        points = np.column_stack([points[:, 1], SIDE_PX - 1 - points[:, 0]])
    return (255 - picture if rng.random() < 0.5 else picture), points


def _tensors(samples: Sequence[Sample]) -> tuple[Tensor, Tensor]:
    pictures = np.stack([prepared(np.ascontiguousarray(picture)) for picture, _ in samples])
    points = np.stack([points for _, points in samples]).astype(np.float32)
    return torch.from_numpy(pictures[:, None]), torch.from_numpy(points)


@torch.no_grad()
def _validate(
    network: CrossProbability, samples: Sequence[Sample]
) -> tuple[float, dict[str, float]]:
    """A threshold that keeps 99% of the crosses, since the fit that follows weeds out the rest."""
    peaks, errors_px = np.zeros(len(samples)), np.zeros(len(samples))
    for index, sample in enumerate(samples):
        [probability], [points] = network(_tensors([sample])[0])
        peaks[index] = probability.max()
        centre = points.flatten(0, 1)[probability.argmax(), 0].numpy()
        errors_px[index] = np.linalg.norm(centre - sample[1][0])
    has_cross = np.isfinite(errors_px)
    if has_cross.all() or not has_cross.any():
        raise BadInput("the validation pictures must be both with and without a cross")
    threshold = float(np.clip(np.percentile(peaks[has_cross], 1), 0.02, 0.5))
    scores = {
        "median_error_px": np.median(errors_px[has_cross]),
        "false_call_rate": (peaks[~has_cross] >= threshold).mean(),
    }
    return round(threshold, 3), {name: round(float(value), 4) for name, value in scores.items()}
