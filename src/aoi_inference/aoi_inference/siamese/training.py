"""Trains the Siamese network, resumably, and exports it as a model folder."""

import math
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional

from aoi_core.errors import BadInput
from aoi_core.revisions import digest, new_folder
from aoi_core.schema import write_yaml
from aoi_inference.siamese.model import MANIFEST, NETWORK, Manifest
from aoi_inference.siamese.network import DefectProbability, SiameseNetwork
from aoi_inference.siamese.samples import IGNORED, Pair, draw_sample, read_pairs

BATCH = 16
MARGIN = 0.5
PEAK_LEARNING_RATE = 3e-3
CHECKPOINT_EVERY = 250
GOOD_PER_DEFECTIVE = 10
"""The screen hands the network many more good crops than defective ones."""


def train(
    data: Path,
    model: Path,
    *,
    steps: int,
    seed: int = 0,
    on_step: Callable[[int, float], None] = lambda step, loss: None,
) -> SiameseNetwork:
    """Train on a folder of pairs and write `model`. Run again, it resumes where it stopped."""
    if model.exists():
        raise BadInput(f"{model}: already exists, and models are never overwritten")
    pairs = read_pairs(data)
    fitting, validation = _split(pairs)
    torch.manual_seed(seed)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network = SiameseNetwork().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02)
    checkpoint = model.with_name(f"{model.name}.{len(pairs)}-{steps}-{seed}.checkpoint")
    for step in range(_resume(checkpoint, network, optimiser), steps):
        rate = min(1, (step + 1) / 200) * (1 + math.cos(math.pi * step / steps)) / 2
        optimiser.param_groups[0]["lr"] = PEAK_LEARNING_RATE * rate
        golden, found, labels = (x.to(device) for x in _batch(fitting, [seed, 0, step]))
        with torch.autocast(device.type, torch.bfloat16, enabled=_has_fast_bfloat16(device)):
            logits, distance = network(*(x.permute(0, 3, 1, 2).float() for x in (golden, found)))
        loss = siamese_loss(logits.float(), distance, labels)
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        if (step + 1) % CHECKPOINT_EVERY == 0:
            _save(checkpoint, network, optimiser, step + 1)
        on_step(step + 1, loss.item())
    exported = DefectProbability(network.cpu()).eval()
    threshold, scores = _validate(exported, validation, batches=min(600, max(4, steps // 10)))
    with new_folder(model) as draft:
        _export(exported, draft / NETWORK)
        manifest = Manifest(
            network_digest=digest([draft / NETWORK]),
            threshold=threshold,
            pairs=len(pairs),
            steps=steps,
            seed=seed,
            validation=scores,
        )
        write_yaml(draft / MANIFEST, manifest)
    checkpoint.unlink(missing_ok=True)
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


def _save(path: Path, network: SiameseNetwork, optimiser: torch.optim.AdamW, step: int) -> None:
    tensors = {"step": torch.tensor(step)}
    tensors |= {f"network/{name}": value for name, value in network.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": value for name, value in state.items()}
    draft = path.with_suffix(".draft")
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file({name: value.contiguous() for name, value in tensors.items()}, draft)
    draft.replace(path)


def _resume(path: Path, network: SiameseNetwork, optimiser: torch.optim.AdamW) -> int:
    if not path.exists():
        return 0
    tensors = load_file(path)
    network.load_state_dict({name: tensors[f"network/{name}"] for name in network.state_dict()})
    state = optimiser.state_dict()
    for key, value in tensors.items():
        if key.startswith("optimiser/"):
            _, index, name = key.split("/")
            state["state"].setdefault(int(index), {})[name] = value
    optimiser.load_state_dict(state)
    return int(tensors["step"])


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


def _export(network: DefectProbability, path: Path) -> None:
    example = torch.zeros((1, 64, 64, 3), dtype=torch.uint8)
    axes = {0: "crops", 1: "rows", 2: "columns"}
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter leaves no source paths in the file, and needs no more packages.
        torch.onnx.export(
            network,
            (example, example.clone()),
            path,
            input_names=["golden", "found"],
            output_names=["probability"],
            dynamic_axes={"golden": axes, "found": axes, "probability": axes},
            opset_version=17,
            dynamo=False,
        )
