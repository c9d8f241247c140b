"""The MCFnet service."""

import array
from pathlib import Path
from typing import Any

from aoi_interfaces.srv import FindMatter
from sensor_msgs.msg import CompressedImage

from aoi_cell.records.pictures import OVERVIEW_PX
from aoi_core.images import encode_image, shrunk
from aoi_core.ros.messages import crop_message, defect_messages
from aoi_core.ros.node import CellNode, run
from aoi_inference.config import ModelConfig
from aoi_inference.foreign_matter.cubes import open_cube
from aoi_inference.foreign_matter.model import MatterModel
from aoi_inference.foreign_matter.picture import false_colour
from aoi_inference.runtime import Newest
from aoi_inspection.matter import crops_of, result_of


class ForeignMatterNode(CellNode[ModelConfig]):
    def __init__(self) -> None:
        super().__init__("foreign_matter", ModelConfig)
        self._model = Newest(self.config.model, MatterModel)
        self.serve(FindMatter, "foreign_matter/find", self._find)

    def open(self) -> None:
        self._model()

    def _find(self, request: Any, reply: Any) -> None:
        reply.revision = (model := self._model()).revision
        if not request.cube:
            return
        references = (Path(each) if each else None for each in (request.black, request.white))
        findings = model.inspect(cube := open_cube(Path(request.cube), *references))
        result, colours = result_of("", findings, model), false_colour(cube)
        crops = crops_of(cube, findings.objects, colours)
        reply.score, reply.size = result.score, list(colours.shape[1::-1])
        reply.defects = defect_messages(result.defects)
        reply.crops = list(map(crop_message, crops))
        reply.masks = [_compressed(each.mask, "png") for each in crops]
        overview = encode_image(shrunk(colours, OVERVIEW_PX)[0], ".jpg", quality=95)
        reply.overview = _compressed(overview, "jpeg")


def _compressed(file: bytes, kind: str) -> CompressedImage:
    return CompressedImage(format=kind, data=array.array("B", file))


def main() -> None:
    run(ForeignMatterNode, shared_memory_mb=32)


if __name__ == "__main__":
    main()
