import cv2
import numpy as np
import pytest

from aoi_core.geometry import Box
from aoi_inspection.board.window import AlignedWindow
from aoi_inspection.parts.reference import Reference
from aoi_inspection.surface.evidence import Evidence
from aoi_inspection.surface.specks import with_specks_weakened
from aoi_recipe.regions import Region
from aoi_recipe.store import load_recipe


@pytest.mark.parametrize(
    ("region", "spread", "lines", "wanted"),
    [
        (Region.PAD, 0, [(40, 43)], (0.5, 0.5)),
        (Region.LEGEND, 20, [(40, 43)], (0.5, 1.5)),
        (Region.MASK, 0, [(40, 43)], (1.5, 1.5)),
        (Region.PAD, 20, [(77, 78)], (1.5, 1.5)),
        (Region.PAD, 20, [(40, 60)], (1.5, 1.5)),
        (Region.PAD, 20, [(40, 42), (52, 54)], (1.5, 1.5)),
    ],
)
def test_only_a_lone_speck_on_a_restless_place_counts_less(
    cad_folder, region, spread, lines, wanted
):
    recipe, box, marks = load_recipe(cad_folder), Box(0, 0, 100, 100), np.zeros((100, 100), "f4")
    recipe.regions[:] = region
    for start, end in lines:
        cv2.line(marks, (start, 50), (end, 50), 1.5, 2)
    view = AlignedWindow(box, box.grown(-20), *[None] * 5, 0, np.eye(3))
    reference = Reference(view, np.full((100, 100, 3), spread), [], [])
    evidence = with_specks_weakened(Evidence(marks, marks, None, None, None), reference, recipe)
    assert (evidence.network.max(), evidence.outright.max()) == wanted
