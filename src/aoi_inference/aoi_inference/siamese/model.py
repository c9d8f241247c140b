"""A trained model: its folder's manifest, and its network run by ONNX Runtime."""

import os
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from aoi_core.errors import BadInput
from aoi_core.geometry import Array
from aoi_core.revisions import digest
from aoi_core.schema import Schema, read_versioned

SHIPPED = Path(__file__).with_name("weights")
MANIFEST, NETWORK = "manifest.yaml", "network.onnx"
_BATCH = 4


class Manifest(Schema):
    format: int = 1
    kind: Literal["siamese"] = "siamese"
    network_digest: str
    threshold: float = Field(gt=0, lt=1)
    """The probability from which a pixel is defective, chosen on the validation pairs."""
    pairs: int
    steps: int
    seed: int
    validation: dict[str, float]


class SiameseModel:
    def __init__(self, folder: Path | None = None, *, threads: int = 0) -> None:
        folder = folder or SHIPPED
        manifest = read_versioned(Manifest, folder / MANIFEST, format_version=1)
        if digest([folder / NETWORK]) != manifest.network_digest:
            raise BadInput(f"{folder}: {NETWORK} does not match {MANIFEST}; copy the model again")
        self.threshold = manifest.threshold
        self.revision = digest([folder / MANIFEST])

        # ONNX Runtime reads this as it loads.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Idle threads must not spin: other nodes share these cores.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(
            (folder / NETWORK).read_bytes(), options, providers=["CPUExecutionProvider"]
        )

    def probability(self, golden: Array, found: Array) -> Array:
        """Per pixel of N pairs of square RGB crops, the probability of a defect."""
        if golden.shape != found.shape or golden.shape[1] % 8:
            raise BadInput("golden and found crops must be equal squares, a multiple of 8 px wide")
        result = np.empty(golden.shape[:3], np.float32)
        for start in range(0, len(golden), _BATCH):
            batch = slice(start, start + _BATCH)
            inputs = {"golden": golden[batch], "found": found[batch]}
            result[batch] = self._session.run(None, inputs)[0]
        return result
