"""A trained model's folder: its manifest, and its network run by ONNX Runtime."""

import os
from pathlib import Path
from typing import Any

from pydantic import Field

from aoi_core.errors import BadInput
from aoi_core.geometry import Array
from aoi_core.revisions import digest
from aoi_core.schema import Schema, read_versioned

MANIFEST, NETWORK = "manifest.yaml", "network.onnx"


class Manifest(Schema):
    format: int = 1
    kind: str
    network_digest: str
    threshold: float = Field(gt=0, lt=1)
    """The probability from which the network's answer is yes, chosen on the validation samples."""
    classes: tuple[str, ...] = ()
    samples: int
    steps: int
    seed: int
    validation: dict[str, float]


def open_session(onnx_file: bytes, *, threads: int) -> Any:
    # ONNX Runtime reads this as it loads.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Idle threads must not spin: other nodes share these cores.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(onnx_file, options, providers=["CPUExecutionProvider"])


class OnnxModel:
    def __init__(self, folder: Path, *, kind: str, threads: int) -> None:
        manifest = read_versioned(Manifest, folder / MANIFEST, format_version=1)
        if manifest.kind != kind:
            raise BadInput(f"{folder}: a {manifest.kind} model, where a {kind} model is needed")
        if digest([folder / NETWORK]) != manifest.network_digest:
            raise BadInput(f"{folder}: {NETWORK} does not match {MANIFEST}; copy the model again")
        self.manifest, self.threshold = manifest, manifest.threshold
        self.revision = digest([folder / MANIFEST])
        self._session = open_session((folder / NETWORK).read_bytes(), threads=threads)

    def run(self, **inputs: Array) -> Any:
        return self._session.run(None, inputs)
