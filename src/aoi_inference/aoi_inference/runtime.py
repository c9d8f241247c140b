"""A trained model's folder: its manifest, and its network run by ONNX Runtime."""

import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import Field

from aoi_core.errors import BadInput
from aoi_core.geometry import Array
from aoi_core.revisions import digest, newest_revision
from aoi_core.schema import Schema, read_versioned

MANIFEST, NETWORK, SPECTRA = "manifest.yaml", "network.onnx", "spectra.safetensors"
WEIGHTS = "weights.safetensors"
Model = TypeVar("Model")
_CPU, _GPU = "CPUExecutionProvider", "CUDAExecutionProvider"
_GPU_OPTIONS = {"use_tf32": 0, "cudnn_conv_algo_search": "HEURISTIC"}
"""Full precision, and no timed search, which could choose another algorithm at the next start."""


class Manifest(Schema):
    format: int = 1
    kind: str
    change: str = "is newly trained"
    network_digest: str
    threshold: float = Field(gt=0, lt=1)
    """The probability from which the network's answer is yes, chosen on the validation samples."""
    classes: tuple[str, ...] = ()
    samples: int
    steps: int
    seed: int
    validation: dict[str, float]
    good: str | None = None
    """An ensemble's class of good objects."""
    least_area_px: tuple[int, ...] | None = None
    """Of a defect of each class of foreign matter."""
    spectra_digest: str | None = None


def open_session(onnx_file: bytes, *, threads: int) -> Any:
    """On an NVIDIA GPU if there is one and ONNX Runtime is built for it, and else on the CPU."""
    # ONNX Runtime reads this as it loads.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Idle threads must not spin: other nodes share these cores.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if _GPU not in onnxruntime.get_available_providers():
        return onnxruntime.InferenceSession(onnx_file, options, [_CPU])
    # It prints why it falls back on the CPU, and stdout may be for JSON.
    with redirect_stdout(sys.stderr):
        # CUDA's libraries come with PyTorch's wheel, where the loader would not look.
        onnxruntime.preload_dlls()
        return onnxruntime.InferenceSession(onnx_file, options, [(_GPU, _GPU_OPTIONS), _CPU])


def current_model(folder: Path, *, what: str = "model", command: str = "train") -> Path:
    """The newest of a folder of revisions. One revision stands for itself."""
    if not (revision := folder if (folder / MANIFEST).is_file() else newest_revision(folder)):
        raise BadInput(f"{folder}: no {what} here; make one with `aoi {command}`")
    return revision


class Newest(Generic[Model]):
    """A folder's current revision, read again only when that has changed."""

    def __init__(self, folder: Path, load: Callable[[Path], Model]) -> None:
        self._folder, self._load = folder, lru_cache(maxsize=1)(load)

    def __call__(self) -> Model:
        return self._load(current_model(self._folder))


def read_manifest(revision: Path) -> Manifest:
    return read_versioned(Manifest, revision / MANIFEST, format_version=1)


def checked_manifest(revision: Path) -> Manifest:
    manifest = read_manifest(revision)
    for name, wanted in ((NETWORK, manifest.network_digest), (SPECTRA, manifest.spectra_digest)):
        if wanted is not None and digest([revision / name]) != wanted:
            raise BadInput(f"{revision}: {name} does not match {MANIFEST}; copy the model again")
    return manifest


class OnnxModel:
    def __init__(self, folder: Path, *, kind: str, threads: int) -> None:
        if (manifest := checked_manifest(folder)).kind != kind:
            raise BadInput(f"{folder}: a {manifest.kind} model, where a {kind} model is needed")
        self.manifest, self.threshold = manifest, manifest.threshold
        self.revision = digest([folder / MANIFEST])
        self._session = open_session((folder / NETWORK).read_bytes(), threads=threads)

    @property
    def device(self) -> str:
        return "GPU" if _GPU in self._session.get_providers() else "CPU"

    def run(self, **inputs: Array) -> Any:
        return self._session.run(None, inputs)
