"""CAD files for rendered designs, and the real boards that come with theirs."""

from dataclasses import replace

import numpy as np

from aoi_core.geometry import affine, apply
from aoi_recipe.cad.files import CadFiles
from aoi_sim.render.design import write_placement
from tests.support.real_data import ASSEMBLED_PHOTOS, DATA

_FOMU = "fomu_pvt", "tomu-fpga-*-pos.csv", "."
_ULX3S = "ulx3s_v1.7", "*.pos", "."
_AGON = "agonlight", "PickAndPlace*", "Gerber_PCB_AgonLight_R1.0.zip"
REAL_BOARDS = {
    "fomu": ("boards_with_cad/fomu_pvt/fomu_pvt_front.jpg", "bottom", _FOMU),
    "ulx3s_top": (ASSEMBLED_PHOTOS["ulx3s_top"], "top", _ULX3S),
    "ulx3s_bottom": (ASSEMBLED_PHOTOS["ulx3s_bottom"], "bottom", _ULX3S),
    "agonlight": (ASSEMBLED_PHOTOS["agonlight"], "top", _AGON),
}
"""The photo, the side that it shows, and where the CAD is."""


def real_files(name, *, gerbers=False, side=None):
    folder, placements, artwork = REAL_BOARDS[name][2]
    folder = DATA / "boards_with_cad" / folder
    return CadFiles(sorted(folder.glob(placements)), None, [folder / artwork] * gerbers, side)


def write_bottom_placement(design, path, *, negate_x):
    """The bottom is seen through the board, unless X is negated."""
    placements = tuple(
        replace(p, x_mm=p.x_mm if negate_x else -p.x_mm, rotation_deg=-p.rotation_deg)
        for p in design.placements
    )
    return write_placement(replace(design, placements=placements), path, side="bottom")


def gerber(body):
    return f"%FSLAX46Y46*%\n%MOMM*%\n%ADD10C,0.1*%\nD10*\nG01*\n{body}\nM02*\n"


def strokes(polygon_mm):
    points = [*polygon_mm, polygon_mm[0]]
    return "".join(
        f"X{round(x * 1e6)}Y{round(y * 1e6)}D0{1 if i else 2}*\n" for i, (x, y) in enumerate(points)
    )


def true_pads(placement):
    """Corners in the design's millimetres."""
    for t in placement.package.terminals:
        across = np.array([-t.outward[1], t.outward[0]]) * t.pad_width / 2
        inner, outer = np.array(t.point(t.pad_inner)), np.array(t.point(t.pad_outer))
        corners = [inner - across, outer - across, outer + across, inner + across]
        yield apply(placement.board_from_part, corners)


def write_gerbers(design, folder, *, side="top"):
    """Paste and outline, seen from the top and with an origin of their own."""
    gerber_from_design = affine([[1 if side == "top" else -1, 0], [0, -1]], (103.7, -41.2))
    pads = (apply(gerber_from_design, pad) for p in design.placements for pad in true_pads(p))
    edge = apply(gerber_from_design, np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * design.size_mm)
    folder.mkdir()
    paste = "".join(f"G36*\n{strokes(pad)}G37*\n" for pad in pads)
    (folder / f"board.g{side[0]}p").write_text(gerber(paste))
    (folder / "board.gko").write_text(gerber(strokes(edge)))
    return folder
