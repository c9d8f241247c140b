import os
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from aoi_core.errors import BadInput
from aoi_inference import fitting
from aoi_inference.runtime import NETWORK
from aoi_inference.siamese import training
from aoi_inference.siamese.asking import compare_where
from aoi_inference.siamese.model import SHIPPED, SiameseModel, blank_answer
from aoi_inference.siamese.network import Exported
from aoi_inference.siamese.pairs import PairFolder
from aoi_inspection.surface.pretraining import write_pairs
from aoi_sim.render.scenes import training_scene
from tests.support.scenes import speckle

STEPS = 4


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    for number, scene in enumerate(map(training_scene, range(2))):
        write_pairs(folder, number, scene.good, scene.tested)
    return list(PairFolder(folder))


@pytest.fixture(scope="module")
def trained(pairs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "model"
    return folder, training.train(pairs, folder, steps=STEPS)


def crops_at(image, boxes):
    centres = [np.clip(box.centre, 48, np.array(image.shape[1::-1]) - 48) for box in boxes]
    return np.stack([image[y - 48 : y + 48, x - 48 : x + 48] for x, y in np.array(centres, int)])


def test_the_shipped_network_tells_defects_from_normal_variation(
    model, recipe, good_board, bad_board
):
    boxes = [defect.box for defect in bad_board.defects]
    golden, good, bad = (
        crops_at(image, boxes) for image in (recipe.golden, good_board.image, bad_board.image)
    )
    assert (expit(model.compare(golden, bad).log_odds).max(axis=(1, 2)) > model.threshold).all()
    assert expit(model.compare(golden, good).log_odds).max() < model.threshold


class Subtracting:
    classes = ("defect",)

    def __init__(self):
        self.sides = []

    def compare(self, golden, found, rim_px):
        self.sides += [golden.shape[1]] * len(golden)
        answer = blank_answer(golden, 1)
        answer.log_odds[:] = found[..., 0].astype(int) - golden[..., 0]
        return answer.without_rim(rim_px)


@given(st.lists(st.tuples(*(st.integers(*r) for r in ((0, 299), (0, 199), (1, 40)))), max_size=4))
def test_every_flagged_pixel_gets_its_own_answer(squares):
    golden, found, flagged = speckle(300, 200, 1), speckle(300, 200, 2), np.zeros((200, 300), bool)
    for x, y, side in squares:
        flagged[y : y + side, x : x + side] = True
    answer = compare_where(Subtracting(), golden, found, flagged)
    wanted = found[..., 0].astype(int) - golden[..., 0]
    assert (answer.log_odds == wanted)[flagged].all()


def test_a_lone_speck_is_asked_about_in_a_smaller_crop():
    picture, flagged, model = speckle(600, 600), np.zeros((600, 600), bool), Subtracting()
    flagged[70:78, 70:78] = flagged[200:240, 200:240] = True
    answer = compare_where(model, picture, picture, flagged)
    assert model.sides == [64, 96]
    assert not answer.log_odds[66:82, 66:82].any()


def test_telemetry_is_off(model):
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


@pytest.mark.parametrize("side", [64, 96])
def test_the_exported_network_agrees_with_torch(trained, side):
    folder, network = trained
    crops = [np.stack([speckle(side, side, n + k) for k in range(5)]) for n in (0, 9, 18)]
    with torch.no_grad():
        wanted = Exported(network).eval()(*map(torch.from_numpy, crops))
    for got, expected in zip(
        SiameseModel(folder).compare(*crops[:2], 0, crops[2]), wanted, strict=True
    ):
        np.testing.assert_allclose(got, expected, atol=1e-4)


def test_stopped_training_resumes_to_the_same_network(pairs, trained, tmp_path, monkeypatch):
    def stop_at_three(step, loss):
        if step == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(fitting, "CHECKPOINT_EVERY", 2)
    with pytest.raises(KeyboardInterrupt):
        training.train(pairs, tmp_path / "model", steps=STEPS, on_step=stop_at_three)
    assert not (tmp_path / "model").exists()
    steps = []
    resumed = training.train(
        pairs, tmp_path / "model", steps=STEPS, on_step=lambda step, _: steps.append(step)
    )
    assert steps == [3, 4]
    torch.testing.assert_close(resumed.state_dict(), trained[1].state_dict(), atol=1e-5, rtol=1e-4)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_model_is_never_overwritten(pairs, trained):
    with pytest.raises(BadInput, match="never overwritten"):
        training.train(pairs, trained[0], steps=STEPS)


def test_a_damaged_model_is_refused(tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "model")
    (folder / NETWORK).write_bytes((folder / NETWORK).read_bytes()[:-1])
    with pytest.raises(BadInput, match="does not match"):
        SiameseModel(folder)
