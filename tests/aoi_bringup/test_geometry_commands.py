import math

import numpy as np
import pytest
import tifffile

from aoi_core.errors import BadInput
from aoi_core.images import write_image
from aoi_stitching.grid_files import find_grid, stitch_grid
from tests.support.command import aoi
from tests.support.marks import cross, disc, shot
from tests.support.scenes import speckle
from tests.support.tiles import errors_px, save, scan

TILES, TRUE = scan(speckle(1000, 700), (3, 2), (320, 280))
PATTERN = "tile_{row}_{col}.png"


def test_stitch_prints_each_tiles_place_in_the_mosaic(tmp_path):
    deep = [tile[..., 0].astype(np.uint16) * 16 for tile in TILES]
    folder = save(deep, 3, tmp_path / "瓦 [1]", "R{row:02}(c{col}).TIF")
    out = tmp_path / "new" / "mosaic.tif"
    run = aoi("stitch", folder, "--pattern", "r{row:02d}(c{col}).tif", "-o", out, "--json")
    assert run.status == 0
    assert run.results[4] | {"x": 0, "y": 0} == {
        "file": "R01(c1).TIF",
        "x": 0,
        "y": 0,
        "measured": True,
    }
    places = [(row["x"], row["y"]) for row in run.results]
    assert errors_px(places, TRUE).max() < 0.05
    mosaic, (x, y) = tifffile.imread(out), np.round(places[4]).astype(int)
    assert mosaic.dtype == np.uint16
    assert mosaic[y + 100 : y + 180, x + 120 : x + 200].mean() == pytest.approx(
        deep[4][100:180, 120:200].mean(), rel=0.05
    )


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.unlink(), r"missing tile_1_2\.png"),
        (
            lambda path: write_image(path, TILES[0][:-1]),
            r"tile_1_2\.png: 320x279 px, but the others",
        ),
        (
            lambda path: write_image(path, TILES[0][..., 0]),
            r"tile_1_2\.png and .* differ in colours",
        ),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), r"tile_1_2\.png: .*cut short"),
        (lambda path: write_image(path.with_name("tile_01_2.png"), TILES[0]), "the same tile"),
        (lambda path: write_image(path.with_name("tile_999999_2.png"), TILES[0]), "over the limit"),
    ],
)
def test_a_bad_tile_is_named_and_an_earlier_mosaic_is_kept(tmp_path, spoil, cause):
    spoil(save(TILES, 3, tmp_path / "tiles") / "tile_1_2.png")
    (tmp_path / "out.tif").write_text("earlier")
    with pytest.raises(BadInput, match=cause):
        stitch_grid(find_grid(tmp_path / "tiles", PATTERN), tmp_path / "out.tif", overlap=0.15)
    assert (tmp_path / "out.tif").read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 2


def test_a_wrong_overlap_is_found_out(tmp_path):
    warnings, grid = [], find_grid(save(TILES, 3, tmp_path), PATTERN)
    layout = stitch_grid(grid, tmp_path / "out.tif", overlap=0.55, warn=warnings.append)
    assert errors_px(layout.positions_px, TRUE).max() < 0.05
    assert warnings == ["The tiles do not overlap by 55%, so their true overlap was used."]


def test_bad_options_are_refused(tmp_path):
    grid = find_grid(save(TILES, 3, tmp_path, "{row}_{col}.tif"), "{row}_{col}.tif")
    with pytest.raises(BadInput, match="share of the tile"):
        stitch_grid(grid, tmp_path / "out.tif", overlap=15)
    with pytest.raises(BadInput, match="one of the tiles"):
        stitch_grid(grid, tmp_path / "0_0.tif", overlap=0.15)
    with pytest.raises(BadInput, match="no file is named like"):
        find_grid(tmp_path, PATTERN)


def test_the_tiles_of_a_real_stage_close_their_loops(data, tmp_path):
    grid = find_grid(data / "tiles_zaber", PATTERN)
    layout = stitch_grid(grid, tmp_path / "out.tif", overlap=0.5)
    at = layout.positions_px
    assert layout.measured.all() and len(layout.offsets_px) >= 15
    assert max(math.dist(at[b] - at[a], offset) for (a, b), offset in layout.offsets_px.items()) < 1


@pytest.mark.parametrize(("kind", "shape"), [("disc", disc(25)), ("cross", cross(50, 10))])
def test_locate_answers_for_every_picture(tmp_path, kind, shape):
    write_image(tmp_path / "mark.png", shot(shape, (101.25, 88.5)).astype(np.uint16) * 16)
    write_image(tmp_path / "none.png", np.full((99, 99), 80, np.uint8))
    run = aoi("locate", "--mark", kind, tmp_path / "mark.png", tmp_path / "none.png", "--json")
    found, none = run.results
    assert (found["x"], found["y"]) == pytest.approx((101.25, 88.5), abs=0.1)
    assert (run.status, none) == (0, {"file": "none.png", "found": False, "x": None, "y": None})
    run = aoi("locate", "--mark", kind, "absent.png", tmp_path / "mark.png", "--json")
    assert (run.status, [row["found"] for row in run.results]) == (2, [False, True])
