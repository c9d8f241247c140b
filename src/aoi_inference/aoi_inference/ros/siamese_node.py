"""The Siamese service."""

import array
from typing import Any, TypeVar

from aoi_interfaces.srv import ComparePairs

from aoi_core.errors import BadInput
from aoi_core.geometry import Array
from aoi_core.ros import images
from aoi_core.ros.node import CellNode, run
from aoi_inference.config import SiameseConfig
from aoi_inference.runtime import NETWORK
from aoi_inference.siamese.model import PairModel, SiameseModel
from aoi_inference.tuned_models import TunedModels, sha256_of

MAX_CROP_PX = 1024
MAX_REQUEST_PIXELS = 4_000_000
Config = TypeVar("Config", bound=SiameseConfig)


class SiameseNode(CellNode[Config]):
    model: SiameseModel | None = None
    _tuned: TunedModels | None = None

    def __init__(self, schema: type[Config]) -> None:
        super().__init__("siamese", schema)
        self.offer(ComparePairs, "siamese/compare")

    def offer(self, service: type, name: str) -> None:
        self.serve(service, name, self.compare)

    def open(self) -> None:
        model = SiameseModel(self.config.model, threads=self.config.threads)
        self._own_sha256 = sha256_of((model.folder / NETWORK).read_bytes())
        self._tuned, self.model = TunedModels(model), model

    def close(self) -> None:
        self.model = self._tuned = None

    def details(self) -> dict[str, object]:
        if not (model := self.model):
            return {"model": ""}
        tuned = len(self._tuned or ())
        return {"model": model.revision, "device": model.device, "tuned_networks": tuned}

    def compare(self, request: Any, reply: Any) -> None:
        own, tuned = self.model, self._tuned
        assert own and tuned is not None, "an active node is configured"
        reply.threshold, reply.model_revision = own.threshold, own.revision
        reply.classes = own.classes
        model: PairModel | None = own
        if request.network_sha256 or request.network:
            model = tuned.get(request.network_sha256, bytes(request.network))
        if model is None:
            reply.needs_network = True
            return
        reply.network_sha256 = request.network_sha256 or self._own_sha256
        if not request.golden.height and not request.found.height:
            return
        golden, found, *variation = _crops_of(request)
        log_odds, shares = model.compare(golden, found, request.rim_px, *variation)
        reply.log_odds = images.to_message(log_odds.reshape(-1, log_odds.shape[2]))
        reply.shares = array.array("f", shares.tobytes())


def _crops_of(request: Any) -> list[Array]:
    """Golden, found, and the variation if it is given."""
    given = request.golden, request.found, *[request.variation] * bool(request.variation.height)
    stacks = list(map(images.from_message, given))
    rows, width = stacks[0].shape[:2]
    height = request.crop_height or width
    if not width or max(width, height) > MAX_CROP_PX or rows * width > MAX_REQUEST_PIXELS:
        limit = f"{MAX_CROP_PX} px a crop and {MAX_REQUEST_PIXELS // 10**6} Mpx a request"
        raise BadInput(f"siamese: the limits are {limit}")
    if rows % height or any(s.shape != (rows, width, 3) or s.itemsize > 1 for s in stacks):
        raise BadInput("siamese: golden, found and variation must be equal stacks of rgb8 crops")
    return [stack.reshape(-1, height, width, 3) for stack in stacks]


def main() -> None:
    run(lambda: SiameseNode(SiameseConfig))


if __name__ == "__main__":
    main()
