"""Parts, panels and teaching, through the whole graph."""

import pytest

from aoi_bringup.ros.running import running_cell
from aoi_bringup.virtual import virtual_cell_for
from aoi_core.geometry import Box
from aoi_core.images import write_image
from aoi_core.schema import write_yaml
from aoi_inspection.teaching.options import TeachOptions
from aoi_inspection.teaching.teach import teach
from aoi_recipe.store import load_recipe, save_recipe
from tests.support.command import aoi
from tests.support.graph import stored
from tests.support.scenes import painted, panel_of_four


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cell")


@pytest.fixture(scope="module")
def client(cad_folder, folder):
    file = virtual_cell_for(load_recipe(cad_folder), cad_folder, frame_px=(960, 800))
    write_yaml(folder / "cell.yaml", file)
    with running_cell(file, folder) as cell:
        yield cell.client


@pytest.fixture(scope="module")
def lay(fine_renderer, folder):
    def saved(seed, **at):
        specimen = fine_renderer.assembled(
            seed, at={fine_renderer.design.placements[-1].part: "missing"} | at
        )
        specimen.save(folder / f"{seed}.png")
        return folder / f"{seed}.png", specimen

    return saved


def test_parts_are_measured_reported_and_stored(client, folder, lay):
    path, specimen = lay(20, U2="missing")
    client.load_board(path)
    result, scan_id = client.inspect("b")
    assert [(d.part, d.kind, d.region) for d in result.defects] == [("U2", "missing", "part")]
    for part in result.parts[2:-1]:
        assert part.offset_mm == pytest.approx(specimen.poses[part.part][:2, 2], abs=0.03)
    assert len(result.parts) == len(specimen.poses)
    assert stored(folder, scan_id).result == result


def test_sub_boards_are_skipped_on_request_and_by_their_bad_marks(client, tmp_path):
    write_image(path := tmp_path / "panel.png", panel_of_four())
    lesson = TeachOptions(sub_board=Box(20, 20, 340, 260), bad_mark=Box(40, 40, 70, 70))
    recipe = str(save_recipe(teach([path], lesson), tmp_path / "recipe"))
    write_image(path, painted(panel_of_four(), Box(378, 38, 412, 72), (0, 0, 0)))
    client.load_board(path)
    result, _ = client.inspect("p", recipe=recipe, skipped=[3])
    assert result.sub_boards == ("pass", "skipped", "skipped", "pass"), result


def test_a_recipe_is_taught_from_boards_that_the_cell_scans(client, folder, lay, cad_folder):
    good = [lay(seed)[0] for seed in (30, 31, 32, 33)]
    cad = "--placement", cad_folder.parent / "pos.csv", "--bom", cad_folder.parent / "bom.csv"
    run = aoi(
        "teach",
        folder / "scanned",
        *good,
        "--cell",
        folder / "cell.yaml",
        "--size-mm",
        "28x19.2",
        *cad,
    )
    assert run.status == 0, run.stderr
    assert load_recipe(folder / "scanned").board.size == pytest.approx((1400, 960), abs=40)
    for at in ({}, {"U1": "reversed"}):
        path, _ = lay(34, **at)
        client.load_board(path, heights=path.with_suffix(".heights.png"))
        result, _ = client.inspect("b", recipe=str(folder / "scanned"))
        assert (result.reason, {d.part: d.kind for d in result.defects}) == (None, at)
