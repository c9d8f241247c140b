import re

import numpy as np
import pytest

from aoi_core.errors import BadInput
from aoi_core.geometry import Box, rotation
from aoi_core.images import without_colour, write_image
from aoi_inspection.board.outline import find_outline
from aoi_inspection.pictures import PictureInspector
from aoi_inspection.teaching import fine_tuning
from aoi_inspection.teaching.options import Listener, TeachOptions
from aoi_inspection.teaching.teach import teach
from aoi_sim.render.board import Renderer
from aoi_sim.render.layout import random_design
from tests.support.bench import moved
from tests.support.scenes import painted, speckle


def saved(folder, *images):
    paths = [folder / f"{number}.png" for number in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        write_image(path, image)
    return paths


def test_pose_and_light_are_evened_out_and_only_true_variation_is_learned(tmp_path, monkeypatch):
    monkeypatch.setattr(fine_tuning, "MOST_STEPS", 8)
    first = speckle(500, 400) // 2 + 40
    others = []
    for degrees, gain, level in ((2, 0.8, 30), (-3, 1.2, 190)):
        board = first.copy()
        board[100:130, 200:230] = level
        others.append(moved((board * gain).astype(np.uint8), rotation(degrees)))
    recipe = teach(saved(tmp_path, first, *others))
    steady = np.s_[200:390, 10:490]
    assert np.abs(recipe.golden[steady] - first[steady].astype(int)).mean() < 1
    assert recipe.spread[steady].mean() < 1
    assert recipe.spread[105:125, 205:225].min() > 60


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (speckle(500, 400, seed=9), "does not show the taught board"),
        (np.full((400, 500, 3), 90, np.uint8), "blank"),
        (speckle(500, 400)[:, :380], "only part"),
        (without_colour(speckle(500, 400)), "grey"),
    ],
)
def test_a_picture_that_cannot_be_taught_is_named(tmp_path, second, cause):
    with pytest.raises(BadInput, match=rf"1\.png: .*{cause}"):
        teach(saved(tmp_path, speckle(500, 400), second))


@pytest.mark.parametrize("good_boards", [1, 4])
def test_a_defect_on_one_taught_board_is_named_and_not_learned(tmp_path, model, good_boards):
    good, warnings = speckle(500, 400), []
    bad = good.copy()
    bad[100:112, 200:212] = 250
    recipe = teach(saved(tmp_path, *[good] * good_boards, bad), listener=Listener(warnings.append))
    *copies, odd, believed = warnings
    assert [each.endswith("count as one picture.") for each in copies] == [True] * (good_boards - 1)
    assert re.search(rf"{good_boards}\.png is unlike .* \(20\d, 10\d\)", odd)
    assert believed.startswith("Of two boards the first")
    inspector = PictureInspector(recipe, model)
    assert [inspector.inspect("b", image).verdict for image in (good, bad)] == ["pass", "fail"]


def test_normal_variation_is_not_odd(good_files):
    warnings = []
    teach(good_files, listener=Listener(warnings.append))
    assert warnings == []


def test_the_outline_takes_in_thin_pins_and_faint_traces(good_board):
    photo = np.pad(good_board.image, ((300, 300), (300, 300), (0, 0)), constant_values=90)
    photo[100:300, 800:804] = 200
    photo[700:712, 60:300] = 112
    assert Box.around(find_outline(photo))[:2] == pytest.approx((60, 100), abs=15)


def test_the_limits_are_checked_before_any_file_is_read(tmp_path):
    with pytest.raises(BadInput, match="1 to 50"):
        teach([tmp_path / "absent.png"] * 51)
    with pytest.raises(BadInput, match="um-per-px"):
        teach([tmp_path / "absent.png"], TeachOptions(um_per_px=float("nan")))


def test_the_outline_leaves_out_a_plain_background_but_no_board(good_board):
    photo = np.pad(good_board.image, ((150, 150), (200, 200), (0, 0)), constant_values=235)
    assert Box.around(find_outline(photo)) == pytest.approx((200, 150, 1480, 1190), abs=4)


@pytest.mark.parametrize("seed", range(2, 8))
def test_the_dark_edge_of_a_board_that_fills_the_picture_is_no_background(seed):
    image = Renderer(random_design(seed, (24, 18)), um_per_px=40).assembled(0).image
    assert Box.around(find_outline(image)) == Box.of(image)


def test_the_background_is_not_judged_unless_that_is_asked(tmp_path, model):
    photo = np.pad(speckle(400, 300), ((80, 80), (80, 80), (0, 0)), constant_values=235)
    on_bench, on_board = photo.copy(), photo.copy()
    on_bench[20:40, 20:60] = on_board[84:96, 84:96] = (250, 0, 0)
    for whole, verdicts in ((False, ["pass", "fail"]), (True, ["fail", "fail"])):
        inspector = PictureInspector(
            teach(saved(tmp_path, photo), TeachOptions(whole_picture=whole)), model
        )
        assert [inspector.inspect("b", image).verdict for image in (on_bench, on_board)] == verdicts


@pytest.mark.parametrize("seeds", [(0, 0, 0, 1, 1), (1, 0, 0, 0, 0)])
def test_pictures_of_two_products_make_no_recipe(tmp_path, seeds):
    with pytest.raises(BadInput, match="does not show the taught board"):
        teach(saved(tmp_path, *(speckle(300, 240, seed) for seed in seeds)))


def test_a_second_board_full_of_defects_blunts_nothing(tmp_path, model):
    good = bad = speckle(500, 400)
    for step in range(7):
        bad = painted(bad, Box(20, 60, 40, 80).moved(65 * step, 200 * (step % 2)))
    inspector = PictureInspector(teach(saved(tmp_path, good, bad)), model)
    assert inspector.inspect("b", painted(good, Box(200, 160, 220, 180))).verdict == "fail"


def test_a_sparse_board_that_fills_the_picture_is_no_background():
    image = painted(np.full((400, 500, 3), (20, 110, 40), np.uint8), Box(170, 120, 330, 280), 20)
    assert Box.around(find_outline(painted(image, Box(60, 60, 80, 70), 200))) == Box.of(image)
