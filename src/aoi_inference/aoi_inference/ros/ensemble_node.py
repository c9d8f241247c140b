"""The E-CNN service."""

from typing import Any

from aoi_interfaces.srv import Vote

from aoi_core.errors import BadInput
from aoi_core.ros import images
from aoi_core.ros.messages import reason_message
from aoi_core.ros.node import CellNode, run
from aoi_inference.config import ModelConfig
from aoi_inference.ensemble.model import EnsembleModel
from aoi_inference.runtime import Newest

MAX_SIDE_PX = 4096


class EnsembleNode(CellNode[ModelConfig]):
    def __init__(self) -> None:
        super().__init__("ensemble", ModelConfig)
        self._model = Newest(self.config.model, EnsembleModel)
        self.serve(Vote, "ensemble/vote", self._vote)

    def open(self) -> None:
        self._model().check_sorts()

    def _vote(self, request: Any, reply: Any) -> None:
        (model := self._model()).check_sorts()
        reply.revision = model.revision
        if request.crop.height:
            crop = images.from_message(request.crop)
            if crop.itemsize > 1 or not 0 < min(crop.shape) <= max(crop.shape) <= MAX_SIDE_PX:
                raise BadInput(f"ensemble: give rgb8 or mono8 of up to {MAX_SIDE_PX} px a side")
            [vote] = model.votes([crop])
            reply.good, reply.score = vote.is_good, vote.score
            reply.defect_class = "" if vote.is_good else vote.defect_class
            reply.why = list(map(reason_message, vote.why))


def main() -> None:
    run(EnsembleNode)


if __name__ == "__main__":
    main()
