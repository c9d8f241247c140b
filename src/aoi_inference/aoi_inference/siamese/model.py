"""The trained Siamese model."""

import copy
from functools import cache
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from aoi_core.errors import BadInput
from aoi_core.geometry import Array
from aoi_core.revisions import digest
from aoi_inference.runtime import MANIFEST, OnnxModel, open_session

SHIPPED = Path(__file__).with_name("weights")
CELL_PX = 8
_BATCH_PIXELS = 80_000


class Answer(NamedTuple):
    log_odds: Array
    """That a pixel is defective."""
    shares: Array
    """Per cell of `CELL_PX`, how likely each class is, should there be a defect."""

    def without_rim(self, rim_px: int) -> "Answer":
        """Of several crops."""
        pixels, cells = (slice(rim, -rim or None) for rim in (rim_px, rim_px // CELL_PX))
        return Answer(self.log_odds[:, pixels, pixels], self.shares[:, cells, cells])


class Comparer(Protocol):
    classes: tuple[str, ...]

    def compare(
        self, golden: Array, found: Array, rim_px: int = 0, variation: Array | None = None
    ) -> Answer: ...


class PairModel(Comparer, Protocol):
    """The Siamese network, in this process or behind its service."""

    threshold: float
    revision: str

    def tuned(self, network: bytes) -> "PairModel": ...


class SiameseModel(OnnxModel):
    def __init__(self, folder: Path | None = None, *, threads: int = 0) -> None:
        super().__init__(folder or SHIPPED, kind="siamese", threads=threads)
        if not self.manifest.classes:
            raise BadInput(f"{folder}: its manifest names no classes; train it again")
        self.folder, self.classes, self._threads = folder or SHIPPED, self.manifest.classes, threads

    def tuned(self, network: bytes) -> "SiameseModel":
        """The same model, with a recipe's fine-tuned ONNX file in place of its own."""
        model = copy.copy(self)
        model._session = open_session(network, threads=self._threads)
        return model

    def compare(
        self, golden: Array, found: Array, rim_px: int = 0, variation: Array | None = None
    ) -> Answer:
        """Takes N pairs of RGB crops. Their rim is only context, and is left out of the answer.

        `variation` tells how much good boards differ at each pixel. It is zero where unknown.
        """
        count, height, width = golden.shape[:3]
        variation = np.zeros_like(golden) if variation is None else variation
        crops = {"golden": golden, "found": found, "variation": variation}
        if (
            not golden.shape == found.shape == variation.shape
            or height % CELL_PX
            or width % CELL_PX
        ):
            raise BadInput(f"golden and found crops need equal sides, multiples of {CELL_PX} px")
        if rim_px % CELL_PX or 2 * rim_px >= min(height, width):
            raise BadInput(f"the rim must be a multiple of {CELL_PX} px, and under half a crop")
        answer = blank_answer(golden, len(self.classes))
        step = max(1, _BATCH_PIXELS // (height * width))
        for start in range(0, count, step):
            batch = slice(start, start + step)
            answer.log_odds[batch], answer.shares[batch] = self.run(
                **{each.name: crops[each.name][batch] for each in self._session.get_inputs()}
            )
        return answer.without_rim(rim_px)


@cache
def shipped_revision() -> str:
    return digest([SHIPPED / MANIFEST])


def blank_answer(crops: Array, classes: int) -> Answer:
    count, height, width = crops.shape[:3]
    return Answer(
        np.empty((count, height, width), np.float32),
        np.empty((count, height // CELL_PX, width // CELL_PX, classes), np.float32),
    )
