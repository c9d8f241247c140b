"""The trained Siamese model."""

from pathlib import Path

import numpy as np

from aoi_core.errors import BadInput
from aoi_core.geometry import Array
from aoi_inference.runtime import OnnxModel

SHIPPED = Path(__file__).with_name("weights")
_BATCH = 4


class SiameseModel(OnnxModel):
    def __init__(self, folder: Path | None = None, *, threads: int = 0) -> None:
        super().__init__(folder or SHIPPED, kind="siamese", threads=threads)

    def probability(self, golden: Array, found: Array) -> Array:
        """Per pixel of N pairs of square RGB crops, the probability of a defect."""
        if golden.shape != found.shape or golden.shape[1] % 8:
            raise BadInput("golden and found crops must be equal squares, a multiple of 8 px wide")
        result = np.empty(golden.shape[:3], np.float32)
        for start in range(0, len(golden), _BATCH):
            batch = slice(start, start + _BATCH)
            [result[batch]] = self.run(golden=golden[batch], found=found[batch])
        return result
