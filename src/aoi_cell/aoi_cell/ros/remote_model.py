"""The Siamese service, seen as a model."""

import numpy as np

from aoi_core.errors import NotInspectable
from aoi_core.geometry import Array
from aoi_core.ros import images
from aoi_core.ros.calls import Check, Remote

CROPS_PER_REQUEST = 16


class RemoteModel:
    """Bound to the revision that the service holds when a board begins."""

    def __init__(self, compare: Remote, *, timeout_s: float, check: Check) -> None:
        self._compare, self._timeout_s, self._check = compare, timeout_s, check
        reply = compare(timeout_s=timeout_s, check=check)
        self.threshold: float = reply.threshold
        self.revision: str = reply.model_revision

    def probability(self, golden: Array, found: Array) -> Array:
        side, result = golden.shape[1], np.empty(golden.shape[:3], np.float32)
        # Asking even with no crops means that a clean board cannot pass a dead service.
        for start in range(0, max(len(golden), 1), CROPS_PER_REQUEST):
            batch = slice(start, start + CROPS_PER_REQUEST)
            reply = self._compare(
                golden=images.to_message(golden[batch].reshape(-1, side, 3)),
                found=images.to_message(found[batch].reshape(-1, side, 3)),
                timeout_s=self._timeout_s,
                check=self._check,
            )
            if reply.model_revision != self.revision:
                raise NotInspectable(
                    "siamese: the model changed during the board; inspect it again"
                )
            if len(golden):
                result[batch] = images.from_message(reply.probability).reshape(-1, side, side)
        return result
