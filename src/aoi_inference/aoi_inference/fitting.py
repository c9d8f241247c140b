"""What training any of the networks takes: a resumable loop, and writing the model's folder."""

import hashlib
import io
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save, save_file
from torch import Tensor, nn

from aoi_core.errors import BadInput
from aoi_core.geometry import Array
from aoi_core.revisions import digest, new_folder, newest_revision, next_revision
from aoi_core.schema import read_yaml, write_yaml
from aoi_inference.runtime import MANIFEST, NETWORK, SPECTRA, WEIGHTS, Manifest
from aoi_inference.torch_layers import best_device

PEAK_LEARNING_RATE = 3e-3
CHECKPOINT_EVERY = 250
OnStep = Callable[[int, float], object]


def convolution_block(
    inputs: int, outputs: int, *, stride: int = 1, dilation: int = 1
) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def revision_to_train(folder: Path, kind: str) -> Path:
    """The next in a folder of revisions of this kind of model."""
    newest = newest_revision(folder)
    if folder.is_file() or (folder / MANIFEST).exists():
        raise BadInput(f"{folder}: already exists; name a folder of revisions, or a new one")
    if newest and read_yaml(newest / MANIFEST).get("kind") != kind:
        raise BadInput(f"{folder}: holds another kind of model; name another folder")
    return next_revision(folder)


def check_new(model: Path) -> None:
    if model.exists():
        raise BadInput(f"{model}: already exists, and models are never overwritten")


def fingerprint(data: Iterable[Array | bytes]) -> str:
    """Changes with the data, so that a checkpoint of other data is not resumed."""
    total = hashlib.sha256()
    for each in data:
        total.update(each if isinstance(each, bytes) else each.tobytes())
    return total.hexdigest()[:12]


@contextmanager
def checkpoint_for(model: Path, *settings: object) -> Iterator[Path]:
    """A file beside the model that only the same settings resume from; gone once all is done."""
    path = model.with_name(f"{model.name}.{'-'.join(map(str, settings))}.checkpoint")
    yield path
    path.unlink(missing_ok=True)


def fit(
    network: nn.Module,
    loss_at: Callable[[int, torch.device], Tensor],
    *,
    steps: int,
    checkpoint: Path,
    on_step: OnStep,
    warm_up: int = 200,
) -> None:
    """`loss_at` must depend on the step alone, for a resumed run to equal an unbroken one."""
    device = best_device()
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02)
    for step in range(_resume(checkpoint, network, optimiser), steps):
        rate = min(1, (step + 1) / warm_up) * (1 + math.cos(math.pi * step / steps)) / 2
        optimiser.param_groups[0]["lr"] = PEAK_LEARNING_RATE * rate
        loss = loss_at(step, device)
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        if (step + 1) % CHECKPOINT_EVERY == 0:
            _save(checkpoint, network, optimiser, step + 1)
        on_step(step + 1, loss.item())
    network.cpu().eval()


def as_onnx(
    network: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    free_axes: Sequence[int],
) -> bytes:
    with io.BytesIO() as file, warnings.catch_warnings(action="ignore"):
        # The tracing exporter leaves no source paths in the file, and needs no more packages.
        torch.onnx.export(
            network,
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={name: list(free_axes) for name in (*inputs, *outputs)},
            opset_version=17,
            dynamo=False,
        )
        return file.getvalue()


def write_model(
    folder: Path,
    network: nn.Module,
    *,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    free_axes: Sequence[int],
    weights: Mapping[str, Tensor] | None = None,
    spectra: bytes | None = None,
    **about: Any,
) -> None:
    """`about` fills the manifest. `weights` let further training begin from this model."""
    with new_folder(folder) as draft:
        (draft / NETWORK).write_bytes(as_onnx(network, inputs, outputs, free_axes))
        if weights:
            (draft / WEIGHTS).write_bytes(save({k: v.contiguous() for k, v in weights.items()}))
        if spectra:
            (draft / SPECTRA).write_bytes(spectra)
            about["spectra_digest"] = digest([draft / SPECTRA])
        write_yaml(draft / MANIFEST, Manifest(network_digest=digest([draft / NETWORK]), **about))


def _save(path: Path, network: nn.Module, optimiser: torch.optim.AdamW, step: int) -> None:
    tensors = {"step": torch.tensor(step)}
    tensors |= {f"network/{name}": value for name, value in network.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": value for name, value in state.items()}
    draft = path.with_suffix(".draft")
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file({name: value.contiguous() for name, value in tensors.items()}, draft)
    draft.replace(path)


def _resume(path: Path, network: nn.Module, optimiser: torch.optim.AdamW) -> int:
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
