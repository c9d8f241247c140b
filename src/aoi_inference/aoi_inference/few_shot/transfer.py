"""A meta-trained model's folder, and that model joined with its backbone."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from safetensors.numpy import load_file, save
from torch import nn

from aoi_core.errors import BadInput
from aoi_core.geometry import Array
from aoi_core.revisions import digest, new_folder
from aoi_core.schema import Schema, read_versioned, write_yaml
from aoi_inference.backbone import BACKBONES, fetch_weights, read_weights
from aoi_inference.few_shot.segmenter import BACKBONE
from aoi_inference.runtime import MANIFEST, WEIGHTS
from aoi_inference.torch_layers import as_arrays

SHIPPED = Path(__file__).with_name("weights")


class TransferManifest(Schema):
    format: int = 1
    kind: Literal["few_shot"] = "few_shot"
    backbone: Literal["resnet18", "vgg16"]
    weights_digest: str
    classes: int
    steps: int
    seed: int
    held_out_iou: float


def write_transfer(folder: Path, network: nn.Module, **about: Any) -> None:
    state = {name: value for name, value in network.state_dict().items() if value.ndim}
    with new_folder(folder) as draft:
        (draft / WEIGHTS).write_bytes(save(as_arrays(state)))
        manifest = TransferManifest(weights_digest=digest([draft / WEIGHTS]), **about)
        write_yaml(draft / MANIFEST, manifest)


def load_network(
    model: str = "resnet18",
    backbone: Path | None = None,
    say: Callable[[str], object] | None = None,
) -> dict[str, Array]:
    """`model` is a shipped one's backbone, or a folder."""
    folder = SHIPPED / model if model in BACKBONES else Path(model)
    if not folder.is_dir():
        shipped = " or ".join(path.name for path in sorted(SHIPPED.iterdir()))
        raise BadInput(f"{model}: not {shipped}, nor a folder made by `aoi train few-shot`")
    manifest = read_versioned(TransferManifest, folder / MANIFEST, format_version=1)
    if digest([folder / WEIGHTS]) != manifest.weights_digest:
        raise BadInput(f"{folder}: {WEIGHTS} does not match {MANIFEST}; copy the model again")
    which = BACKBONES[manifest.backbone]
    pretrained = read_weights(backbone or fetch_weights(say, which), which)
    network = {f"{BACKBONE}{name}": values.astype("f2") for name, values in pretrained.items()}
    return network | load_file(folder / WEIGHTS)
