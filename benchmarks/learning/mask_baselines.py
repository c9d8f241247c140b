"""Few-shot segmentation by frozen-feature prototypes, and by plain fine-tuning.

Both get our backbone, our choice of scale, our varied views, and a second look turned round.
"""

import cv2
import numpy as np
import torch
from scipy.cluster.vq import kmeans2
from torch import nn
from torch.nn import functional

from aoi_core.geometry import Box
from aoi_inference.few_shot.network import STRIDE, backbone_levels, enlarged, segmentation_loss
from aoi_inference.few_shot.segmenter import both_ways
from aoi_inference.few_shot.support import working_scale
from aoi_inference.few_shot.views import Views
from aoi_inference.torch_layers import TorchLayers, as_batch, as_tensor, as_tensors, best_device

DEVICE = best_device()
LEVELS, PROTOTYPES, PROTOTYPE_VIEWS = (1, 2, 3), (32, 256), 20
"""Of the defect and of the background. Chosen on the development pictures, like those below."""
STEPS, BATCH, VIEW_PX, RATE = 200, 4, 96, 1e-4


def _asked(scores_of, scale, threshold=0):
    @torch.no_grad()
    def scores_in(image):
        size = Box.of(image).size
        scaled = [STRIDE * max(1, round(side * scale / STRIDE)) for side in size]
        how = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        scores = scores_of(as_batch(cv2.resize(image, scaled, interpolation=how)[None], DEVICE))
        return cv2.resize(scores[0].cpu().numpy(), size)

    return lambda image: both_ways(scores_in, image) > threshold


def _tensors(pictures, masks):
    return as_batch(pictures, DEVICE), as_tensor(masks, DEVICE)


@torch.no_grad()
def prototypes(backbone, examples, seed):
    """The threshold is the best one on the support."""
    weights, rng = as_tensors(backbone, DEVICE), np.random.default_rng(seed)
    pictures, masks = _tensors(*Views(examples, (), seed)(PROTOTYPE_VIEWS, 192))

    def described(x):
        levels = backbone_levels(TorchLayers(weights), x)
        chosen = [enlarged(functional.normalize(levels[n]), levels[1]) for n in LEVELS]
        return torch.cat(chosen, dim=1).permute(0, 2, 3, 1)

    cells, truth = described(pictures), functional.avg_pool2d(masks, 4)
    mean, inside = cells.mean((0, 1, 2)), truth >= min(0.5, truth.max())
    sides = []
    for own, count in zip((cells[inside], cells[truth == 0]), PROTOTYPES, strict=True):
        some = functional.normalize(own[rng.permutation(len(own))[:4000]] - mean).cpu().numpy()
        centres = kmeans2(some, min(count, len(some)), 5, minit="points", seed=seed)[0]
        sides.append(functional.normalize(as_tensor(centres, DEVICE)))

    def lead(cells):
        unit = functional.normalize(cells - mean, dim=3)
        return (unit @ sides[0].T).amax(3) - (unit @ sides[1].T).amax(3)

    leads = lead(cells)
    threshold = max(
        np.linspace(-0.2, 0.5, 36),
        key=lambda t: ((leads > t) & inside).sum() / ((leads > t) | inside).sum(),
    )
    return _asked(lambda x: lead(described(x)), working_scale(examples), threshold)


def fine_tuning(backbone, examples, seed):
    """Of the whole backbone, under a new feature pyramid."""
    torch.manual_seed(seed)
    views = Views(examples, (), seed)
    weights = {name: w.requires_grad_() for name, w in as_tensors(backbone, DEVICE).items()}
    blank = torch.zeros(1, 3, STRIDE, STRIDE, device=DEVICE)
    widths = [x.shape[1] for x in backbone_levels(TorchLayers(weights), blank)]
    sides = nn.ModuleList(nn.Conv2d(width, 32, 1) for width in widths)
    head = nn.Sequential(nn.ReLU(), nn.Conv2d(32, 32, 3, padding=1), nn.ReLU(), nn.Conv2d(32, 1, 1))

    def log_odds(x):
        levels = backbone_levels(TorchLayers(weights), x)
        total = sum(enlarged(side(v), levels[0]) for side, v in zip(sides, levels, strict=True))
        return head(total)[:, 0] - 2

    decoder = [*sides.to(DEVICE).parameters(), *head.to(DEVICE).parameters()]
    groups = [{"params": list(weights.values())}, {"params": decoder, "lr": 2e-3}]
    optimiser = torch.optim.Adam(groups, RATE, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, [RATE, 2e-3], STEPS, pct_start=0.1)
    for _ in range(STEPS):
        pictures, masks = _tensors(*views(BATCH, VIEW_PX))
        optimiser.zero_grad()
        segmentation_loss(log_odds(pictures), functional.avg_pool2d(masks, 2)).backward()
        optimiser.step()
        schedule.step()
    return _asked(log_odds, working_scale(examples))
