import shutil

import cv2
import numpy as np
import pytest

from aoi_core.errors import BadInput
from aoi_recipe.cad.files import CadFiles, read_cad
from aoi_recipe.cad.gerber import read_gerbers
from aoi_sim.render.design import write_placement
from aoi_sim.render.layout import random_design
from tests.support.cad import gerber, real_files, write_gerbers

PAD = "%ADD11R,2X1*%\nD11*\nX5000000Y3000000D03*"


def artwork(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    return read_gerbers([tmp_path / name])


@pytest.mark.parametrize(
    ("name", "banner", "side"),
    [
        ("top_board.GBS", "", "bottom"),
        ("board-F_Paste.gbr", "", "top"),
        ("robot-F_Mask.gbr", "", "top"),
        ("soldermask_bottom.gbr", "", "bottom"),
        ("7.gbr", "%TF.FileFunction,Soldermask,Bot*%\n", "bottom"),
    ],
)
def test_a_layer_is_known_by_its_attribute_or_name(tmp_path, name, banner, side):
    (pad,) = artwork(tmp_path, name, banner + gerber(PAD)).pads[side]
    assert [*pad.min(axis=0), *pad.max(axis=0)] == pytest.approx([4, 2.5, 6, 3.5], abs=0.02)


def test_a_macro_turns_anticlockwise(tmp_path):
    text = gerber("%AMBAR*21,1,4,0.2,0,0,30*%\n%ADD11BAR*%\nD11*\nX0Y0D03*")
    (pad,) = artwork(tmp_path, "a.gtp", text).pads["top"]
    assert pad[pad[:, 0].argmax()] == pytest.approx([1.75, 1], abs=0.12)


@pytest.mark.parametrize(("code", "top_mm"), [("G03", 10), ("G02", 0)])
def test_an_outline_follows_its_arcs(tmp_path, code, top_mm):
    half_disc = f"G75*\nX-10000000Y0D02*\nX10000000Y0D01*\n{code}*\nX-10000000Y0I-10000000J0D01*"
    outline = artwork(tmp_path, "a.gko", gerber(half_disc)).outline
    assert outline[:, 1].max() == pytest.approx(top_mm, abs=0.1)
    assert cv2.contourArea(outline.astype(np.float32)) == pytest.approx(50 * np.pi, rel=0.03)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.gtl", gerber(PAD), "no Gerber"),
        ("a.gts", gerber(PAD)[:-6], "cut short"),
        ("a.gts", gerber("D77*\nX0Y0D03*"), "not a readable Gerber"),
        ("a.zip", "words", "not a readable zip"),
    ],
)
def test_useless_files_are_refused_by_name(tmp_path, name, text, cause):
    with pytest.raises(BadInput, match=f"{name}: .*{cause}"):
        artwork(tmp_path, name, text)


def test_another_boards_archive_is_refused(renderer, tmp_path):
    folder = write_gerbers(random_design(3, (32, 26)), tmp_path / "other")
    shutil.make_archive(folder, "zip", tmp_path, "other")
    placements = [write_placement(renderer.design, tmp_path / "board.csv")]
    with pytest.raises(BadInput, match=r"other\.zip: no pads there match"):
        read_cad(CadFiles(placements, gerbers=[tmp_path / "other.zip"]))


def test_real_pads_reach_their_parts_across_a_change_of_origin(data):
    (face,) = read_cad(real_files("ulx3s_top", gerbers=True, side="top")).faces
    pads = {s.placement.part: len(s.footprint.pads) for s in face.sites if s.surveyed}
    assert [pads[name] for name in ("R41", "U9", "BTN3", "SW1")] == [2, 54, 4, 8]
    assert np.ptp(face.outline, axis=0) == pytest.approx([93.98, 50.8], abs=0.4)
