"""Learns scale, shift and fusion on episodes of base classes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aoi_core.errors import BadInput
from aoi_core.geometry import Array, Box, translation
from aoi_core.images import resampled
from aoi_inference.few_shot.network import Transfer, segmentation_loss
from aoi_inference.few_shot.support import Example, working_scale
from aoi_inference.few_shot.transfer import write_transfer
from aoi_inference.fitting import OnStep, check_new, checkpoint_for, fingerprint, fit
from aoi_inference.resnet import Weights
from aoi_inference.torch_layers import as_batch, as_tensor, as_tensors, best_device

CROP_PX, SHOTS, QUERIES = 96, 2, 2
CLASSES_A_STEP, HELD_OUT_EVERY = 2, 25
RIDGE = 0.02


def meta_train(
    classes: Mapping[str, Sequence[Example]],
    model: Path,
    *,
    backbone: str,
    weights: Weights,
    steps: int,
    seed: int,
    on_step: OnStep,
) -> None:
    check_new(model)
    if len(classes) < 2:
        raise BadInput("meta-training needs two or more classes, each in a folder")
    if few := [name for name, examples in classes.items() if len(examples) < SHOTS + QUERIES]:
        raise BadInput(f"{few[0]}: meta-training needs {SHOTS + QUERIES} pictures a class")
    every = [(examples, working_scale(examples)) for examples in classes.values()]
    taught = [each for number, each in enumerate(every) if number % HELD_OUT_EVERY]
    torch.manual_seed(seed)
    network = Transfer(as_tensors(weights, best_device()))

    def loss_at(step: int, device: torch.device) -> Tensor:
        rng = np.random.default_rng([seed, step])
        chosen = [taught[n] for n in rng.integers(len(taught), size=CLASSES_A_STEP)]
        answers = _episodes(network, chosen, rng, device)
        return torch.stack([segmentation_loss(*answer) for answer in answers]).mean()

    content = fingerprint(a for own, _ in taught for each in own for a in (each.image, each.mask))
    with checkpoint_for(model, backbone, content, steps, seed) as checkpoint:
        fit(network, loss_at, steps=steps, checkpoint=checkpoint, on_step=on_step)
        network.to(best_device())
        with torch.no_grad():
            rng, overlaps = np.random.default_rng(seed), []
            for each in every[::HELD_OUT_EVERY]:
                [(log_odds, truth)] = _episodes(network, [each], rng, best_device())
                called, true = log_odds > 0, truth > 0.5
                overlaps.append(float((called & true).sum() / (called | true).sum().clamp(1)))
        about = {"backbone": backbone, "classes": len(taught), "steps": steps, "seed": seed}
        write_transfer(model, network, **about, held_out_iou=round(float(np.mean(overlaps)), 4))


def _episodes(
    network: Transfer,
    classes: Sequence[tuple[Sequence[Example], float]],
    rng: np.random.Generator,
    device: torch.device,
) -> list[tuple[Tensor, Tensor]]:
    """Per class, the queries' log-odds by a base learner fitted on the support, and the truth."""
    crops = [
        _crop(examples[n], scale, rng)
        for examples, scale in classes
        for n in rng.permutation(len(examples))[: SHOTS + QUERIES]
    ]
    pictures, masks = map(np.array, zip(*crops, strict=True))
    fused = functional.pad(
        network(as_batch(pictures, device))[0].permute(0, 2, 3, 1), (0, 1), value=1
    )
    truths = functional.avg_pool2d(as_tensor(masks, device), 2)
    return [
        (x[SHOTS:] @ _ridge(x[:SHOTS].flatten(0, 2), truth[:SHOTS].flatten()), truth[SHOTS:])
        for x, truth in zip(fused.chunk(len(classes)), truths.chunk(len(classes)), strict=True)
    ]


def _ridge(features: Tensor, truth: Tensor) -> Tensor:
    """In closed form, so that the queries' loss reaches the features through it."""
    share = truth.mean().clamp(1e-3, 1 - 1e-3)
    weights = truth / share.sqrt() + (1 - truth) / (1 - share).sqrt()
    weighted = features.T * (weights / weights.sum())
    penalty = RIDGE * torch.eye(len(weighted), device=truth.device)
    return torch.linalg.solve(weighted @ features + penalty, weighted @ (12 * truth - 6))


def _crop(example: Example, scale: float, rng: np.random.Generator) -> tuple[Array, Array]:
    inside = np.argwhere(example.mask)[:, ::-1]
    centre = inside[rng.integers(len(inside))]
    shift = rng.uniform(-0.35, 0.35, 2) * CROP_PX - CROP_PX / 2
    zoom = np.diag([*[rng.uniform(0.85, 1.18) / min(scale, 1.2)] * 2, 1])
    image_from_crop = translation(*centre) @ zoom @ translation(*shift)
    whole = Box(0, 0, CROP_PX, CROP_PX)
    picture = resampled(example.image, image_from_crop, whole)
    mask = resampled(example.mask * np.uint8(255), image_from_crop, whole) > 127
    return cv2.convertScaleAbs(picture, alpha=rng.uniform(0.8, 1.2)), mask
