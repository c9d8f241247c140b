import numpy as np
import pytest

from aoi_core.errors import BadInput
from aoi_core.geometry import Box
from aoi_core.schema import read_yaml, validate, write_yaml
from aoi_recipe.sensitivity import Sensitivity
from tests.support.proofs import PARTS

LAYERED = Sensitivity(
    recipe=1.5,
    regions=(((0, 80, 20, 90), 0.75), ((0, 0, 200, 100), 2)),
    packages={"r0402": 3},
    parts={"R1": 0.5},
)


def test_the_most_specific_value_holds():
    assert [LAYERED.of_part(part) for part in PARTS] == [0.5, 3, 2]
    levels = LAYERED.over(Box(0, 0, 300, 200), PARTS)
    assert levels[50, [50, 100, 150, 250]].tolist() == [0.5, 3, 2, 1.5]
    assert levels[85, [19, 20]].tolist() == [0.75, 2]
    assert LAYERED.over(Box(200, 0, 300, 200), PARTS) == 1.5


def test_windows_agree_with_the_whole_board():
    parts = [part.model_copy(update={"angle_deg": 31}) for part in PARTS]
    whole = LAYERED.over(board := Box(0, 0, 300, 200), parts)
    for window in board.tiles(52):
        assert np.all(LAYERED.over(window, parts) == whole[window.slices])


def test_it_is_stored_whole_and_stays_within_its_bounds(tmp_path):
    odd = LAYERED.model_copy(update={"packages": {"0402": 3}, "parts": {"null": 2}})
    write_yaml(tmp_path / "s.yaml", odd)
    assert validate(Sensitivity, read_yaml(tmp_path / "s.yaml"), source="s") == odd
    assert odd.facts()["sensitivity of package 0402"] == "3"
    for values in ({"recipe": 0.1}, {"parts": {"R1": 5}}):
        with pytest.raises(BadInput):
            validate(Sensitivity, values, source="s")
