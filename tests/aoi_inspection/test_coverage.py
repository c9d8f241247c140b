from dataclasses import replace

import pytest

from aoi_core.errors import BadInput
from aoi_core.geometry import Box
from aoi_inspection.coverage import effect_of, outcomes_of, with_sensitivity
from aoi_recipe.sensitivity import Sensitivity
from tests.support.proofs import proved

RECIPE = proved()


def caught(recipe):
    return [outcome.is_caught for outcome in outcomes_of(recipe)]


def test_a_change_says_what_would_then_escape_and_fail():
    lower, higher = with_sensitivity(RECIPE, 0.85), with_sensitivity(RECIPE, 2)
    assert caught(lower) == [True, True, False, False] and all(caught(higher))
    assert "2 of 4 planted defects would now escape; before, 1 did" in effect_of(RECIPE, lower)
    assert "2 of 2 held-out good boards would fail" in effect_of(RECIPE, higher)
    assert caught(with_sensitivity(RECIPE, 0.5, part="R2")) == [True, True, False, True]
    assert not caught(with_sensitivity(RECIPE, 0.5, box=Box(208, 0, 300, 200)))[3]
    assert len(caught(replace(RECIPE, ignored=(Box(190, 140, 220, 170),)))) == 3


@pytest.mark.parametrize(
    "where", [{}, {"part": "R1"}, {"package": "r0402"}, {"box": Box(0, 0, 45, 200)}]
)
def test_no_setting_lets_a_planted_missing_part_pass(where):
    with pytest.raises(BadInput, match=r"missing part would pass at R1; keep it at 0\.8"):
        with_sensitivity(RECIPE, 0.7, **where)


def test_an_override_can_be_taken_back_unless_it_guards_a_part():
    guarded = with_sensitivity(with_sensitivity(RECIPE, 1, part="R1"), 0.5)
    with pytest.raises(BadInput, match="missing part would pass"):
        with_sensitivity(guarded, None, part="R1")
    back = with_sensitivity(with_sensitivity(guarded, None), None, part="R1")
    assert back.sensitivity == Sensitivity()


def test_a_recipe_without_a_proof_can_only_be_made_stricter():
    assert with_sensitivity(proved(None), 2).sensitivity.recipe == 2
    with pytest.raises(BadInput, match="teach it again"):
        with_sensitivity(proved(None), 0.9)


@pytest.mark.parametrize(
    ("level", "where", "cause"),
    [
        (float("nan"), {}, "from 0.5 to 4"),
        (5, {}, "from 0.5 to 4"),
        (2, {"part": "R9"}, "no part 'R9'"),
        (2, {"package": ""}, "it has R0402, SO8"),
        (2, {"box": Box(400, 0, 500, 9)}, "outside"),
        (2, {"part": "R1", "package": "SO8"}, "one of"),
        (None, {"part": "R1"}, "is not set"),
    ],
)
def test_bad_input_is_named(level, where, cause):
    with pytest.raises(BadInput, match=cause):
        with_sensitivity(RECIPE, level, **where)
