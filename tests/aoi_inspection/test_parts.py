"""What a recipe with CAD data says of each part, against the renderer's truth."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from aoi_core.errors import BadInput
from aoi_core.geometry import Box, angle_of
from aoi_core.images import write_image
from aoi_inference.siamese.model import SiameseModel
from aoi_inspection.editing import with_ignored, with_part_accepted
from aoi_inspection.inspection import Inspection
from aoi_inspection.parts import detector
from aoi_inspection.pictures import PictureInspector
from aoi_inspection.teaching.options import Listener, TeachOptions
from aoi_inspection.teaching.teach import teach
from aoi_recipe.cad.files import CadFiles, read_cad
from aoi_recipe.store import load_recipe
from aoi_sim.render import dome, substrate
from aoi_sim.render.board import Renderer
from aoi_sim.render.design import write_placement
from tests.support.command import aoi


@pytest.fixture(scope="module")
def cad_recipe(cad_folder):
    return load_recipe(cad_folder)


@pytest.fixture(scope="module")
def inspector(cad_recipe, model):
    return PictureInspector(cad_recipe, model)


@pytest.fixture(scope="module")
def names(fine_renderer):
    """By package, without the part that is not to be fitted."""
    by_package = {}
    for placement in fine_renderer.design.placements[:-1]:
        by_package.setdefault(placement.package_name, []).append(placement.part)
    return by_package


@pytest.fixture(scope="module")
def board(fine_renderer):
    spare = fine_renderer.design.placements[-1].part
    return lambda seed, **at: fine_renderer.assembled(seed, at={spare: "missing"} | at)


def test_parts_that_wander_within_tolerance_pass_and_are_measured(
    inspector, board, cad_recipe, fine_renderer
):
    specimen = board(10)
    result = inspector.inspect("b", specimen.image)
    assert result.verdict == "pass"
    *fitted, spare = result.parts
    assert [part.part for part in result.parts] == list(specimen.poses)
    assert (spare.present, spare.offset_mm, spare.faults) == (False, None, ())
    assert cad_recipe.um_per_px == pytest.approx(20, rel=0.002)
    assert cad_recipe.appearance is None
    errors = [np.subtract(p.offset_mm, specimen.poses[p.part][:2, 2]) for p in fitted]
    turns = [(p.rotation_deg - angle_of(specimen.poses[p.part]) + 90) % 180 - 90 for p in fitted]
    assert np.sqrt(np.square(errors).sum(axis=1).mean()) < 0.01
    assert np.abs(turns).max() < 1.5


def test_each_fault_is_put_down_to_its_part_and_named(inspector, board, names):
    faults = {
        names["C0402"][0]: ("missing", "missing"),
        names["R0402"][1]: ("shifted", "shifted"),
        names["C0402"][3]: ("insufficient_solder", "fillet"),
        names["QFN-16"][0]: ("bridge", "bridge"),
        names["SOT-23"][0]: ("reversed", "reversed"),
        names["QFN-32"][0]: ("wrong_part", "marking"),
    }
    specimen = board(11, **{part: drawn for part, (drawn, _) in faults.items()})
    result = inspector.inspect("b", specimen.image)
    assert {d.part: d.kind for d in result.defects} == {
        p: called for p, (_, called) in faults.items()
    }
    parts = {part.part: part for part in result.parts}
    assert not parts[names["C0402"][0]].present
    shifted = parts[names["R0402"][1]]
    assert shifted.offset_mm == pytest.approx(specimen.poses[shifted.part][:2, 2], abs=0.03)
    assert (
        max(map(abs, shifted.offset_mm)) > shifted.max_offset_mm == pytest.approx(0.175, abs=0.002)
    )


def test_a_legend_printed_4_px_off_is_no_defect_and_hides_none(
    inspector, board, names, monkeypatch
):
    shifted = substrate._shifted
    monkeypatch.setattr(substrate, "_shifted", lambda layer, _: shifted(layer, (4, -3)))
    assert inspector.inspect("b", board(10).image).defects == ()
    bridged = names["QFN-16"][0]
    [defect] = inspector.inspect("b", board(11, **{bridged: "bridge"}).image).defects
    assert (defect.part, defect.kind) == (bridged, "bridge")
    monkeypatch.setattr(substrate, "_shifted", lambda layer, _: shifted(layer, (-6, 6)))
    followed = inspector.inspect("b", image := board(10).image)
    monkeypatch.setattr(detector, "lay_legend", lambda *_: None)
    assert followed.defects == () and inspector.inspect("b", image).score > followed.score


def test_a_shifted_legend_hides_no_bridge_under_white_light(fine_renderer, tmp_path, monkeypatch):
    metal, greys = dome.metal, np.outer((1, 0.98, 0.92), (200, 190, 175, 160, 140, 120, 90, 60))
    monkeypatch.setattr(dome, "metal", lambda slopes, _=None: metal(slopes, greys))
    renderer = Renderer(fine_renderer.design, um_per_px=35)
    paths = [tmp_path / f"{seed}.bmp" for seed in range(5)]
    for seed, path in enumerate(paths):
        write_image(path, renderer.assembled(seed).image)
    cad = read_cad(CadFiles([write_placement(renderer.design, tmp_path / "pos.csv")], side="top"))
    inspector = PictureInspector(teach(paths, TeachOptions(um_per_px=35, cad=cad)), SiameseModel())
    shifted = substrate._shifted
    monkeypatch.setattr(substrate, "_shifted", lambda layer, _: shifted(layer, (3, -2)))
    for seed, part in ((12, "U1"), (12, "U3"), (13, "U1"), (15, "U3")):
        defects = inspector.inspect(
            "b", renderer.assembled(seed, at={part: "bridge"}).image
        ).defects
        assert (part, "bridge") in [(defect.part, defect.kind) for defect in defects]


def test_a_part_that_is_not_to_be_fitted_must_be_absent(inspector, fine_renderer):
    [defect] = inspector.inspect("b", fine_renderer.assembled(10).image).defects
    assert (defect.part, defect.kind) == (
        fine_renderer.design.placements[-1].part,
        "not_to_be_fitted",
    )


def test_a_turned_part_has_its_angle_reported(inspector, board, fine_renderer, names):
    design, name = fine_renderer.design, names["C0402"][2]
    turned = [
        replace(p, rotation_deg=p.rotation_deg + 30) if p.part == name else p
        for p in design.placements
    ]
    # The board is drawn from the true design, and only the parts from the changed one.
    fine_renderer.design = replace(design, placements=tuple(turned))
    try:
        image = board(10).image
    finally:
        fine_renderer.design = design
    [part] = [part for part in inspector.inspect("b", image).parts if part.faults]
    assert (part.part, part.faults[0]) == (name, "rotated")
    assert part.rotation_deg == pytest.approx(30, abs=4)


def test_a_part_cut_by_windows_is_one_defect_in_any_order(cad_recipe, model, board, names):
    image, cores = board(11, **{names["QFN-32"][0]: "missing"}).image, cad_recipe.board.tiles(360)

    def judged(order):
        inspection = Inspection(cad_recipe, model)
        for core in order:
            inspection.take(inspection.look(image, np.eye(3), core, search_px=8))
        return inspection.result("b")

    result = judged(cores)
    assert [(d.part, d.kind) for d in result.defects] == [(names["QFN-32"][0], "missing")]
    assert len(result.parts) == len(cad_recipe.parts)
    assert judged(cores[::-1]) == result


def test_a_variant_and_a_tolerance_are_revisions_that_can_be_undone(
    cad_folder, board, cad_recipe, tmp_path, model
):
    folder, picture = shutil.copytree(cad_folder, tmp_path / "recipe"), tmp_path / "b.png"
    chips = [known.part for known in cad_recipe.parts[:-1] if known.part.package == "C0402"]
    first, twin = next((a, b) for a in chips for b in chips if a.value == b.value and a != b)
    other = next(part for part in chips if part.value != first.value)
    write_image(picture, board(12, **{first.name: "wrong_part"}).image)
    image = board(13, **dict.fromkeys([twin.name, other.name], "wrong_part")).image

    def failing():
        return {
            d.part for d in PictureInspector(load_recipe(folder), model).inspect("b", image).defects
        }

    assert aoi("recipe", "accept", folder, picture, "--part", first.name).status == 0
    assert failing() == {other.name}
    assert "R0402" in aoi("recipe", "tolerance", folder, "0402", "--offset-mm", 0.01).stderr
    assert "from 0.006 to 4," in aoi("recipe", "tolerance", folder, "r0402").stderr
    assert aoi("recipe", "tolerance", folder, "r0402", "--offset-mm", 0.01).status == 0
    assert len(failing()) > 5
    changes = aoi("recipe", "diff", folder, "--json").results
    assert changes and all("R0402" in row["new"] and "±0.010 mm" in row["new"] for row in changes)
    assert aoi("recipe", "rollback", folder, 1).status == 0
    assert failing() == {twin.name, other.name}
    assert aoi("recipe", "diff", folder, 1, 4, "--json").results == []
    log = aoi("recipe", "log", folder, "--json").results
    assert [row["revision"] for row in log] == [1, 2, 3, 4] and log[3]["change"] == "goes back to 1"


def test_an_ignored_spot_on_a_part_leaves_its_position_checked(cad_recipe, model, board, names):
    known = next(k for k in cad_recipe.parts if k.part.name == names["R0402"][1])
    recipe = with_ignored(cad_recipe, Box.around([known.part.centre]).grown(2))
    result = PictureInspector(recipe, model).inspect(
        "b", board(11, **{known.part.name: "shifted"}).image
    )
    assert [defect.part for defect in result.defects] == [known.part.name]


def test_an_absent_part_is_no_variant(cad_recipe, board, names):
    with pytest.raises(BadInput, match="seems missing"):
        with_part_accepted(
            cad_recipe, board(11, **{names["R0402"][1]: "missing"}).image, names["R0402"][1]
        )


def test_a_taught_board_with_a_shifted_part_is_named_and_widens_nothing(
    cad_folder, board, names, tmp_path
):
    name, absent, said = names["R0402"][1], names["C0402"][0], []
    paths = [tmp_path / f"{seed}.png" for seed in range(3)]
    for seed, path in enumerate(paths):
        write_image(
            path,
            board(seed, **{absent: "missing"} | ({name: "shifted"} if seed == 2 else {})).image,
        )
    cad = read_cad(CadFiles([cad_folder.parent / "pos.csv"], cad_folder.parent / "bom.csv"))
    options = TeachOptions(um_per_px=20, cad=cad, excluded_parts=[absent])
    recipe = teach(paths, options, Listener(said.append))
    assert any("2.png is unlike" in line for line in said)
    assert any(line.endswith(f"so their absence passes: {absent}") for line in said)
    assert next(k for k in recipe.parts if k.part.name == name).max_offset_px == pytest.approx(
        8.75, abs=0.1
    )


def test_one_boards_placement_file_serves_every_sub_board(
    cad_folder, board, names, model, tmp_path
):
    def panel(**at):
        return np.hstack([board(0).image, board(0, **at).image[::-1, ::-1]])

    write_image(tmp_path / "panel.png", panel())
    cad = read_cad(CadFiles([cad_folder.parent / "pos.csv"], cad_folder.parent / "bom.csv"))
    recipe = teach(
        [tmp_path / "panel.png"],
        TeachOptions(um_per_px=20, cad=cad, sub_board=Box(0, 0, 1400, 960)),
    )
    result = PictureInspector(recipe, model).inspect("p", panel(**{names["C0402"][0]: "missing"}))
    assert [(d.part, d.kind) for d in result.defects] == [(f"{names['C0402'][0]}#2", "missing")]
    assert result.sub_boards == ("pass", "fail")
