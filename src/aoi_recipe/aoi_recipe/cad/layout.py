"""Lays the CAD's parts on the golden image."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

import cv2
import numpy as np

from aoi_core.errors import BadInput
from aoi_core.geometry import Array, Box, Transform, apply, rotation, translation
from aoi_recipe.cad.files import Cad
from aoi_recipe.cad.fit import MIN_EVIDENCE, MIN_KNOWN_PARTS, Match, best_match, can_be_fitted
from aoi_recipe.cad.footprints import Footprint, is_polarised
from aoi_recipe.cad.scene import scale_at
from aoi_recipe.cad.search import extent
from aoi_recipe.cad.sites import Site, centres_of
from aoi_recipe.part import Part

SCALE_TOLERANCE = 0.05

_UM_PER_PX = (0.5, 1000)
_MEASURING_PX = 100


@dataclass(frozen=True)
class CadLayout:
    parts: tuple[Part, ...]
    board_from_cad: Transform
    """From the placement file's millimetres to golden pixels. It may hold perspective."""
    um_per_px: float
    """As measured, in the middle of the parts."""
    side: str
    outline: Array | None
    """The Gerber outline in golden pixels."""
    evidence: float
    unseen: tuple[str, ...]
    """Parts that were left out because they lie beyond the picture."""


def lay_out(cad: Cad, golden: Array, *, outline: Array, um_per_px: float | None) -> CadLayout:
    """Raise `BadInput` rather than return a layout that the picture does not bear out."""
    match = _convincing_match(cad, golden, outline, um_per_px)
    face, board_from_cad = match.face, match.board_from_cad
    parts = [_part(site, board_from_cad) for site in _with_measured_bodies(match)]
    height, width = golden.shape[:2]
    unseen = [p.name for p in parts if not (0 <= p.centre[0] < width and 0 <= p.centre[1] < height)]
    return CadLayout(
        tuple(part for part in parts if part.name not in unseen),
        board_from_cad,
        match.um_per_px,
        face.side,
        None if face.outline is None else apply(board_from_cad, face.outline),
        match.evidence,
        tuple(unseen),
    )


def _convincing_match(cad: Cad, golden: Array, outline: Array, um_per_px: float | None) -> Match:
    if not any(map(can_be_fitted, cad.faces)):
        raise BadInput(
            f"{cad.source}: fewer than {MIN_KNOWN_PARTS} parts on a side are chips or have a known "
            "package, too few to find in the image; add --gerber, or a --bom with the packages"
        )
    match = None
    if um_per_px and _UM_PER_PX[0] <= um_per_px <= _UM_PER_PX[1]:
        match = best_match(cad, golden, outline, um_per_px)
    if match is None or match.evidence < MIN_EVIDENCE:
        # Also when a scale was given: if that is the fault, the message can say so.
        match = best_match(cad, golden, outline, None)
    if match is None or match.evidence < MIN_EVIDENCE:
        sides = " or ".join(face.side for face in cad.faces)
        raise BadInput(
            f"{cad.source}: its {sides} parts do not fit the image (evidence "
            f"{max(match.evidence, 0) if match else 0:.2f}, needs {MIN_EVIDENCE}); check that it "
            "is this board and side, and that the image shows the whole assembled board"
        )
    if um_per_px and abs(um_per_px / match.um_per_px - 1) > SCALE_TOLERANCE:
        raise BadInput(
            f"{cad.source}: it fits the image at {match.um_per_px:.1f} um/px, not at "
            f"{um_per_px:g}; check --um-per-px and the file's unit"
        )
    return match


def _with_measured_bodies(match: Match) -> list[Site]:
    """Where neither name nor pads give a size, the picture must."""
    sites, sizes = match.face.sites, defaultdict[str, list[Array]](list)
    centres = centres_of(sites)
    for site in sites:
        if not site.footprint and len(sizes[_kind(site)]) < 7:
            sizes[_kind(site)].append(_measured_size(match, site, centres))
    bodies = {kind: Footprint(tuple(np.median(s, axis=0).tolist())) for kind, s in sizes.items()}
    return [s if s.footprint else replace(s, footprint=bodies[_kind(s)]) for s in sites]


def _kind(site: Site) -> str:
    return site.placement.package or site.placement.part


def _measured_size(match: Match, site: Site, centres: Array) -> Array:
    """The centred rectangle that best covers what is not mask, and holds no other part."""
    n = _MEASURING_PX
    step_mm = min(extent(match.face)[1] / 2, 15) / n
    cad_from_view = site.cad_from_part @ rotation(0, scale=step_mm) @ translation(0.5, 0.5)
    scale = scale_at(match.scene_from_cad, np.array(site.centre))
    view = match.scene.view(match.scene_from_cad @ cad_from_view, Box(-n, -n, n, n), scale)
    gain = view[..., 0] - 0.6
    places = apply(cad_from_view, np.mgrid[-n:n, -n:n].T)
    beyond_mm = np.abs(places - np.clip(places, centres.min(axis=0), centres.max(axis=0)))
    gain[beyond_mm.max(axis=2) > n * step_mm / 2] = -1
    # The worst quadrant counts, because the background beside an edge part is not mask either.
    gain = np.minimum(gain[n:], gain[n - 1 :: -1])
    totals = cv2.integral(np.minimum(gain[:, n:], gain[:, n - 1 :: -1]))[1:, 1:]
    others = np.abs(apply(np.linalg.inv(cad_from_view), centres)).astype(int)
    for x, y in others[(others.max(axis=1) < n) & (others.max(axis=1) > 3)]:
        totals[int(0.9 * y) :, int(0.9 * x) :] = -np.inf
    # A sliver along a track or the board's edge is no body.
    heights, widths = np.indices(totals.shape) + 1
    totals[np.maximum(heights, widths) > 8 * np.minimum(heights, widths)] = -np.inf
    y, x = np.unravel_index(np.argmax(totals), totals.shape)
    room_mm = np.partition(np.linalg.norm(centres - site.centre, axis=1), 1)[1]
    return np.maximum(2 * step_mm * np.array([x + 1, y + 1]), np.clip(room_mm / 2, 0.3, 3))


def _part(site: Site, board_from_cad: Transform) -> Part:
    assert site.footprint
    placement, shape = site.placement, site.footprint
    centre, *ends = apply(board_from_cad @ site.cad_from_part, [(0, 0), (1, 0), (0, 1)])
    axes = np.array(ends) - centre
    scale = np.linalg.norm(axes, axis=1)
    signed = scale * (1, np.sign(np.linalg.det(axes)))
    pads = np.sort(_visible_pads(shape).reshape(-1, 2, 2) * signed, axis=1).reshape(-1, 4)
    return Part(
        name=placement.part,
        package=placement.package,
        value=placement.value,
        centre=centre.round(2).tolist(),
        angle_deg=round(math.degrees(math.atan2(axes[0, 1], axes[0, 0])), 2) % 360,
        size_px=(scale * shape.size_mm).round(2).tolist(),
        pads=pads.round(2).tolist(),
        fitted=placement.fitted,
        polarised=is_polarised(placement.part, placement.package),
    )


def _visible_pads(shape: Footprint) -> Array:
    """Balls and thermal pads lie under the body."""
    pads = np.reshape(shape.pads, (-1, 4))
    return pads[(np.abs(pads) > np.tile(shape.size_mm, 2) / 2 - 0.05).any(axis=1)]
