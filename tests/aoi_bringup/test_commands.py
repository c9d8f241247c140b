import tomllib
from pathlib import Path

import pytest
from PIL import Image

from aoi_core.images import write_image
from tests.support.command import aoi, boxes_of
from tests.support.edits import missed

MARKS = ("--mark", "disc:70,70", "--mark", "Disc: 1210, 970")


@pytest.fixture(scope="module")
def files(tmp_path_factory, good_board, bad_board):
    folder = tmp_path_factory.mktemp("pictures")
    good, bad, broken = folder / "良品 [red].png", folder / "bad.png", folder / "broken.png"
    write_image(good, good_board.image)
    write_image(bad, bad_board.image)
    broken.write_text("not a picture")
    return good, bad, broken


def test_teach_then_inspect_passes_a_good_board(good_files, files, tmp_path):
    taught = aoi("teach", tmp_path / "配方", *good_files, *MARKS, "--json")
    [line] = taught.results
    assert (taught.status, line["boards"], line["held_out"]) == (0, 5, 5)
    assert f"{line['caught']} of {line['planted']} planted" in Path(line["page"]).read_text("utf-8")
    run = aoi("inspect", tmp_path / "配方", files[0])
    assert run.status == 0
    assert run.stdout.splitlines()[1].startswith("良品 [red].png  pass")


def test_a_failed_board_gives_its_defects_and_status_one(recipe_folder, files, bad_board):
    run = aoi("inspect", recipe_folder, files[1], "--json")
    [result] = run.results
    assert (run.status, result["board"], result["reason"]) == (1, "bad.png", None)
    assert result["defects"][0].keys() == {
        "box",
        "class",
        "score",
        "part",
        "region",
        "why",
        "heat_map",
    }
    assert all(defect["why"] and defect["heat_map"] for defect in result["defects"])
    assert result["not_inspected"] == []
    assert not missed([defect.box for defect in bad_board.defects], boxes_of(result))


def test_an_unreadable_picture_gets_its_line_and_the_rest_are_inspected(recipe_folder, files):
    run = aoi("inspect", "--json", recipe_folder, *files[::-1], "absent.png")
    assert (run.status, run.verdicts) == (2, ["error", "fail", "pass", "error"])
    assert "broken.png: not a readable image" in run.results[0]["reason"]


@pytest.mark.parametrize("command", ["inspect", "simulate"])
def test_without_a_recipe_every_board_is_an_error(command, files, tmp_path):
    run = aoi(command, tmp_path, *files[:2], "--json")
    assert (run.status, run.verdicts) == (2, ["error", "error"])
    assert "no recipe here" in run.stderr


def test_compare_needs_no_recipe_but_whole_pairs(files):
    good, bad, broken = files
    run = aoi("compare", good, good, good, bad, broken, good, "--json")
    assert (run.status, run.verdicts) == (2, ["pass", "fail", "error"])
    odd = aoi("compare", good, good, bad)
    assert odd.status == 2 and "no partner" in odd.stderr


def test_a_failed_teaching_writes_nothing_and_spares_the_pictures(files, tmp_path):
    good, bad, broken = files
    assert aoi("teach", tmp_path / "recipe", good, broken).status == 2
    assert not list(tmp_path.iterdir())
    forgot_the_recipe = aoi("teach", good, bad)
    assert forgot_the_recipe.status == 2 and "is a file" in forgot_the_recipe.stderr


def test_a_mark_that_is_not_there_is_named(files, tmp_path):
    run = aoi("teach", tmp_path / "recipe", files[0], *MARKS[:3], "cross:70,70")
    assert run.status == 2 and "no cross at (70, 70)" in run.stderr


def test_the_target_is_drawn_at_its_size(tmp_path):
    example = Path(__file__).parents[2] / "src" / "aoi_bringup" / "config" / "cell.yaml"
    assert aoi("target", example, tmp_path / "target.png").status == 0
    with Image.open(tmp_path / "target.png") as target:
        assert target.width / target.info["dpi"][0] * 25.4 == pytest.approx(42 * 3, rel=1e-4)


def test_up_names_a_wrong_key(tmp_path):
    (tmp_path / "cell.yaml").write_text("camera: {widht: 640}")
    run = aoi("up", tmp_path / "cell.yaml")
    assert run.status == 2 and "unknown key 'camera.widht'" in run.stderr


def test_the_benchmark_gives_rates_that_agree_with_its_seconds():
    run = aoi("benchmark", "--megapixels", 2, "--files-only", "--json")
    [row] = run.results
    assert (run.status, row["from"]) == (0, "a PNG file")
    assert row["mpx_per_s"] == pytest.approx(2 / row["seconds"], rel=0.1, abs=0.06)
    assert row["cm2_per_s"] == pytest.approx(2.25 * row["mpx_per_s"], abs=0.2)


def test_the_version_is_the_projects():
    project = tomllib.loads(Path(__file__).parents[2].joinpath("pyproject.toml").read_text())
    assert aoi("--version").stdout == project["project"]["version"] + "\n"
