import shutil
from dataclasses import replace

import numpy as np
import pytest

from aoi_core.errors import BadInput
from aoi_core.geometry import Box
from aoi_core.results import Crops, Defect, Result
from aoi_inference.incremental.classifier import Name
from aoi_inspection.naming import named
from aoi_inspection.pictures import PictureInspector
from aoi_recipe.few_shot import MaskLesson, add_class
from aoi_recipe.regions import Region
from aoi_recipe.store import load_recipe
from tests.support.command import aoi
from tests.support.edits import with_stains
from tests.support.lessons import write_support
from tests.support.models import Constant


@pytest.mark.parametrize(
    ("before", "name", "after"),
    [
        ("defect", Name("scratch", -1), "scratch"),
        ("defect", Name("scratch", 0.1), "unknown"),
        ("defect", Name("scratch", np.nan), "unknown"),
        ("missing", Name("tombstone", -1), "tombstone"),
        ("missing", Name("tombstone", 1), "missing"),
        ("reversed", Name("missing", -1), "reversed"),
        ("shifted", Name("tombstone", -1), "shifted"),
        ("taught", Name("scratch", -1), "taught"),
    ],
)
def test_naming_changes_the_class_and_nothing_else(before, name, after):
    defect = Defect(Box(1, 2, 3, 4), 0.7, before, Crops(b"g", b"f", b"m"), "R1")
    result = named(Result("b", 0.7, (defect,)), lambda crops: [name] * len(crops))
    assert result == Result("b", 0.7, (replace(defect, kind=after),))


def test_a_class_from_masks_finds_what_the_rest_misses_and_cannot_be_lost(
    renderer, recipe, recipe_folder, good_files, good_board, bad_board, model, tmp_path
):
    def stained(seed, count):
        plain = np.isin(recipe.regions, (Region.MASK, Region.TRACE))
        image = renderer.assembled(seed).image
        return with_stains(image, count, seed=seed, within=plain, strength=0.13)

    folder, (picture, mask, _) = shutil.copytree(recipe_folder, tmp_path / "recipe"), stained(20, 5)
    support = write_support(tmp_path / "support", [(picture, mask)])
    add_class(folder, MaskLesson("stain", support), say=print)
    taught, (picture, _, boxes) = load_recipe(folder), stained(21, 4)
    assert taught.classes.classes[0].about.found == (5, 5)

    assert PictureInspector(recipe, Constant(-20)).inspect("b", picture).verdict == "pass"
    for network in (Constant(-20), model):
        calls = PictureInspector(taught, network).inspect("b", picture).defects
        assert [[c.kind for c in calls if c.box.overlaps(box)] for box in boxes] == [["stain"]] * 4
    inspector = PictureInspector(taught, model)
    assert inspector.inspect("b", good_board.image).verdict == "pass"
    others = inspector.inspect("b", bad_board.image).defects
    assert others == PictureInspector(recipe, model).inspect("b", bad_board.image).defects

    with pytest.raises(BadInput, match="not released"):
        add_class(folder, MaskLesson("another name", support))
    assert aoi("teach", folder, good_files[0]).status == 0
    assert load_recipe(folder).classes.named("STAIN")
    assert aoi("recipe", "forget", folder, "stain").status == 0
    assert load_recipe(folder).classes is None and load_recipe(folder).revision.startswith("0004")
