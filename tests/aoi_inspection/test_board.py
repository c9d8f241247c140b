"""Finding the board, and refusing pictures in which it cannot be judged."""

import cv2
import numpy as np
import pytest
import zxingcpp

from aoi_core.errors import BadInput, NotInspectable
from aoi_core.geometry import Box, apply
from aoi_core.images import blurred, decode_image, encode_image, read_image, shrunk, write_image
from aoi_inspection.board.outline import find_outline
from aoi_inspection.board.window import CutOff, align_window
from aoi_inspection.pictures import PictureInspector
from aoi_inspection.teaching.first_picture import recipe_of
from aoi_inspection.teaching.gathering import gather
from aoi_inspection.teaching.options import Listener, TeachOptions
from aoi_inspection.teaching.teach import teach
from aoi_recipe.cad.part_list import read_part_list
from aoi_sim.render.board import Renderer
from aoi_sim.render.layout import random_design
from aoi_stitching.registration import Registrar, SecondBoard
from tests.support import clutter, finding
from tests.support.models import Constant
from tests.support.scenes import painted, panel_of_four, speckle


@pytest.fixture(scope="module")
def board(good_board):
    return shrunk(good_board.image, 480)[0]


def saved(folder, images):
    paths = [folder / f"{number}.png" for number in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        write_image(path, np.ascontiguousarray(image))
    return paths


def gathered(folder, images, say=lambda _: None, **options):
    with gather(saved(folder, images), TeachOptions(**options), Listener(say)) as (recipe, *_):
        return recipe


def aligned(image, recipe, core=None, pose=None, **options):
    pose = np.eye(3) if pose is None else pose
    core, scope = core or recipe.board, recipe.scope()
    return align_window(image, pose, core, recipe=recipe, scope=scope, search_px=8, **options)


def holds(outline, *points):
    return [cv2.pointPolygonTest(outline.astype("f4"), point, False) >= 0 for point in points]


@pytest.mark.parametrize("kind", finding.SCENES)
def test_the_board_is_told_from_its_background_and_found_again(tmp_path, board, kind):
    images, poses = zip(*finding.scenes(board, kind, seed=3), strict=True)
    recipe = gathered(tmp_path, images[:3])
    held, on_board = clutter.cover(recipe.outline, board, poses[0])
    assert held > 0.985 and on_board > 0.8
    pose, _ = finding.found(images[6], recipe, Registrar(recipe.golden, outline=recipe.outline))
    corners = Box.of(board).corners
    assert np.abs(apply(pose @ poses[0], corners) - apply(poses[6], corners)).max() < 5


@pytest.mark.parametrize("pictures", [1, 5])
def test_a_board_is_found_on_a_belt_of_its_own_colour_unless_it_is_cut_off(data, pictures):
    frames = sorted((data / "pico_on_belt").iterdir())
    taught = finding.taught(frames[5 : 5 + pictures])
    sights = {path.stem: finding.found(read_image(path), *taught) for path in frames[10:]}
    whole = sights.keys() - finding.CUT_OFF - finding.TOUCHING
    assert sum(bool(sights[n] and sights[n][1] > 0.65) for n in whole) >= 0.95 * len(whole)
    assert [sights[name] for name in finding.CUT_OFF] == [None] * 7


def test_one_picture_is_enough_to_leave_a_cable_out(board):
    pose = clutter.pose(board, (400, 360))
    scene = clutter.with_cable(clutter.plain(), board, pose, (990, 100))
    held, on_board = clutter.cover(find_outline(clutter.placed(scene, board, pose)), board, pose)
    assert held > 0.985 and on_board > 0.93


def test_a_dark_connector_over_a_dark_table_is_board(board):
    scene = painted(clutter.plain((28, 28, 30)), Box(580, 300, 720, 420), (40, 40, 42))
    outline = find_outline(clutter.placed(scene, board, clutter.pose(board, (400, 360))))
    assert holds(outline, (715, 305), (715, 415), (700, 230)) == [True, True, False]


def test_the_room_beside_pins_is_judged_but_not_all_that_they_span(board):
    scene = clutter.plain()
    for x in (370, 400, 430):
        scene[60:200, x : x + 6] = 230
    outline = find_outline(clutter.placed(scene, board, clutter.pose(board, (400, 360))))
    assert holds(outline, (388, 70), (355, 70), (300, 150)) == [True, True, False]


def test_a_part_in_a_shifting_perfboard_keeps_its_legs_and_is_not_cut_off(tmp_path):
    recipe = gathered(tmp_path, [clutter.perfboard(seed) for seed in range(5)])
    assert all(holds(recipe.outline, (140, 100), (370, 100), (160, 440), (350, 440)))
    registrar = Registrar(recipe.golden, outline=recipe.outline)
    assert all(finding.found(clutter.perfboard(n), recipe, registrar) for n in range(5, 13))


def test_frames_that_each_lack_a_strip_of_the_board_need_an_outline(tmp_path, good_board):
    frames = [shrunk(good_board.image, 640)[0][60:460, x : x + 480] for x in (70, 90, 130)]
    with pytest.raises(BadInput, match=r"1\.png: .*only part.*--outline"):
        gathered(tmp_path, frames)
    recipe = gathered(tmp_path, frames, outline=np.array([(70, 10), (470, 390)]))
    assert Box.around(recipe.outline) == (70, 10, 471, 391)
    with pytest.raises(CutOff):
        aligned(frames[0][:, :460].copy(), recipe)


def test_a_first_picture_that_lacks_some_of_the_board_is_refused(tmp_path, board):
    poses = clutter.pose(board, (130, 360)), clutter.pose(board, (480, 360))
    with pytest.raises(BadInput, match=r"0\.png: it shows only part"):
        gathered(tmp_path, [clutter.placed(clutter.plain(), board, pose) for pose in poses])


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        ([(10, 10)], "two corners"),
        ([(10, 10), (900, 200)], "outside"),
        ([(10, 10), (200, 200), (200, 10), (10, 200)], "cross"),
        ([(10, 10), (100, 12), (200, 14)], "too thin"),
    ],
)
def test_a_drawn_outline_is_checked(tmp_path, points, cause):
    with pytest.raises(BadInput, match=f"--outline: .*{cause}"):
        gathered(tmp_path, [speckle(300, 240)], outline=np.array(points))


def test_a_drawn_outline_may_be_concave(tmp_path):
    ell = np.array([(10, 10), (290, 10), (290, 100), (120, 100), (120, 230), (10, 230)])
    recipe = gathered(tmp_path, [speckle(300, 240)], outline=ell)
    judged = recipe.scope().judged(recipe.board)
    assert judged[200, 60] and judged[50, 250] and not judged[140, 170]


@pytest.mark.parametrize(
    ("centre", "degrees"), [((720, 380), 0), ((700, 330), 130), ((1000, 360), 0)]
)
def test_a_second_board_is_refused_whole_or_in_part(board, centre, degrees):
    one = clutter.placed(clutter.plain(), board, clutter.pose(board, (230, 360)))
    inspector = PictureInspector(recipe_of(one, find_outline(one)), Constant(-20))
    with pytest.raises(SecondBoard):
        inspector.inspect("b", clutter.placed(one, board, clutter.pose(board, centre, degrees)))


def test_a_panel_is_one_board_and_a_neighbour_that_was_left_out_is_no_second():
    panel = np.pad(panel_of_four(), ((150, 150), (150, 150), (0, 0)), constant_values=235)
    shifted = np.roll(panel, (9, 14), axis=(0, 1))
    for outline in (find_outline(panel), Box(170, 170, 490, 410).corners):
        pose = Registrar(panel, outline=outline).locate(shifted, alone=True)
        assert apply(pose, (300, 300)) == pytest.approx((314, 309), abs=2)


def test_a_copy_counts_once_but_another_board_counts(tmp_path, board):
    copy, said = decode_image(encode_image((board * 0.9).astype(np.uint8), ".jpg", quality=85)), []
    other = painted(board, Box(200, 200, 208, 208))
    recipe = gathered(tmp_path, [board, other, board, copy, other], said.append)
    assert recipe.taught_from == ("0.png", "1.png")
    assert len(said) == 3 and all("count as one" in line for line in said)


def test_different_boards_teach_no_loose_recipe(tmp_path):
    designs = (random_design(seed, (20, 16)) for seed in range(11, 16))
    boards = [Renderer(design, um_per_px=50).assembled(1).image for design in designs]
    with pytest.raises(BadInput, match="does not show the taught board"):
        teach(saved(tmp_path, boards))


@pytest.mark.parametrize("tint", [(1, 1, 1), (0.6, 1, 0.7)])
def test_a_grey_or_tinted_picture_gets_no_verdict_from_a_colour_recipe(board, tint):
    picture = (cv2.cvtColor(board, cv2.COLOR_RGB2GRAY)[..., None] * tint).astype(np.uint8)
    with pytest.raises(NotInspectable, match="grey"):
        PictureInspector(recipe_of(board), Constant(-20)).inspect("b", picture)


def test_only_a_label_is_left_out_where_it_lies(tmp_path):
    def labelled(text, x, y):
        code = zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat.QRCode)
        code = np.array(zxingcpp.write_barcode_to_image(code, scale=5, add_quiet_zones=False))
        image = speckle(500, 400)
        image[y : y + 125, x : x + 125] = np.pad(code, 10, constant_values=255)[..., None] * 0.9
        return image

    recipe = gathered(tmp_path, [labelled("SN-1", 200, 150), labelled("SN-2", 190, 155)])
    assert recipe.serials == (pytest.approx((200, 150, 325, 275), abs=3),)
    for width in (500, 280):
        picture, core = labelled("SN-77", 184, 162)[:, :width].copy(), Box(0, 0, width - 20, 400)
        judged = aligned(picture, recipe, core).judged
        assert not judged[162:287, 184:260].any()
        assert judged[160:280, 170:178].all() and judged[135:144, 200:260].all()
    assert aligned(labelled("SN-77", 184, 162), recipe).judged[160:270, 330:340].all()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda image: blurred(image, 2.5), "blurred"),
        (lambda image: image // 4, "taught brightness"),
        (lambda image: image * 0, "uncovered"),
    ],
)
def test_focus_and_light_are_checked_where_a_window_holds_little_of_the_board(spoil, cause):
    golden = np.pad(speckle(600, 600), ((0, 0), (0, 500), (0, 0)), constant_values=90)
    recipe, core = (
        recipe_of(golden, Box(0, 0, 600, 600).corners.astype(int)),
        Box(540, 0, 1100, 600),
    )
    assert abs(aligned(golden, recipe, core).blur_px) < 0.3
    with pytest.raises(NotInspectable, match=cause):
        aligned(spoil(golden), recipe, core)


def test_a_calibrated_cell_evens_out_less_light(board):
    recipe, dim = recipe_of(board), board // 2
    assert np.abs(aligned(dim, recipe).found - board.astype(int)).mean() < 2
    aligned((board * 0.8).astype(np.uint8), recipe, calibrated=True)
    with pytest.raises(NotInspectable, match=r"at 5\d% of its taught brightness"):
        aligned(dim, recipe, calibrated=True)


@pytest.mark.parametrize("part", [Box(300, 300, 600, 600), Box(300, 300, 600, 520)])
def test_a_window_from_which_a_large_bright_part_is_missing_is_judged(part):
    bare = speckle(900, 900) // 4
    golden = bare.copy()
    golden[part.slices] = speckle(*part.size, seed=4) // 2 + 127
    view = aligned(bare, recipe_of(golden), Box(324, 324, 576, 576))
    assert np.abs(view.found - bare[view.region.slices].astype(int)).mean() < 3


def test_the_limit_of_blur_follows_the_taught_pictures(tmp_path, board):
    marked = [painted(board, Box(20, 20, 30, 30).moved(30 * n, 0)) for n in range(2)]
    steady, shaky = (gathered(tmp_path, [marked[0], blurred(marked[1], s)]) for s in (0, 1.5))
    assert aligned(blurred(board, 2.5), shaky).blur_px == pytest.approx(2.5, abs=0.4)
    with pytest.raises(NotInspectable, match="blurred"):
        aligned(blurred(board, 2.5), steady)


def test_a_barcode_is_not_taken_for_a_board_in_clutter():
    code = zxingcpp.create_barcode("SN-1", zxingcpp.BarcodeFormat.QRCode)
    code, image = np.array(zxingcpp.write_barcode_to_image(code, scale=5)), speckle(500, 400)
    image[Box.of(code).moved(200, 150).slices] = code[..., None]
    assert Box.around(find_outline(image)) == Box.of(image)


def test_a_listed_part_must_lie_in_the_first_picture(tmp_path):
    (path := tmp_path / "parts.csv").write_text("part,x0,y0,x1,y1\nC1,280,20,340,60\n")
    with pytest.raises(BadInput, match="C1 is not within"):
        gathered(tmp_path, [speckle(300, 240)], parts=read_part_list(path))
