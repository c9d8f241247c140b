"""Trains a narrow network from nothing, for a classifier that needs no pretrained backbone."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from aoi_core.errors import BadInput
from aoi_core.geometry import Array
from aoi_inference import resnet
from aoi_inference.fitting import OnStep, check_new, checkpoint_for, fingerprint, fit
from aoi_inference.incremental.adapting import SHARPNESS, SMOOTHING, WITH_GOLDEN
from aoi_inference.incremental.classifier import Knowledge
from aoi_inference.incremental.crops import Crop
from aoi_inference.incremental.embedding import ADAPTED, FUSION
from aoi_inference.incremental.learning import learn, sorted_out
from aoi_inference.incremental.release import new_manifest
from aoi_inference.incremental.samples import as_vectors, fused, varied
from aoi_inference.incremental.store import save_knowledge
from aoi_inference.torch_layers import TorchLayers, as_arrays, as_batch, as_tensor

WIDTHS, BATCH = (24, 48, 96), 32


class _Network(nn.Module, TorchLayers):
    """Each convolution has a batch normalisation, which is folded into it at the end."""

    def __init__(self, classes: int) -> None:
        nn.Module.__init__(self)
        first, second, third = WIDTHS
        shapes = {"conv1": (3, first, 5), FUSION: (2 * second, second, 1)}
        stages = {"layer1": (first, first), "layer2": (first, second), "layer3": (second, third)}
        for stage, (takes, gives) in (stages | {ADAPTED: (second, third)}).items():
            shapes |= {f"{stage}.{b}.conv{c}": (gives, gives, 3) for b in (0, 1) for c in (1, 2)}
            shapes[f"{stage}.0.conv1"] = takes, gives, 3
            if takes != gives:
                shapes[f"{stage}.0.downsample.0"] = takes, gives, 1
        self._order = {name: number for number, name in enumerate(shapes)}
        self.convolutions = nn.ModuleList(
            nn.Conv2d(*shape, bias=False) for shape in shapes.values()
        )
        self.norms = nn.ModuleList(nn.BatchNorm2d(shape[1]) for shape in shapes.values())
        self.heads = nn.ModuleList(nn.Linear(third, classes) for _ in range(2))
        self.weights = {
            f"{n}.weight": c.get_parameter("weight")
            for n, c in zip(shapes, self.convolutions, strict=True)
        }

    def convolve(self, x: Tensor, name: str, stride: int = 1) -> Tensor:
        kernel = self.weights[f"{name}.weight"]
        return self.norms[self._order[name]](
            torch.conv2d(x, kernel, None, stride, kernel.shape[2] // 2)
        )

    def forward(self, pictures: Tensor, paired: Tensor) -> list[Tensor]:
        """Logits by the frozen stage and by the adapted. The golden crops follow the found."""
        found, golden = resnet.levels(self, pictures, 2)[2].chunk(2)
        both = fused(self, found, (found - golden) * paired[:, None, None, None])
        tops = resnet.stage(self, found, "layer3"), resnet.stage(self, both, ADAPTED)
        return [
            SHARPNESS * head(as_vectors(top)) for head, top in zip(self.heads, tops, strict=True)
        ]

    def folded(self) -> dict[str, Array]:
        weights = {}
        for name, norm in zip(self._order, self.norms, strict=True):
            state = norm.state_dict()
            gain = state["weight"] / (state["running_var"] + 1e-5).sqrt()
            weights[f"{name}.weight"] = self.weights[f"{name}.weight"] * gain[:, None, None, None]
            weights[f"{name}.bias"] = state["bias"] - state["running_mean"] * gain
        return as_arrays(weights)


def pretrain(
    classes: Mapping[str, Sequence[Crop]], model: Path, *, steps: int, seed: int, on_step: OnStep
) -> None:
    """Classes whose names begin with `_` shape the network, so that it keeps such crops apart
    from the others, but are not named.
    """
    check_new(model)
    named = {name: crops for name, crops in classes.items() if not name.startswith("_")}
    if len(named) < 2:
        raise BadInput("training needs two or more classes, each in a folder")
    taught = sorted_out(Knowledge({}), classes)[1]
    labels = np.array([each.label for each in taught])
    odds = 1 / np.bincount(labels)[labels]
    torch.manual_seed(seed)
    network = _Network(len(classes))

    def loss_at(step: int, device: torch.device) -> Tensor:
        rng = np.random.default_rng([seed, step])
        chosen = rng.choice(len(taught), BATCH, p=odds / odds.sum())
        pairs = np.array([varied(taught[n].crop, rng) for n in chosen])
        pictures = as_batch(np.concatenate([pairs[:, 0], pairs[:, 1]]), device)
        logits = torch.cat(network(pictures, as_tensor(rng.random(BATCH) < WITH_GOLDEN, device)))
        wanted = torch.as_tensor(np.tile(labels[chosen], 2), device=device)
        return functional.cross_entropy(logits, wanted, label_smoothing=SMOOTHING)

    content = fingerprint([labels, *(each.crop.found for each in taught)])
    with checkpoint_for(model, content, steps, seed) as checkpoint:
        fit(network, loss_at, steps=steps, checkpoint=checkpoint, on_step=on_step)
        blank = Knowledge(network.folded(), revision=f"nothing, for {steps} steps")
        new = learn(blank, named, seed=seed, is_trained=True)
        save_knowledge(new, new_manifest(blank, new, named, 0, seed), model / "0001")
