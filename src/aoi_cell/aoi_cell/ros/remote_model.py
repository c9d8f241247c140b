"""The Siamese service, seen as a model."""

import numpy as np

from aoi_core.errors import NotInspectable
from aoi_core.geometry import Array
from aoi_core.ros import images
from aoi_core.ros.calls import Check, Remote
from aoi_inference.siamese.model import Answer, blank_answer

CROPS_PER_REQUEST = 32


class RemoteModel:
    """Bound to the revision that the service holds when a board begins."""

    def __init__(self, compare: Remote, *, timeout_s: float, check: Check) -> None:
        self._compare, self._timeout_s, self._check = compare, timeout_s, check
        reply = compare(timeout_s=timeout_s, check=check)
        self.threshold: float = reply.threshold
        self.revision: str = reply.model_revision
        self.classes: tuple[str, ...] = tuple(reply.classes)

    def compare(self, golden: Array, found: Array) -> Answer:
        (count, height, width), answer = golden.shape[:3], blank_answer(golden, len(self.classes))
        for start in range(0, max(count, 1), CROPS_PER_REQUEST):
            batch = slice(start, start + CROPS_PER_REQUEST)
            reply = self._compare(
                golden=images.to_message(golden[batch].reshape(-1, width, 3)),
                found=images.to_message(found[batch].reshape(-1, width, 3)),
                crop_height=height,
                timeout_s=self._timeout_s,
                check=self._check,
            )
            if reply.model_revision != self.revision:
                raise NotInspectable(
                    "siamese: the model changed during the board; inspect it again"
                )
            if count:
                answer.log_odds[batch] = images.from_message(reply.log_odds).reshape(
                    -1, height, width
                )
                answer.shares[batch] = np.reshape(reply.shares, answer.shares[batch].shape)
        return answer
