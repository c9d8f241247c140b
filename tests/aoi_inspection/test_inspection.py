import cv2
import numpy as np
import pytest

from aoi_core.errors import NotInspectable
from aoi_core.geometry import Box, rotation
from aoi_core.images import blurred, without_colour
from aoi_inspection.inspection import Inspection
from aoi_inspection.pictures import PictureInspector
from aoi_inspection.teaching.first_picture import recipe_of
from aoi_sim.render.board import Renderer
from aoi_sim.render.etching import SUBSTRATE_DEFECTS
from aoi_sim.render.layout import random_design
from tests.support.bench import moved
from tests.support.edits import missed, stray
from tests.support.models import Constant
from tests.support.scenes import painted


def warped(image):
    y, x = np.indices(image.shape[:2], np.float32)
    bent = x + 3 * np.sin(y / 330), y + 3 * np.cos(x / 400)
    return cv2.remap(image, *bent, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def as_jpeg(image):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 90])[1], 1)


HARMLESS = {
    "as it is": lambda image: image,
    "turned": lambda image: moved(image, rotation(2, about=Box.of(image).centre)),
    "upside down": lambda image: np.ascontiguousarray(image[::-1, ::-1]),
    "darker": lambda image: (image * 0.7).astype(np.uint8),
    "unevenly lit": lambda image: (image * np.linspace(0.7, 1, 1280)[:, None]).astype(np.uint8),
    "softer": lambda image: blurred(image, 1.0),
    "larger": lambda image: cv2.resize(image, None, fx=1.3, fy=1.3, interpolation=cv2.INTER_CUBIC),
    "warped": warped,
    "compressed": as_jpeg,
}
UNINSPECTABLE = {
    "blank": (lambda image: np.full_like(image, 60), "blank"),
    "grey": (without_colour, "grey"),
    "half": (lambda image: image[:, :640], "only part"),
    "a strip short": (lambda image: image[:-30], "only part"),
    "mirrored": (lambda image: np.ascontiguousarray(image[:, ::-1]), "does not show"),
    "covered": (lambda image: painted(image, Box(700, 0, 1280, 1040), 0), "uncovered"),
    "out of focus": (lambda image: blurred(image, 2.2), "blurred"),
    "coarse": (lambda image: cv2.resize(image, (512, 416)), "40% of the taught resolution"),
    "no red": (lambda image: image * np.uint8([0, 1, 1]), "red is at"),
    "another": (lambda _: Renderer(random_design(22, (32, 26))).assembled(0).image, "not show"),
}


@pytest.fixture(scope="module")
def inspector(recipe, model):
    return PictureInspector(recipe, model)


@pytest.mark.parametrize("change", HARMLESS)
def test_a_good_board_passes_and_defects_keep_their_places(
    inspector, good_board, bad_board, change
):
    good, bad = (inspector.inspect("b", HARMLESS[change](b.image)) for b in (good_board, bad_board))
    assert (good.verdict, bad.verdict) == ("pass", "fail")
    assert bool(good.notes) == (change == "upside down")
    assert 0 < good.score < 0.5 <= bad.score
    truth, calls = [d.box for d in bad_board.defects], [d.box for d in bad.defects]
    assert (missed(truth, calls), stray(truth, calls)) == ([], [])


@pytest.mark.parametrize("change", UNINSPECTABLE)
def test_a_picture_that_does_not_show_the_board_gets_no_verdict(inspector, good_board, change):
    spoil, cause = UNINSPECTABLE[change]
    with pytest.raises(NotInspectable, match=cause):
        inspector.inspect("b", spoil(good_board.image))


def test_every_kind_of_substrate_defect_is_found(renderer, model):
    inspector = PictureInspector(recipe_of(renderer.bare(0).image), model)
    specimen = renderer.bare(1, SUBSTRATE_DEFECTS)
    calls = [defect.box for defect in inspector.inspect("b", specimen.image).defects]
    truth = [defect.box for defect in specimen.defects]
    assert (missed(truth, calls), stray(truth, calls)) == ([], [])
    assert inspector.inspect("b", renderer.bare(2).image).verdict == "pass"


def test_a_sharp_photo_has_no_false_calls_at_its_rim_when_shot_softer(model):
    sharp = np.random.default_rng(0).integers(0, 2, (150, 200, 1), np.uint8).repeat(3, axis=2) * 255
    sharp = cv2.resize(sharp, None, fx=3, fy=3, interpolation=cv2.INTER_NEAREST)
    assert PictureInspector(recipe_of(sharp), model).inspect("b", blurred(sharp, 1.2)).score < 0.3


def judged(recipe, model, image, cores):
    inspection = Inspection(recipe, model)
    for core in cores:
        inspection.take(inspection.look(image, np.eye(3), core, search_px=8))
    return inspection.result("b")


def test_a_defect_where_four_windows_meet_is_one_defect_in_any_order(recipe, model, good_board):
    spot, cores = Box(625, 505, 655, 535), recipe.board.tiles(700)
    image = painted(good_board.image, spot, (250, 250, 0))
    result = judged(recipe, model, image, cores)
    assert [defect.box for defect in result.defects] == [pytest.approx(spot, abs=6)]
    assert judged(recipe, model, image, cores[::-1]) == result


@pytest.mark.parametrize("chosen", [(0, 1, 2), (0, 1, 2, 2), ()])
def test_there_is_no_verdict_until_every_window_is_judged(recipe, model, good_board, chosen):
    cores = recipe.board.tiles(700)
    with pytest.raises(NotInspectable, match="do not cover"):
        judged(recipe, model, good_board.image, [cores[index] for index in chosen])


def test_a_blind_network_cannot_clear_a_gross_defect(recipe, good_board):
    image = painted(good_board.image, Box(300, 300, 330, 330), (250, 250, 0))
    assert judged(recipe, Constant(-20), image, [recipe.board]).verdict == "fail"


def test_a_broken_network_is_an_error(recipe, bad_board):
    with pytest.raises(NotInspectable, match="not numbers"):
        judged(recipe, Constant(np.nan), bad_board.image, [recipe.board])


def test_a_large_window_with_one_blurred_corner_is_refused(recipe, model, good_board):
    picture, corner = good_board.image.copy(), recipe.board.tiles(1024)[0].slices
    inspection = Inspection(recipe, model)
    inspection.look(picture, np.eye(3), recipe.board, search_px=8)
    picture[corner] = cv2.GaussianBlur(picture, (0, 0), 2.3)[corner]
    with pytest.raises(NotInspectable, match=r"too blurred round \(320, 260\)"):
        inspection.look(picture, np.eye(3), recipe.board, search_px=8)
