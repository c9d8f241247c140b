"""Panels, barcodes, ignored regions and accepted variants."""

import numpy as np
import pytest
import zxingcpp

from aoi_core.errors import BadInput, NotInspectable
from aoi_core.geometry import Box, rotation
from aoi_core.images import write_image
from aoi_inspection.editing import with_ignored, with_place_accepted
from aoi_inspection.pictures import PictureInspector
from aoi_inspection.teaching.gathering import gather
from aoi_inspection.teaching.options import Listener, TeachOptions
from aoi_inspection.teaching.teach import teach
from aoi_recipe.store import load_recipe, save_recipe
from tests.support.bench import moved
from tests.support.scenes import painted, panel_of_four, speckle

FIRST, BAD_MARK = Box(20, 20, 340, 260), Box(40, 40, 70, 70)


def taught(folder, images, **lesson):
    paths = [folder / f"{number}.png" for number in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        write_image(path, image)
    return load_recipe(save_recipe(teach(paths, TeachOptions(**lesson)), folder / "recipe"))


@pytest.fixture(scope="module")
def panels(tmp_path_factory, model):
    recipe = taught(
        tmp_path_factory.mktemp("panel"), [panel_of_four()], sub_board=FIRST, bad_mark=BAD_MARK
    )
    wanted = [FIRST.moved(x, y) for y in (0, 260) for x in (0, 340)]
    assert [each.box for each in recipe.sub_boards] == [pytest.approx(box, abs=2) for box in wanted]
    return PictureInspector(recipe, model)


def test_each_sub_board_has_its_own_verdict(panels):
    result = panels.inspect("p", painted(panel_of_four(), Box(500, 100, 520, 120)))
    assert (result.verdict, result.sub_boards) == ("fail", ("pass", "fail", "pass", "pass"))


def test_a_skipped_sub_board_may_be_bare_and_never_counts_as_passed(panels):
    image = painted(panel_of_four(), Box(30, 290, 330, 510), (20, 60, 20))
    result = panels.inspect("p", image, skipped=[3])
    assert (result.verdict, result.sub_boards) == ("pass", ("pass", "pass", "skipped", "pass"))
    with pytest.raises(BadInput, match="no sub-board 5"):
        panels.inspect("p", image, skipped=[5])
    with pytest.raises(NotInspectable, match="every sub-board is skipped"):
        panels.inspect("p", image, skipped=[1, 2, 3, 4])


def test_an_inked_bad_mark_skips_its_sub_board_but_a_speck_on_it_is_a_defect(panels):
    # The fourth lies turned round.
    inked = painted(panel_of_four(), Box(628, 468, 662, 502), (0, 0, 0))
    assert panels.inspect("p", inked).sub_boards == ("pass", "pass", "pass", "skipped")
    speck = painted(panel_of_four(), Box(50, 50, 60, 60), (0, 0, 0))
    assert panels.inspect("p", speck).sub_boards == ("fail", "pass", "pass", "pass")


def with_code(text, kind, *, inverted=False):
    code = np.array(zxingcpp.write_barcode_to_image(zxingcpp.create_barcode(text, kind), scale=3))[
        :110
    ]
    image = speckle(1300, 420)
    # It lies across the seam of two tiles.
    image[Box.of(code).moved(600, 150).slices] = (255 - code if inverted else code)[..., None]
    return image


@pytest.mark.parametrize(
    ("kind", "inverted"),
    [("DataMatrix", False), ("DataMatrix", True), ("QRCode", False), ("Code128", False)],
)
def test_a_barcode_is_read_as_the_serial_and_not_compared(tmp_path, model, kind, inverted):
    kind = getattr(zxingcpp.BarcodeFormat, kind)
    first, second = (with_code(text, kind, inverted=inverted) for text in ("SN-a1b2", "=1+<b>2"))
    inspector = PictureInspector(taught(tmp_path, [first]), model)
    result = inspector.inspect("b", moved(second, rotation(1)))
    assert (result.verdict, result.serials) == ("pass", ("=1+<b>2",))
    result = inspector.inspect(
        "b",
        painted(second, Box(600, 150, 640, 195 + 65 * (kind.name == "Code128")), (128, 128, 128)),
    )
    assert ([d.kind for d in result.defects], result.serials) == (["unreadable_barcode"], ("",))


def test_a_barcode_that_never_changes_is_compared_like_the_rest(tmp_path):
    image = with_code("PART-7", zxingcpp.BarcodeFormat.QRCode)
    paths = [tmp_path / "one.png", tmp_path / "other.png"]
    write_image(paths[0], image)
    write_image(paths[1], painted(image, Box(100, 100, 110, 110)))
    with gather(paths, TeachOptions(), Listener()) as (recipe, *_):
        assert recipe.serials == ()


def test_an_ignored_region_hides_only_itself(tmp_path, model):
    good, region = speckle(500, 400), Box(100, 100, 200, 160)
    recipe = taught(tmp_path, [good], ignored=[region])
    image = painted(painted(good, region), Box(230, 100, 242, 112))
    [defect] = PictureInspector(recipe, model).inspect("b", image).defects
    assert defect.box == pytest.approx((230, 100, 242, 112), abs=5)
    again = PictureInspector(with_ignored(recipe, region, again=True), model)
    assert len(again.inspect("b", image).defects) == 2
    with pytest.raises(BadInput, match="nothing of the board"):
        with_ignored(recipe, recipe.board)
    with pytest.raises(BadInput, match="outside"):
        with_ignored(recipe, region.moved(900, 0))


def test_an_accepted_place_may_look_either_way_but_no_third(tmp_path, model):
    good, place = speckle(500, 400), Box(100, 100, 150, 130)
    recipe = with_place_accepted(taught(tmp_path, [good]), painted(good, place), place)
    inspector = PictureInspector(load_recipe(save_recipe(recipe, tmp_path / "recipe")), model)
    images = good, painted(good, place), painted(good, place, (0, 0, 250))
    assert [inspector.inspect("b", image).verdict for image in images] == ["pass", "pass", "fail"]


def test_only_ink_is_a_bad_mark_and_a_taught_panel_may_have_none(panels, tmp_path):
    covered = painted(panel_of_four(), Box(350, 10, 480, 110), (0, 0, 0))
    assert panels.inspect("p", covered).sub_boards[1] == "fail"
    inked = painted(panel_of_four(), BAD_MARK.moved(340, 0), (0, 0, 0))
    with pytest.raises(BadInput, match="bad mark of sub-board 2"):
        taught(tmp_path, [inked], sub_board=FIRST, bad_mark=BAD_MARK)
