"""Fits a base learner to a few examples, and then adapts scale, shift and fusion along with it."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aoi_core.background import Progress
from aoi_core.geometry import Array
from aoi_inference.few_shot.network import CHANNELS, Transfer, base_log_odds, segmentation_loss
from aoi_inference.few_shot.segmenter import Network, Segmenter
from aoi_inference.few_shot.support import Example, typical_area
from aoi_inference.few_shot.taught import BaseLearner
from aoi_inference.few_shot.views import Views
from aoi_inference.torch_layers import as_arrays, as_batch, as_tensor, has_fast_bfloat16

VIEWS, VIEW_PX = 16, 192
SAMPLES = {"defect": 200, "rim": 150, "anywhere": 200, "alike": 250}
"""Pixels per view."""
HIDDEN, STEPS, BATCH, RATE, DROPOUT, BACKBONE_GAIN = 32, 150, 384, 2e-3, 0.5, 0.7
ADAPTING_STEPS, ADAPTING_VIEWS, ADAPTING_PX, ADAPTING_RATE = 200, 4, 96, 1.5e-3


def fit_base_learner(
    network: Network,
    examples: Sequence[Example],
    *,
    good: Sequence[Array] = (),
    seed: int = 0,
    progress: Progress = lambda *_: None,
) -> BaseLearner:
    """`good` pictures show no such defect."""
    torch.manual_seed(seed)
    views, transfer = Views(examples, good, seed), network.transfer()
    columns, truths, contrasts = list[Tensor](), list[Tensor](), list[Tensor]()
    for number in range(VIEWS):
        progress("Reading the examples' features", number / VIEWS)
        levels, truth = _seen(transfer, *views(1, VIEW_PX))
        chosen = _choose(levels[0][0], truth[0], contrasts, views.rng)
        columns.append(_columns(levels, chosen))
        truths.append(truth.flatten()[chosen])
    head = _fit_head(torch.cat(columns), torch.cat(truths))
    _adapt(transfer, head, views, progress)
    weights = as_arrays(dict(transfer.named_parameters()) | head)
    learner = BaseLearner(weights, views.scale, typical_area(examples))
    segmenter = Segmenter(network, learner)
    peaks = [segmenter.log_odds(e.image, e.mask)[e.mask].max() for e in examples[-10:]]
    return learner._replace(peak=float(np.median(peaks)))


def _seen(transfer: Transfer, pictures: Array, masks: Array) -> tuple[list[Tensor], Tensor]:
    device = transfer.scales[0].device
    return transfer(as_batch(pictures, device)), functional.avg_pool2d(as_tensor(masks, device), 2)


def _choose(
    fused: Tensor, truth: Tensor, contrasts: list[Tensor], rng: np.random.Generator
) -> Tensor:
    """Of the good pixels, those most like the defects so far teach the most."""
    rim = functional.max_pool2d(truth[None], 9, 1, 4).flatten() > 0.5
    inside, fused = truth.flatten() > 0.5, fused.flatten(1).T
    if inside.any() and not inside.all():
        contrasts.append(fused[inside].mean(0) - fused[~inside].mean(0))
    likeness = fused @ torch.stack(contrasts).mean(0) if contrasts else fused[:, 0]
    pools = {
        "defect": inside.nonzero()[:, 0],
        "rim": (rim & ~inside).nonzero()[:, 0],
        "anywhere": (~inside).nonzero()[:, 0],
        "alike": likeness.masked_fill(rim, -math.inf).topk(len(rim) // 16).indices,
    }
    return torch.cat([p[rng.permutation(len(p))[: SAMPLES[name]]] for name, p in pools.items()])


def _columns(levels: Sequence[Tensor], chosen: Tensor) -> Tensor:
    side = levels[0].shape[-1]
    grid = (torch.stack([chosen % side, chosen // side], 1)[None, None] + 0.5) * 2 / side - 1
    sampled = [
        functional.grid_sample(level, grid, padding_mode="border", align_corners=False)[0, :, 0]
        for level in levels
    ]
    return torch.cat(sampled).T.contiguous()


def _fit_head(columns: Tensor, truth: Tensor) -> dict[str, Tensor]:
    mean, spread = columns[::7].mean(0), columns[::7].std(0)
    gain = 1 / (spread + 0.2 * spread.mean() + 1e-6)
    gain[CHANNELS:] *= BACKBONE_GAIN
    hidden, output = torch.nn.Linear(len(mean), HIDDEN), torch.nn.Linear(HIDDEN, 1)
    head = torch.nn.Sequential(hidden, torch.nn.ReLU(), output).to(truth.device)
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.1, fused=True)
    for step in range(STEPS):
        optimiser.param_groups[0]["lr"] = RATE * (1 - step / STEPS)
        batch = torch.randint(len(truth), (BATCH,))
        # Eight masks of channels do as well as one a pixel, at a fraction of the cost.
        kept = functional.dropout(gain.expand(8, 1, -1), DROPOUT)
        inputs = (columns[batch] - mean).view(8, BATCH // 8, -1) * kept
        optimiser.zero_grad()
        segmentation_loss(head(inputs).flatten(), truth[batch]).backward()  # type: ignore[no-untyped-call]
        optimiser.step()
    kernel = hidden.weight * gain
    weights = {"hidden.weight": kernel, "hidden.bias": hidden.bias - kernel @ mean}
    weights |= dict(output.named_parameters("output"))
    return {name: values.detach().requires_grad_() for name, values in weights.items()}


def _adapt(transfer: Transfer, head: dict[str, Tensor], views: Views, progress: Progress) -> None:
    groups = [
        {"params": [*transfer.scales, *transfer.shifts], "lr": 30 * ADAPTING_RATE},
        {"params": [*transfer.reducers.parameters(), *transfer.units.parameters()]},
        {"params": list(head.values()), "lr": ADAPTING_RATE / 2},
    ]
    transfer.requires_grad_()
    if in_bfloat16 := has_fast_bfloat16(transfer.scales[0].device):
        transfer.lower_precision()
    optimiser = torch.optim.Adam(groups, ADAPTING_RATE, fused=True)  # type: ignore[arg-type]
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min(1, (step + 1) / 6) * (1 - step / ADAPTING_STEPS)
    )
    for step in range(ADAPTING_STEPS):
        progress("Learning from the masks", step / ADAPTING_STEPS)
        with torch.autocast("cpu", enabled=in_bfloat16):
            levels, truth = _seen(transfer, *views(ADAPTING_VIEWS, ADAPTING_PX))
            log_odds = base_log_odds(head, levels)
        optimiser.zero_grad()
        segmentation_loss(log_odds.float(), truth).backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()
