"""What teaching keeps, tunes and proves."""

import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from aoi_core.errors import BadInput
from aoi_core.geometry import Box
from aoi_core.images import blurred, write_image
from aoi_inspection.editing import with_ignored
from aoi_inspection.pictures import PictureInspector
from aoi_inspection.teaching import fine_tuning
from aoi_inspection.teaching.options import TeachOptions
from aoi_inspection.teaching.teach import teach
from aoi_recipe.sensitivity import Sensitivity
from aoi_recipe.store import load_recipe, save_recipe
from aoi_sim.render.board import Renderer
from aoi_sim.render.layout import random_design
from aoi_sim.render.parts import Process
from tests.support.edits import missed, stray
from tests.support.models import Constant
from tests.support.scenes import painted

DESIGN = random_design(7, (20, 15), density=1.5)
FORMAT_1 = Path(__file__).with_name("recipe_format_1")
"""Taught by release 0.1.0 from five boards of that design, at 40 µm a pixel, with CAD data."""


def saved(folder, images):
    paths = [folder / f"{number}.png" for number in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        write_image(path, image)
    return paths


def errors_of(inspector, specimen):
    calls = [defect.box for defect in inspector.inspect("b", specimen.image).defects]
    truth = [defect.box for defect in specimen.defects]
    return missed(truth, calls), stray(truth, calls)


def test_a_recipe_keeps_its_pictures_through_an_edit(recipe, good_files, tmp_path):
    first = load_recipe(save_recipe(recipe, tmp_path))
    second = load_recipe(save_recipe(with_ignored(first, Box(0, 0, 9, 9)), tmp_path))
    assert [path.read_bytes() for path in second.pictures] == [p.read_bytes() for p in good_files]
    assert np.array_equal(second.boards, recipe.boards)
    assert second.pictures[0].samefile(first.pictures[0])
    assert not first.pictures[0].samefile(good_files[0])


def test_defects_are_planted_all_over_and_no_missing_part_escapes(recipe):
    missing = [each for each in recipe.proof.planted if each.kind == "missing"]
    assert len({(each.box[0] // 427, each.box[1] // 347) for each in missing}) == 9
    assert min(each.evidence for each in missing) >= 1
    assert [board.calls for board in recipe.proof.held_out] == [()] * 5


def test_a_recipe_that_would_pass_missing_parts_is_refused(good_files):
    with pytest.raises(BadInput, match=r"would pass \d+ of \d+ planted missing parts"):
        teach(good_files[:1], TeachOptions(model=Constant(-20)))


def test_every_call_says_why_and_a_sensitivity_divides_its_limit(recipe, model, bad_board):
    usual, keen = (
        PictureInspector(replace(recipe, sensitivity=Sensitivity(recipe=level)), model)
        .inspect("b", bad_board.image)
        .defects
        for level in (1, 2)
    )
    assert usual and all(each.why and each.heat_map for each in usual)
    assert all(reason.value >= reason.limit for each in usual for reason in each.why)
    before, after = ({r.check: r.limit for r in calls[0].why} for calls in (usual, keen))
    assert after["surface_peak"] == pytest.approx(before["surface_peak"] / 2, abs=0.01)


def test_a_noisy_picture_does_not_raise_its_own_limits(recipe, model, bad_board):
    noise = np.random.default_rng(0).normal(0, 6, bad_board.image.shape)
    noisy = np.clip(bad_board.image + noise, 0, 255).astype(np.uint8)
    calls = PictureInspector(recipe, model).inspect("b", noisy).defects
    assert missed([each.box for each in bad_board.defects], [each.box for each in calls]) == []
    assert {r.limit for each in calls for r in each.why if r.check == "surface_peak"} == {
        round(float(recipe.limits[0].min()), 2)
    }


def test_lint_and_flux_on_the_taught_boards_hide_no_defect(tmp_path, model):
    renderer = Renderer(DESIGN, process=Process(dirt=2))
    paths = saved(tmp_path, [renderer.assembled(seed).image for seed in range(5)])
    inspector = PictureInspector(teach(paths, TeachOptions(um_per_px=25)), model)
    for defects in ([], ["bridge", "missing", "pseudo_solder"]):
        assert errors_of(inspector, renderer.assembled(6, defects)) == ([], [])


def test_a_dark_connector_that_is_broken_off_over_a_dark_table_fails(tmp_path, model):
    renderer, rng = Renderer(DESIGN), np.random.default_rng(0)

    def scene(seed):
        table = np.full((900, 1300, 3), (28, 28, 30), np.uint8)
        table[150:750, 150:950] = renderer.assembled(seed).image
        return painted(table, Box(920, 300, 1160, 540), (42, 42, 44))

    def shot(picture):
        return cv2.convertScaleAbs(blurred(picture, 0.7) + rng.normal(0, 1.5, picture.shape))

    inspector = PictureInspector(teach(saved(tmp_path, [shot(scene(n)) for n in range(3)])), model)
    broken = painted(scene(6), Box(1010, 300, 1160, 440), (28, 28, 30))
    assert [inspector.inspect("b", shot(p)).verdict for p in (scene(6), broken)] == ["pass", "fail"]


def test_fine_tuning_is_seeded_and_its_network_is_the_one_that_is_run(tmp_path, model, monkeypatch):
    monkeypatch.setattr(fine_tuning, "NEAR_CALL", 1e-4)
    monkeypatch.setattr(fine_tuning, "MOST_STEPS", 8)
    renderer = Renderer(DESIGN, um_per_px=40)
    paths = saved(tmp_path, [renderer.assembled(seed).image for seed in range(3)])
    one, again, other = (teach(paths, TeachOptions(seed=seed)) for seed in (1, 1, 2))
    assert one.network == again.network != other.network
    assert one.proof == again.proof
    stored, image = (
        load_recipe(save_recipe(one, tmp_path / "r")),
        renderer.assembled(9, ["missing"]),
    )
    tuned, plain = (
        PictureInspector(each, model).inspect("b", image.image)
        for each in (stored, replace(stored, network=b""))
    )
    assert tuned.verdict == "fail" and tuned.score != plain.score


def test_a_recipe_of_format_1_opens_whole_and_finds_its_defects(tmp_path, model):
    folder, renderer = shutil.copytree(FORMAT_1, tmp_path / "r"), Renderer(DESIGN, um_per_px=40)
    old = load_recipe(folder)
    assert [known.part.name for known in old.parts] == [each.part for each in DESIGN.placements]
    assert (old.um_per_px, old.ignored, len(old.taught_from)) == (40, (Box(0, 0, 30, 30),), 5)
    for recipe in (old, load_recipe(save_recipe(old, folder))):
        inspector = PictureInspector(recipe, model)
        for defects in ([], ["bridge", "missing", "shifted", "tombstone", "foreign_object"]):
            assert errors_of(inspector, renderer.assembled(8, defects)) == ([], [])
    assert "teach it again" in inspector.inspect("b", renderer.assembled(8).image).notes[0]


def test_a_first_board_that_the_others_outvote_is_refused(good_board, tmp_path):
    good = good_board.image[:400, :500]
    with pytest.raises(BadInput, match=r"0\.png: it differs from .*1\.png"):
        teach(saved(tmp_path, [painted(good, Box(200, 200, 240, 230)), good, good]))


def test_teaching_like_a_recipe_keeps_its_sensitivity_and_exclusions(recipe, good_files):
    proof = recipe.proof.model_copy(update={"excluded": ("R7",)})
    like = replace(recipe, sensitivity=Sensitivity(recipe=2), proof=proof)
    taught = teach(good_files[:1], TeachOptions(like=like))
    assert (taught.sensitivity.recipe, taught.proof.excluded) == (2, ("R7",))
