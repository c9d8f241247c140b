"""The Siamese service."""

import array
from typing import Any, TypeVar

from aoi_interfaces.srv import ComparePairs

from aoi_core.errors import BadInput
from aoi_core.ros import images
from aoi_core.ros.node import CellNode, run
from aoi_inference.config import SiameseConfig
from aoi_inference.siamese.model import SiameseModel

MAX_CROP_PX = 1024
MAX_REQUEST_PIXELS = 4_000_000
Config = TypeVar("Config", bound=SiameseConfig)


class SiameseNode(CellNode[Config]):
    model: SiameseModel | None = None

    def __init__(self, schema: type[Config]) -> None:
        super().__init__("siamese", schema)
        self.offer(ComparePairs, "siamese/compare")

    def offer(self, service: type, name: str) -> None:
        self.serve(service, name, self.compare)

    def open(self) -> None:
        self.model = SiameseModel(self.config.model, threads=self.config.threads)

    def close(self) -> None:
        self.model = None

    def details(self) -> dict[str, object]:
        model = self.model
        return {"model": model.revision, "device": model.device} if model else {"model": ""}

    def compare(self, request: Any, reply: Any) -> None:
        model = self.model
        assert model, "an active node is configured"
        reply.threshold, reply.model_revision = model.threshold, model.revision
        reply.classes = model.classes
        if not request.golden.height and not request.found.height:
            return
        golden, found = images.from_message(request.golden), images.from_message(request.found)
        rows, width = golden.shape[:2]
        height = request.crop_height or width
        if not width or max(width, height) > MAX_CROP_PX or rows * width > MAX_REQUEST_PIXELS:
            limit = f"{MAX_CROP_PX} px a crop and {MAX_REQUEST_PIXELS // 10**6} Mpx a request"
            raise BadInput(f"siamese: the limits are {limit}")
        if rows % height or any(
            s.shape != (rows, width, 3) or s.itemsize > 1 for s in (golden, found)
        ):
            raise BadInput("siamese: golden and found must be equal stacks of rgb8 crops")
        shape = -1, height, width, 3
        answer = model.compare(golden.reshape(shape), found.reshape(shape), request.rim_px)
        reply.log_odds = images.to_message(answer.log_odds.reshape(-1, width - 2 * request.rim_px))
        reply.shares = array.array("f", answer.shares.tobytes())


def main() -> None:
    run(lambda: SiameseNode(SiameseConfig))


if __name__ == "__main__":
    main()
