"""Boards and objects that differ too much from each other to be compared pixel by pixel."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aoi_core.errors import BadInput, NotInspectable, NotReady
from aoi_core.geometry import Box, apply
from aoi_core.images import read_image, write_image
from aoi_inference import backbone
from aoi_inspection.board.marks import locate_board
from aoi_inspection.pictures import PictureInspector
from aoi_inspection.teaching import fine_tuning
from aoi_inspection.teaching.gathering import Unmatched, gather
from aoi_inspection.teaching.options import Listener, TeachOptions
from aoi_inspection.teaching.teach import teach
from aoi_recipe.appearance.neighbours import nearest
from aoi_recipe.store import load_recipe, save_recipe
from aoi_stitching.registration import Registrar
from tests.support.edits import missed, stray, with_parts_spoiled
from tests.support.real_data import repeat_photos


@given(st.integers(0, 4), st.integers(1, 9), st.integers(1, 9), st.integers(0, 99))
def test_the_nearest_neighbour_is_that_of_a_plain_search(radius, rows, columns, seed):
    bank = np.random.default_rng(seed).normal(size=(3, rows, columns, 4)).astype(np.float32)
    distances = nearest(bank[:1], bank, radius=radius, own=np.array([0]))
    for y, x in np.ndindex(rows, columns):
        near = bank[1:, max(y - radius, 0) : y + radius + 1, max(x - radius, 0) : x + radius + 1]
        wanted = np.linalg.norm(near - bank[0, y, x], axis=-1).min()
        assert distances[0, y, x] == pytest.approx(wanted, abs=1e-3)


def test_bench_photos_with_glare_are_taught_and_spoiled_parts_found(
    data, tmp_path, model, monkeypatch
):
    monkeypatch.setattr(fine_tuning, "MOST_STEPS", 300)
    photos = repeat_photos()
    paths = list(photos)
    recipe = load_recipe(save_recipe(teach([paths[n] for n in (0, 2, 3, 5, 6, 8)]), tmp_path))
    assert Box.around(recipe.outline).area < 0.4 * recipe.board.area
    assert len(recipe.anchors) == 4
    image, edits = with_parts_spoiled(read_image(paths[4]), photos[paths[4]], seed=104)
    board_from_image = np.linalg.inv(
        locate_board(image, recipe, Registrar(recipe.golden, outline=recipe.outline))
    )
    truth = [Box.around(apply(board_from_image, box.corners)) for _, box in edits]
    calls = [defect.box for defect in PictureInspector(recipe, model).inspect("b", image).defects]
    assert missed(truth, calls) == []
    assert len(stray(truth, calls)) <= 1


def test_objects_that_never_match_in_detail_are_judged_by_appearance(data, tmp_path, model):
    folder, said = data / "aws_objects" / "cookies" / "training-images", []
    good = [folder / f"normal-{number}.jpg" for number in range(1, 11)]
    recipe = load_recipe(save_recipe(teach(good, listener=Listener(said.append)), tmp_path))
    assert recipe.is_loose and any("any two pictures match" in line for line in said)
    assert len(recipe.proof.held_out) == 10
    assert np.mean([planted.evidence >= 1 for planted in recipe.proof.planted]) > 0.9
    inspector = PictureInspector(recipe, model)
    whole, broken = (read_image(folder / name) for name in ("normal-22.jpg", "anomaly-1.jpg"))
    assert [inspector.inspect("b", image).verdict for image in (whole, broken)] == ["pass", "fail"]
    with pytest.raises(NotInspectable, match="not framed like"):
        inspector.inspect("b", whole[:400])
    with pytest.raises(NotInspectable, match="blank"):
        inspector.inspect("b", np.full_like(whole, (90, 80, 70)))
    with pytest.raises(BadInput, match="does not show the taught board"):
        teach(good[::4])


def test_toys_whose_limbs_bend_are_loose_objects(data):
    paths = [data / "aws_objects/aliens/normal" / f"{number}.png" for number in range(1, 50, 10)]
    with pytest.raises(Unmatched), gather(paths, TeachOptions(), Listener()):
        pass


def test_two_kinds_of_object_teach_no_loose_recipe(data, tmp_path):
    folder = data / "aws_objects" / "cookies" / "training-images"
    paths = [folder / f"normal-{number}.jpg" for number in range(1, 21, 4)]
    write_image(
        blue := tmp_path / "blue.png", read_image(folder / "normal-22.jpg")[..., ::-1].copy()
    )
    with pytest.raises(BadInput, match=r"blue\.png: it has another colour"):
        teach([*paths, blue])


def test_other_weights_and_an_unreachable_hub_are_named(tmp_path, monkeypatch):
    def unreachable(*_, **__):
        raise ConnectionError

    (tmp_path / backbone.FILE).write_bytes(b"other weights")
    with pytest.raises(BadInput, match=r"not the model\.safetensors of timm/"):
        backbone.backbone_from(tmp_path)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    with pytest.raises(NotReady, match=r"cannot be downloaded.*--backbone"):
        backbone.fetch_weights(lambda _: None)
