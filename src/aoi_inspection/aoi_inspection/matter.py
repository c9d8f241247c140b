"""Foreign matter as the usual defects: in a cube, and on a board whose recipe asks for it."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_core.images import encode_image
from aoi_core.results import Crops, Defect, Reason, Result
from aoi_inference.foreign_matter import picture
from aoi_inference.foreign_matter.cubes import Cube, Reflectance
from aoi_inference.foreign_matter.model import Findings, MatterModel
from aoi_inference.foreign_matter.objects import Matter
from aoi_inspection.board.window import AlignedWindow
from aoi_inspection.defects import CROP_PX, CROPS_PER_VIEW, join_across_seams, with_crops

_CONTEXT_PX = 12


def result_of(name: str, findings: Findings, model: MatterModel) -> Result:
    defects = tuple(_defect(each, model) for each in findings.objects)
    # Matter that is too small to count brings the score near the threshold, and no further.
    clean = 0.499 * min(findings.peak / model.threshold, 1)
    return Result(name, max([clean, *(defect.score for defect in defects)]), defects)


def crops_of(cube: Reflectance, found: Sequence[Matter], colours: Array) -> list[Crops]:
    """A cube has no golden picture, so the spectra take its place."""
    crops, size = [], (CROP_PX, CROP_PX)
    for matter in found[:CROPS_PER_VIEW]:
        region = Box.around([matter.box.centre]).grown(max(matter.box.size) // 2 + _CONTEXT_PX)
        region = region.intersection(Box.of(colours))
        mask = np.zeros(region.size[::-1], np.uint8)
        mask[matter.box.within(region).slices] = 255 * matter.mask
        spectra = picture.chart(
            picture.spectra_of(cube, matter), "found", cube.cube.wavelengths_nm, size
        )
        enlarged = (
            cv2.resize(each, size, interpolation=cv2.INTER_NEAREST)
            for each in (colours[region.slices], mask)
        )
        crops.append(Crops(*map(encode_image, (spectra, *enlarged))))
    return crops


def _defect(matter: Matter, model: MatterModel) -> Defect:
    beyond = (matter.probability - model.threshold) / (1 - model.threshold)
    why = Reason("foreign_matter", round(matter.probability, 4), model.threshold, "probability")
    return Defect(
        matter.box, 0.5 + 0.5 * max(beyond, 0), model.classes[matter.label - 1], why=(why,)
    )


class MatterCalls:
    """A window's three lights are the bands. Calibration has applied the black and the white."""

    def __init__(self, model: MatterModel | None) -> None:
        self._model, self._by_core = model, list[tuple[Box, list[Defect]]]()

    def add(self, view: AlignedWindow) -> None:
        if not self._model:
            return
        calls, mask = [], np.zeros(view.judged.shape, bool)
        for matter in self._model.look_at(Reflectance(Cube("the window", view.seen))).objects:
            if (matter.mask & view.judged[matter.box.slices]).any():
                mask[matter.box.slices] |= matter.mask
                call = _defect(matter, self._model)
                calls.append(replace(call, box=call.box.moved(*view.region[:2])))
        self._by_core.append(
            (view.core, with_crops(calls, view.region, view.golden, view.seen, mask))
        )

    def defects(self) -> list[Defect]:
        return join_across_seams(self._by_core)
