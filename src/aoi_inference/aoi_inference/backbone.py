"""Networks pretrained on ImageNet, from the model hub or from a folder."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from aoi_core.errors import BadInput, NotReady, check_is_file
from aoi_core.geometry import Array
from aoi_inference import resnet
from aoi_inference.runtime import open_session

FILE = "model.safetensors"


class Pretrained(NamedTuple):
    repository: str
    megabytes: int
    sha256: str


RESNET18 = Pretrained(
    "timm/resnet18.tv_in1k", 47, "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81"
)
VGG16 = Pretrained(
    "timm/vgg16.tv_in1k", 553, "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8"
)
BACKBONES = {"resnet18": RESNET18, "vgg16": VGG16}


def fetch_weights(say: Callable[[str], object] | None, which: Pretrained = RESNET18) -> Path:
    """From the hub's cache on this machine. With someone to `say` it to, it may be downloaded."""
    import huggingface_hub as hub

    if isinstance(cached := hub.try_to_load_from_cache(which.repository, FILE), str):
        return Path(cached)
    if say is None:
        raise NotReady(
            f"{which.repository} is not on this machine, and a running cell downloads nothing; "
            "run `aoi models fetch`"
        )
    say(f"Downloading {which.repository} ({which.megabytes} MB) from the Hugging Face hub.")
    hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        return Path(hub.hf_hub_download(which.repository, FILE, token=False))
    except Exception as error:
        raise NotReady(
            f"{which.repository} cannot be downloaded ({type(error).__name__}); check the network, "
            f"or copy its {FILE} here and name it with --backbone"
        ) from None


def read_weights(weights: Path, which: Pretrained = RESNET18) -> dict[str, Array]:
    """The convolutions alone."""
    from safetensors import safe_open

    path = weights / FILE if weights.is_dir() else weights
    check_is_file(path)
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != which.sha256:
            raise BadInput(f"{weights}: not the {FILE} of {which.repository}; download it again")
    with safe_open(path, "numpy") as stored:
        names = stored.keys()
        if which == VGG16:
            return {name: stored.get_tensor(name) for name in names if name.startswith("features")}
        return resnet.folded({name: stored.get_tensor(name) for name in names})


def backbone_from(weights: Path) -> bytes:
    """The ResNet's first three stages as an ONNX file."""
    layers = resnet.OnnxLayers(read_weights(weights))
    return layers.file(["image"], resnet.levels(layers, "image", 3)[1:])


class Backbone:
    def __init__(self, onnx_file: bytes) -> None:
        self._session = open_session(onnx_file, threads=0)

    def features(self, image: Array) -> list[Array]:
        """Rows, columns and channels, at a quarter, an eighth and a sixteenth of the size."""
        outputs = self._session.run(None, {"image": resnet.as_input(image[None])})
        return [level[0].transpose(1, 2, 0) for level in outputs]
