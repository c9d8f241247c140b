"""A ResNet-18 pretrained on ImageNet: fetched from the model hub, and run without PyTorch."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from aoi_core.errors import BadInput, NotReady
from aoi_core.geometry import Array
from aoi_inference.runtime import open_session

REPOSITORY, FILE = "timm/resnet18.tv_in1k", "model.safetensors"
SHA256 = "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81"
_MEAN, _DEVIATION = np.array([(123.7, 116.3, 103.5), (58.4, 57.1, 57.4)], np.float32)


def fetch_weights(say: Callable[[str], object]) -> Path:
    """From the hub's cache on this machine, or else downloaded into it."""
    import huggingface_hub as hub

    if isinstance(cached := hub.try_to_load_from_cache(REPOSITORY, FILE), str):
        return Path(cached)
    say(f"Downloading {REPOSITORY} (47 MB) from the Hugging Face hub.")
    hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        return Path(hub.hf_hub_download(REPOSITORY, FILE, token=False))
    except Exception as error:
        raise NotReady(
            f"{REPOSITORY} cannot be downloaded ({type(error).__name__}); check the network, or "
            f"copy its {FILE} here and name it with --backbone"
        ) from None


def backbone_from(weights: Path) -> bytes:
    """The first three stages as an ONNX file."""
    from safetensors.numpy import load

    stored = (weights / FILE if weights.is_dir() else weights).read_bytes()
    if hashlib.sha256(stored).hexdigest() != SHA256:
        raise BadInput(f"{weights}: not the {FILE} of {REPOSITORY}; download it again")
    return _as_onnx(load(stored))


class Backbone:
    def __init__(self, onnx_file: bytes) -> None:
        self._session = open_session(onnx_file, threads=0)

    def features(self, image: Array) -> list[Array]:
        """Rows, columns and channels, at a quarter, an eighth and a sixteenth of the size."""
        batch = ((image - _MEAN) / _DEVIATION).transpose(2, 0, 1)[None]
        return [level[0].transpose(1, 2, 0) for level in self._session.run(None, {"image": batch})]


def _as_onnx(weights: Mapping[str, Array]) -> bytes:
    from onnx import NodeProto, TensorProto, helper, numpy_helper

    nodes, constants = list[NodeProto](), list[TensorProto]()

    def node(kind: str, *inputs: str, **attributes: list[int]) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"x{len(nodes)}"], **attributes))  # type: ignore[arg-type]
        return str(nodes[-1].output[0])

    def convolution(x: str, name: str, norm: str, stride: int) -> str:
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        kernel = weights[f"{name}.weight"] * gain[:, None, None, None]
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain
        constants.extend(map(numpy_helper.from_array, (kernel, bias), (name, norm)))
        return node("Conv", x, name, norm, strides=[stride] * 2, pads=[kernel.shape[2] // 2] * 4)

    x, stages = node("Relu", convolution("image", "conv1", "bn1", 2)), []
    x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in (1, 2, 3):
        for block in (f"layer{stage}.0", f"layer{stage}.1"):
            stride = 2 if f"{block}.downsample.0.weight" in weights else 1
            y = node("Relu", convolution(x, f"{block}.conv1", f"{block}.bn1", stride))
            y = convolution(y, f"{block}.conv2", f"{block}.bn2", 1)
            if stride == 2:
                x = convolution(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
            x = node("Relu", node("Add", x, y))
        stages.append(helper.make_tensor_value_info(x, TensorProto.FLOAT, None))
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, "rows", "columns"])
    graph = helper.make_graph(nodes, "resnet18", [image], stages, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return bytes(model.SerializeToString())
