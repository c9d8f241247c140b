"""What the part detector says of CAD parts by itself, with no help from the surface detector."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from safetensors.numpy import save_file

from aoi_core.geometry import Box
from aoi_core.images import blurred, decode_image, read_image
from aoi_core.results import Reason
from aoi_inspection.defects import Spot
from aoi_inspection.parts.populating import with_cad
from aoi_recipe.cad.files import CadFiles, read_cad
from aoi_recipe.panel import SubBoard
from aoi_recipe.parts.files import read_parts, write_parts
from aoi_recipe.recipe import Recipe, Variant
from aoi_sim.render.design import write_placement
from tests.support.cad import REAL_BOARDS, real_files
from tests.support.parts import examined, taught_parts


def placed_on(image, files, um_per_px=None):
    blank = Recipe(image, 0 * image, Box.of(image).corners.astype(int), um_per_px=um_per_px)
    recipe = with_cad(blank, read_cad(files), [], keep_outline=True, say=lambda _: None)
    return [known.part for known in recipe.parts], recipe.um_per_px


@pytest.fixture(scope="module")
def boards(fine_renderer):
    return [fine_renderer.assembled(seed).image for seed in range(4)]


@pytest.fixture(scope="module")
def parts(fine_renderer, boards, tmp_path_factory):
    path = write_placement(fine_renderer.design, tmp_path_factory.mktemp("cad") / "pos.csv")
    return placed_on(boards[0], CadFiles([path], side="top"), 20)[0]


@pytest.fixture(scope="module")
def taught(parts, boards):
    return taught_parts(parts, boards, um_per_px=20)


@pytest.fixture(scope="module")
def named(parts):
    return lambda package, n=0: [part for part in parts if part.package == package][n]


@pytest.fixture(scope="module")
def faults(named):
    return {
        named("C0402").name: "missing",
        named("QFN-32").name: "missing",
        named("R0402", 1).name: "shifted",
        named("C0402", 2).name: "wrong_part",
        named("SSOP-16").name: "reversed",
    }


@pytest.fixture(scope="module")
def faulty(fine_renderer, faults):
    return fine_renderer.assembled(11, at=faults).image


def test_faults_of_the_body_are_found_and_say_why(taught, faults, faulty):
    result = examined(taught.recipe, faulty)
    assert result.calls == sorted(faults.items())
    for defect in result.defects:
        worst = max(reason.value / reason.limit for reason in defect.why)
        assert defect.score == pytest.approx(worst / (1 + worst), abs=0.002) and worst >= 1
        assert decode_image(defect.heat_map.png).max() >= 128


def test_another_print_is_called_and_lint_or_blur_is_not(taught, named, fine_renderer):
    part = named("QFN-32")
    other = fine_renderer.assembled(11, at={part.name: "wrong_part"}).image
    assert examined(taught.recipe, other).calls == [(part.name, "marking")]
    soiled = blurred(fine_renderer.assembled(11).image, 1.5)
    cv2.polylines(
        soiled, [np.int32(np.add(part.centre, [(-50, -30), (0, 9), (55, 0)]))], 0, (200,) * 3, 2
    )
    assert examined(taught.recipe, soiled).calls == []


def test_the_proof_catches_every_missing_and_reversed_part(taught, parts):
    wanted = {(part.name, "missing") for part in parts}
    wanted |= {(part.name, "reversed") for part in parts if part.polarised}
    assert {(each.part, each.kind) for each in taught.planted if each.evidence >= 1} == wanted
    assert taught.doubts == taught.misplaced == ()


def test_a_bridge_on_a_reversed_part_is_a_call_of_its_own(taught, named, faulty):
    part, image, why = named("SSOP-16"), faulty.copy(), (Reason("network", 3, 1, ""),)
    one, other = np.array(
        sorted(part.pads, key=lambda pad: np.hypot(*np.subtract(pad, part.pads[0])[:2]))[:2]
    )
    x, y = (one + other).reshape(2, 2).mean(axis=0) / 2
    box = Box.around(part.corners((x - 9, y - 9, x + 9, y + 9)))
    image[box.slices] = 230
    spots = [
        Spot(np.argwhere(np.ones(each.size)) + each[:2], 3, why)
        for each in (box, Box.around([part.centre]).grown(15))
    ]
    result = examined(taught.recipe, image, spots)
    calls = {defect.kind: defect for defect in result.defects if defect.part == part.name}
    assert result.results[part.name].faults == tuple(calls) == ("reversed", "bridge")
    assert (calls["bridge"].box, calls["bridge"].why) == (box, why)


def test_a_part_that_was_not_examined_is_excluded_and_not_present(taught, named, faulty):
    ignored, labelled, skipped = named("C0402"), named("QFN-32"), named("SSOP-16")
    recipe = replace(
        taught.recipe,
        ignored=(ignored.box,),
        serials=(labelled.box,),
        sub_boards=(SubBoard(skipped.box, None), SubBoard(Box(0, 0, 9, 9), None)),
    )
    result = examined(recipe, faulty, skipped=[1])
    assert len(result.exclusions) == 3 and len(result.results) == len(recipe.parts) - 3
    for part, cause in ((ignored, "ignored"), (labelled, "barcode"), (skipped, "skipped")):
        assert cause in result.exclusions[part.name].reason and part.name not in result.results


def test_an_accepted_box_clears_what_it_shows_and_nothing_else(
    taught, named, faulty, fine_renderer
):
    part = named("SSOP-16")
    box = part.box.grown(8)
    recipe = replace(taught.recipe, variants=(Variant(box, faulty[box.slices]),))
    assert part.name not in dict(examined(recipe, faulty).calls)
    gone = fine_renderer.assembled(12, at={part.name: "missing"}).image
    assert examined(recipe, gone).calls == [(part.name, "missing")]


def test_a_taught_board_that_lacks_a_part_is_named_and_widens_no_limit(
    taught, parts, boards, named, fine_renderer
):
    part = named("C0402")
    lacking = fine_renderer.assembled(3, at={part.name: "missing"}).image
    again = taught_parts(parts, [*boards[:3], lacking], um_per_px=20)
    assert {(index, box.overlaps(part.body_box)) for index, box in again.misplaced} == {(3, True)}
    assert all(each.evidence >= 1 for each in again.planted if each.kind == "missing")


def test_parts_are_stored_whole_and_those_of_release_0_1_still_work(
    taught, faults, faulty, tmp_path
):
    recipe = taught.recipe
    write_parts(recipe.parts, tmp_path)
    assert examined(replace(recipe, parts=read_parts(tmp_path)), faulty) == examined(recipe, faulty)

    (old := tmp_path / "old").mkdir()
    stored = [
        {"part": k.part.model_dump(exclude={"listed"})}
        | {key: getattr(k, key) for key in ("max_offset_px", "max_rotation_deg", "hidden")}
        for k in recipe.parts
    ]
    (old / "parts.json").write_text(json.dumps(stored))
    arrays = {f"part/{n}": np.stack([k.spread, *k.looks]) for n, k in enumerate(recipe.parts)}
    save_file(arrays, old / "learned.safetensors")
    assert examined(replace(recipe, parts=read_parts(old)), faulty).calls == sorted(faults.items())


def test_a_real_board_passes_its_own_recipe_and_its_absent_parts_are_named(data):
    photo = read_image(data / REAL_BOARDS["ulx3s_bottom"][0])
    parts, um_per_px = placed_on(photo, real_files("ulx3s_bottom", gerbers=True, side="bottom"))
    taught, absent = taught_parts(parts, [photo], um_per_px=um_per_px), "U2, U3, U4, U5, U10, U11"
    result = examined(taught.recipe, photo)
    assert result.calls == []
    assert [doubt.split(": ")[1] for doubt in taught.doubts] == [absent]
    assert ", ".join(name for name, part in result.results.items() if not part.present) == absent
    assert ", ".join(result.exclusions) == absent

    turned, image = ["D8", "D17", "D52", "Q1", "U6", "U7"], photo.copy()
    for box in (part.box for part in parts if part.name in turned):
        image[box.slices] = photo[box.slices][::-1, ::-1]
    assert examined(taught.recipe, image).calls == sorted((name, "reversed") for name in turned)
