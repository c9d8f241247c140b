"""The device that PyTorch uses, arrays to and from it, and layers over a table of weights."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aoi_core.geometry import Array
from aoi_inference.resnet import Weights, as_input


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_fast_bfloat16(device: torch.device) -> bool:
    """Where the processor must emulate it, bfloat16 is ten times slower than float32."""
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def as_tensor(values: Array, device: torch.device) -> Tensor:
    tensor = torch.tensor(np.asarray(values, np.float32), device=device)
    return tensor.contiguous(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor


def as_batch(pictures: Array, device: torch.device) -> Tensor:
    return as_tensor(as_input(pictures), device)


def as_tensors(weights: Weights, device: torch.device) -> dict[str, Tensor]:
    return {name: as_tensor(values, device) for name, values in weights.items()}


def as_arrays(tensors: Mapping[str, Tensor]) -> dict[str, Array]:
    """In half precision, as they are stored."""
    return {name: t.detach().cpu().half().contiguous().numpy() for name, t in tensors.items()}


class TorchLayers:
    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        self.weights = weights

    def convolve(self, x: Tensor, name: str, stride: int = 1) -> Tensor:
        kernel = self.weights[f"{name}.weight"]
        return torch.conv2d(x, kernel, self.weights[f"{name}.bias"], stride, kernel.shape[2] // 2)

    def relu(self, x: Tensor) -> Tensor:
        return x.relu_()

    def add(self, x: Tensor, y: Tensor) -> Tensor:
        return x + y

    def max_pool(self, x: Tensor) -> Tensor:
        return functional.max_pool2d(x, 3, 2, 1)
