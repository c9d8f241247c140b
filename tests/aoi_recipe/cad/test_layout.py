from dataclasses import replace

import cv2
import numpy as np
import pytest

from aoi_core.errors import BadInput
from aoi_core.geometry import Box, apply, rotation, translation
from aoi_core.images import read_image, shrunk
from aoi_recipe.cad.files import CadFiles, read_cad
from aoi_recipe.cad.layout import lay_out
from aoi_recipe.cad.overlay import BODY, MAX_SIDE_PX, NOT_FITTED, draw_overlay
from aoi_recipe.part import Part
from aoi_sim.render.design import write_placement
from aoi_sim.render.layout import random_design
from benchmarks.cad import bare_pad_errors_mm
from tests.support.cad import (
    REAL_BOARDS,
    real_files,
    true_pads,
    write_bottom_placement,
    write_gerbers,
)

BOARD_FROM_DESIGN = rotation(0, scale=40)


def laid_out(files, image, um_per_px=None):
    return lay_out(read_cad(files), image, outline=Box.of(image).corners, um_per_px=um_per_px)


def check(layout, design, board_from_design=BOARD_FROM_DESIGN):
    assert [part.name for part in layout.parts] == [p.part for p in design.placements]
    for part, p in zip(layout.parts, design.placements, strict=True):
        board_from_part = board_from_design @ p.board_from_part
        assert np.linalg.norm(part.centre - apply(board_from_part, (0, 0))) < 1.5
        x, y = part.size_px
        body = apply(np.linalg.inv(board_from_part), part.corners((-x / 2, -y / 2, x / 2, y / 2)))
        assert np.ptp(body, axis=0) == pytest.approx([p.package.length, p.package.width], abs=0.5)


def pad_error_px(layout, design):
    errors = []
    for part, p in zip(layout.parts, design.placements, strict=True):
        found = np.array([part.corners(pad).mean(axis=0) for pad in part.pads])
        for pad in true_pads(p):
            true = apply(BOARD_FROM_DESIGN, pad.mean(axis=0))
            errors.append(np.linalg.norm(found - true, axis=1).min())
    return max(errors)


def test_a_turned_and_tilted_board_is_found_on_a_background(renderer, good_board, tmp_path):
    tilt = np.array([[1, 0, 0], [0, 1, 0], [3e-5, -2e-5, 1]])
    warp = translation(900, 850) @ rotation(117) @ tilt @ translation(-640, -520)
    image = cv2.warpPerspective(good_board.image, warp, (1800, 1700), borderValue=(90, 70, 50))
    layout = laid_out(CadFiles([write_placement(renderer.design, tmp_path / "a.csv")]), image)
    check(layout, renderer.design, warp @ BOARD_FROM_DESIGN)
    assert layout.um_per_px == pytest.approx(25, rel=0.01)


@pytest.mark.parametrize("negate_x", [False, True])
def test_side_and_mirroring_come_from_the_image(renderer, good_board, tmp_path, negate_x):
    top = write_placement(random_design(3, (32, 26)), tmp_path / "top.csv")
    bottom = write_bottom_placement(renderer.design, tmp_path / "b.csv", negate_x=negate_x)
    layout = laid_out(CadFiles([top, bottom]), good_board.image, 25)
    assert layout.side == "bottom"
    check(layout, renderer.design)
    # A three-legged part the wrong way round would be 40 px out.
    assert pad_error_px(layout, renderer.design) < 12


def test_gerbers_give_pads_outline_and_the_size_of_an_unknown_part(renderer, good_board, tmp_path):
    design = renderer.design
    path = write_bottom_placement(design, tmp_path / "a.csv", negate_x=True)
    text = path.read_text()
    assert "QFN" in text
    path.write_text(text.replace("QFN-", "ACME"))
    gerbers = [write_gerbers(design, tmp_path / "gerbers", side="bottom")]
    layout = laid_out(CadFiles([path], gerbers=gerbers), good_board.image, 25)
    check(layout, design)
    assert pad_error_px(layout, design) < 2
    assert Box.around(layout.outline) == pytest.approx((0, 0, 1280, 1040), abs=6)


def test_a_file_without_packages_is_enough(renderer, good_board, tmp_path):
    path = write_placement(renderer.design, tmp_path / "a.csv")
    path.write_text(path.read_text().replace("Package", "Other"))
    layout = laid_out(CadFiles([path]), good_board.image, 25)
    for part, p in zip(layout.parts, renderer.design.placements, strict=True):
        assert part.centre == pytest.approx((40 * p.x_mm, 40 * p.y_mm), abs=2)


def test_another_boards_file_is_refused_by_name(good_board, tmp_path):
    path = write_placement(random_design(3, (32, 26)), tmp_path / "other.csv")
    with pytest.raises(BadInput, match=r"other\.csv: its top parts do not fit the image"):
        laid_out(CadFiles([path]), shrunk(good_board.image, 640)[0])


def test_a_wrong_scale_is_refused_with_the_right_one(renderer, good_board, tmp_path):
    path = write_placement(renderer.design, tmp_path / "a.csv")
    with pytest.raises(BadInput, match=r"a\.csv: it fits the image at 25\.0 um/px, not at 30"):
        laid_out(CadFiles([path]), good_board.image, 30)


def test_too_little_to_go_by_is_refused(renderer, good_board, tmp_path):
    few = replace(renderer.design, placements=renderer.design.placements[:3])
    path = write_placement(few, tmp_path / "a.csv")
    with pytest.raises(BadInput, match="too few to find"):
        laid_out(CadFiles([path]), good_board.image)
    with pytest.raises(BadInput, match="no parts on the bottom side"):
        read_cad(CadFiles([path], side="bottom"))
    with pytest.raises(BadInput, match="do not fit the image"):
        laid_out(
            CadFiles([write_placement(renderer.design, path)]), np.zeros((99, 99, 3), np.uint8)
        )


@pytest.mark.parametrize("name", REAL_BOARDS)
def test_real_photos_are_fitted_from_the_placement_files_alone(data, name):
    photo, side, _ = REAL_BOARDS[name]
    image = shrunk(read_image(data / photo), 1400)[0]
    layout = laid_out(real_files(name), image)
    assert layout.side == side
    errors_mm = bare_pad_errors_mm(name, image, layout)
    assert len(errors_mm) >= 4 and np.median(errors_mm) < 0.3


def test_the_overlay_shows_do_not_fit_parts_in_another_colour():
    fitted = Part(name="R1", centre=(1000, 400), angle_deg=0, size_px=(600, 300))
    omitted = fitted.model_copy(update={"centre": (4000, 400), "fitted": False})
    overlay = draw_overlay(np.zeros((800, 2 * MAX_SIDE_PX, 3), np.uint8), [fitted, omitted])
    assert overlay.shape == (400, MAX_SIDE_PX, 3)
    assert (tuple(overlay[125, 500]), tuple(overlay[125, 2000])) == (BODY, NOT_FITTED)
