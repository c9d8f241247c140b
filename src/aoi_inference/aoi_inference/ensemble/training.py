"""Trains each member of an ensemble on its own four fifths of the crops."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aoi_core.errors import BadInput
from aoi_core.geometry import Array
from aoi_inference.ensemble.flaws import GoodCrop
from aoi_inference.ensemble.model import KIND
from aoi_inference.ensemble.network import CELL_PX, Ensemble
from aoi_inference.fitting import OnStep, checkpoint_for, fit, revision_to_train, write_model
from aoi_inference.incremental.crops import SIDE_PX, Crop
from aoi_inference.torch_layers import as_tensor

BATCH, BAG, SMOOTHING, LOCATING = 24, 0.8, 0.05, 0.5
INVENTED = 0.4
"""The share of good crops with an invented flaw. As many more are shown as they are."""
BEND_PX, _KNOT_PX = 1.0, 16
_AXIS = (np.arange(SIDE_PX // _KNOT_PX + 2) - 0.5) * _KNOT_PX - 0.5
_KNOTS, _INNER = np.dstack(np.meshgrid(_AXIS, _AXIS, 1)), slice(_KNOT_PX, -_KNOT_PX)
GOOD_NAMES = ("good", "normal", "ok", "pass")


def train(
    classes: Mapping[str, Sequence[Crop]],
    folder: Path,
    *,
    steps: int,
    members: int = 5,
    good: str | None = None,
    bag: float = BAG,
    seed: int = 0,
    on_step: OnStep = lambda *_: None,
) -> Path:
    """Adds a revision to `folder`. Run again, it resumes where it stopped."""
    revision, good = revision_to_train(folder, KIND), _good_class(list(classes), good)
    if len(classes) < 2 or min(map(len, classes.values())) < 2:
        raise BadInput("an ensemble needs two classes or more, with two pictures or more of each")
    stacks = [np.stack([crop.found for crop in crops]) for crops in classes.values()]
    choices, is_upright = np.random.default_rng(seed), _lie_alike(np.concatenate(stacks))
    bags = [
        [choices.permutation(len(stack))[: max(round(bag * len(stack)), 1)] for stack in stacks]
        for _ in range(members)
    ]
    torch.manual_seed(seed)
    is_good = [name == good for name in classes]
    network = Ensemble(members, is_good)
    good_label = is_good.index(True) if good else 0
    good_crop = lru_cache(2000)(lambda number: GoodCrop(stacks[good_label][number]))
    invented = INVENTED if good and good_crop(0).shows_an_object else 0

    def example(own: Sequence[Array], rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """A crop, the classes that are right for it, and how much of each cell is flawed."""
        label, lot = int(rng.integers(len(stacks))), rng.random()
        label = good_label if lot < 2 * invented else label
        crop = stacks[label][number := rng.choice(own[label])]
        # Where a real flaw is, is not known.
        where = np.full(crop.shape[:2], 0 if is_good[label] else np.nan)
        right = np.arange(len(stacks)) == label
        if lot < invented:
            crop, where = good_crop(number).flawed(rng)
            right ^= where.any()
        crop, where = _varied(crop, where, rng, is_upright)
        cells = cv2.resize(
            where, None, fx=1 / CELL_PX, fy=1 / CELL_PX, interpolation=cv2.INTER_AREA
        )
        return crop, right, cells.ravel()

    def loss_at(step: int, device: torch.device) -> Tensor:
        rng, losses = np.random.default_rng([seed, step]), []
        for member, own in zip(network.members, bags, strict=True):
            examples = (example(own, rng) for _ in range(BATCH))
            crops, *truths = map(np.stack, zip(*examples, strict=True))
            said = member(as_tensor(crops.transpose(0, 3, 1, 2), device))
            losses.append(_loss(*said, *(torch.tensor(each, device=device) for each in truths)))
        return torch.stack(losses).mean()

    samples = sum(map(len, stacks))
    content = sum(crop.digest * n for n, own in enumerate(classes.values(), 1) for crop in own)
    with checkpoint_for(revision, content % 10**9, good_label, members, steps, seed) as checkpoint:
        fit(network, loss_at, steps=steps, checkpoint=checkpoint, on_step=on_step, warm_up=30)
        write_model(
            revision,
            network,
            inputs={"crops": torch.zeros((1, 3, SIDE_PX, SIDE_PX))},
            outputs=["probabilities"],
            free_axes=(0,),
            kind=KIND,
            threshold=0.5,
            classes=list(classes),
            good=good,
            samples=samples,
            steps=steps,
            seed=seed,
            validation={},
        )
    return revision


def _good_class(names: Sequence[str], given: str | None) -> str | None:
    wanted = (given.casefold(),) if given else GOOD_NAMES
    found = [name for name in names if name.casefold() in wanted]
    if len(found) > 1 or (given and not found):
        raise BadInput(f"--good must name one of the classes: {', '.join(names)}")
    return found[0] if found else None


def _lie_alike(crops: Array) -> bool:
    """Objects that lie at any angle have a mean picture that is the same when it is turned."""
    mean = crops.mean(axis=0)
    spread = np.square(crops[:200] - mean).mean()
    return bool(np.square(mean - np.rot90(mean)).mean() > (0.25 + 6 / len(crops)) * spread)


def _loss(logits: Tensor, cells: Tensor, right: Tensor, flawed: Tensor) -> Tensor:
    logs = logits.log_softmax(1)
    likelihood = logs.masked_fill(~right, -torch.inf).logsumexp(1).mean()
    # A cell that a flaw only grazes could be either.
    known = (flawed == 0) | (flawed > 0.05)
    locating = functional.binary_cross_entropy_with_logits(
        cells[known], (flawed[known] > 0).float(), reduction="sum"
    )
    return LOCATING * locating / len(cells) - (1 - SMOOTHING) * likelihood - SMOOTHING * logs.mean()


def _varied(
    crop: Array, mask: Array, rng: np.random.Generator, is_upright: bool
) -> tuple[Array, Array]:
    middle = (SIDE_PX - 1) / 2
    angle = rng.uniform(-1, 1) * (15 if is_upright else 180)
    warp: Array = cv2.getRotationMatrix2D((middle, middle), angle, rng.uniform(0.9, 1.1))
    warp[:, 2] += rng.uniform(-3, 3, 2)
    if not is_upright and rng.random() < 0.5:
        warp = warp @ [[-1, 0, SIDE_PX - 1], [0, 1, 0], [0, 0, 1]]
    # Parts bend, and no two are seen from quite the same side.
    knots = _KNOTS @ warp.T + rng.normal(0, BEND_PX, (*_KNOTS.shape[:2], 2))
    places = cv2.resize(knots.astype(np.float32), None, fx=_KNOT_PX, fy=_KNOT_PX)[_INNER, _INNER]
    crop, mask = (
        cv2.remap(
            each.astype(np.float32), places, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
        )
        for each in (crop, mask)
    )
    return crop * np.float32(rng.uniform(0.85, 1.15)), mask
