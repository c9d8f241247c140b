import numpy as np
import pytest
import torch

from aoi_core.errors import BadInput
from aoi_inference.cross import training
from aoi_inference.cross.model import SIDE_PX, CrossModel
from aoi_inference.cross.network import CrossProbability
from aoi_inference.siamese.model import SHIPPED as SIAMESE
from aoi_sim.render.crosses import write_crosses
from aoi_stitching.marks.cross import two_lines
from tests.support.marks import cross, shot


@pytest.mark.parametrize("degrees", [0, 20, 45, 70])
def test_the_shipped_networks_lines_are_within_reach_of_the_fit(degrees):
    picture = shot(cross(80, 12), (300, 140), (486, 400), degrees=degrees)
    _, points = max(CrossModel().nine_points(picture), key=lambda answer: answer[0])
    centre, angle, reach = two_lines(points)
    assert centre == pytest.approx((300, 140), abs=12 / 2), "it must lie on the crossing"
    assert abs((np.degrees(angle) - degrees + 45) % 90 - 45) < 15
    assert reach == pytest.approx(80, rel=0.2)


def test_training_exports_what_torch_computes(tmp_path):
    list(write_crosses(tmp_path / "set", count=40))
    network = training.train(tmp_path / "set", tmp_path / "model", steps=2)
    picture = np.random.default_rng(0).standard_normal((1, 1, SIDE_PX, SIDE_PX), np.float32)
    with torch.no_grad():
        wanted = CrossProbability(network)(torch.from_numpy(picture))
    for ours, theirs in zip(
        CrossModel(tmp_path / "model").run(picture=picture), wanted, strict=True
    ):
        assert ours == pytest.approx(theirs.numpy(), abs=1e-3)


def test_a_model_of_another_kind_and_a_folder_of_other_files_are_refused(tmp_path):
    with pytest.raises(BadInput, match="a siamese model"):
        CrossModel(SIAMESE)
    with pytest.raises(BadInput, match="aoi render crosses"):
        training.train(tmp_path, tmp_path / "model", steps=1)
