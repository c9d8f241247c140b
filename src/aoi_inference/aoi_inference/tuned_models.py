"""The recipes' fine-tuned networks that a Siamese service has been sent."""

import hashlib
from collections import OrderedDict

from aoi_core.errors import BadInput
from aoi_inference.siamese.model import PairModel

MAX_NETWORK_BYTES = 4_000_000
KEPT = 12
"""Ten lines can share a worker, each with another product."""


def sha256_of(network: bytes) -> str:
    return hashlib.sha256(network).hexdigest()


def check_size(network: bytes) -> None:
    if len(network) > MAX_NETWORK_BYTES:
        raise BadInput(
            f"siamese: the recipe's network has {len(network) / 10**6:.1f} MB, and the limit is "
            f"{MAX_NETWORK_BYTES // 10**6} MB; teach it with a smaller model"
        )


class TunedModels:
    """By the SHA-256 of their ONNX files. The one that was used longest ago gives way."""

    def __init__(self, model: PairModel) -> None:
        self._model, self._kept = model, OrderedDict[str, PairModel]()

    def __len__(self) -> int:
        return len(self._kept)

    def get(self, sha256: str, network: bytes = b"") -> PairModel | None:
        """None if that network is neither kept nor given."""
        if network:
            check_size(network)
            if sha256_of(network) != sha256:
                raise BadInput("siamese: the network does not match its SHA-256; send it again")
            if sha256 not in self._kept:
                self._kept[sha256] = self._opened(network)
        if sha256 not in self._kept:
            return None
        self._kept.move_to_end(sha256)
        if len(self._kept) > KEPT:
            self._kept.popitem(last=False)
        return self._kept[sha256]

    def _opened(self, network: bytes) -> PairModel:
        try:
            return self._model.tuned(network)
        except Exception as error:
            # ONNX Runtime's errors share no base class.
            raise BadInput(
                f"siamese: cannot run the recipe's network ({error}); teach the recipe again"
            ) from None
