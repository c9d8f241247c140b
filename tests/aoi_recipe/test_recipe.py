import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from aoi_core.errors import BadInput
from aoi_core.revisions import digest
from aoi_recipe.store import load_recipe, save_recipe


def test_a_new_revision_is_current_and_the_old_one_stays(recipe, tmp_path):
    first = save_recipe(recipe, tmp_path / "配方")
    save_recipe(replace(recipe, golden=255 - recipe.golden, um_per_px=None), tmp_path / "配方")
    old, new = load_recipe(first), load_recipe(tmp_path / "配方")
    assert np.array_equal(old.golden, recipe.golden)
    assert np.array_equal(old.spread, recipe.spread)
    assert (old.anchors, old.um_per_px) == (recipe.anchors, 25)
    assert np.array_equal(new.golden, 255 - recipe.golden)
    assert (new.revision[:4], new.um_per_px) == ("0002", None)


def test_an_edited_golden_image_is_refused(recipe_folder, tmp_path):
    revision = shutil.copytree(recipe_folder / "0001", tmp_path / "0001")
    shutil.copy(revision / "spread.tif", revision / "golden.tif")
    with pytest.raises(BadInput, match="damaged or were edited"):
        load_recipe(tmp_path)


def test_a_later_format_asks_for_an_upgrade(recipe_folder, tmp_path):
    manifest = shutil.copytree(recipe_folder / "0001", tmp_path / "0001") / "recipe.yaml"
    manifest.write_text(manifest.read_text().replace("format: 2", "format: 99"))
    with pytest.raises(BadInput, match=r"format 99.*upgrade"):
        load_recipe(tmp_path)


def test_an_empty_folder_is_no_recipe(tmp_path):
    with pytest.raises(BadInput, match="aoi teach"):
        load_recipe(tmp_path)


def test_a_recipe_with_only_its_mean_and_spread_opens(recipe_folder, tmp_path):
    pictures = [
        shutil.copy(recipe_folder / "0001" / n, tmp_path) for n in ("golden.tif", "spread.tif")
    ]
    (tmp_path / "recipe.yaml").write_text(
        f"format: 1\nimages_digest: '{digest(map(Path, pictures))}'\ntaught_from: [a.png]\n"
        "outline: [[0, 0], [99, 0], [0, 99]]\nanchors: []\nmarks: []\nsure_deviation: 9.5\n"
    )
    recipe = load_recipe(tmp_path)
    assert (recipe.boards, recipe.limits, recipe.parts) == ([], None, ())
