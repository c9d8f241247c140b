"""Moves a CAD part in the golden image to where it was found."""

import math

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, apply, translation
from aoi_inspection.parts.cad.checks import templates_of
from aoi_inspection.parts.cad.pose import half_of, turned_round
from aoi_inspection.parts.finding import Finding, Scene
from aoi_inspection.parts.rasters import filled

_CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


def lay_part(finding: Finding, golden: Array, spread: Array, scene: Scene) -> None:
    """`golden` and `spread` cover the scene's region.

    Its body moves and the board does not. Leads and fillets may do either, and what the body
    uncovers was seen on some boards only. So round the body each pixel takes whichever of the
    two, within its spread, explains it better.
    """
    known, region, templates = finding.known, scene.region, templates_of(finding.known)
    assert known.spread is not None and known.hidden
    half = half_of(known.spread)
    board_from_look = known.part.board_from_part @ finding.part_from_body
    board_from_look = board_from_look @ translation(-half[0], -half[1])
    swept = known.box.grown(math.ceil(0.7 * known.max_offset_px))
    box = Box.around([*apply(board_from_look, Box.of(known.spread).corners), *swept.corners])
    if not (box := box.intersection(region)).area:
        return
    place = translation(-box.x0, -box.y0) @ board_from_look
    own_spread = turned_round(known.spread) if finding.look % 2 else known.spread
    look, look_spread = (
        cv2.warpAffine(picture, place[:2], box.size, borderMode=cv2.BORDER_REPLICATE)
        for picture in (templates.looks[finding.look], own_spread)
    )
    inside, body = (
        _filled(box, apply(place, half + _CORNERS * reach))
        for reach in (np.subtract(half, 1), templates.inner_half)
    )
    golden, spread, found = (
        each[box.within(region).slices] for each in (golden, spread, scene.picture)
    )
    least = cv2.min(look_spread, spread)
    still, moved = nearest_within(golden, spread, found), nearest_within(look, least, found)
    lead = cv2.subtract(_mismatch(still, found), _mismatch(moved, found), dtype=cv2.CV_32F)
    share = np.clip(0.5 + lead / 8, 0, 1) * inside
    golden[:] = cv2.blendLinear(still, moved, 1 - share, share)
    cv2.copyTo(found, _filled(box, known.part.corners(known.hidden).round() - box[:2]), golden)
    cv2.copyTo(nearest_within(look, look_spread, found), body, golden)


def lay_site(box: Box, golden: Array, spread: Array, scene: Scene) -> None:
    """Solder on the bare pads of a part that is not fitted has as much grain as a part."""
    where = box.slices_in(scene.region)
    if golden[where].size:
        golden[where] = nearest_within(golden[where], spread[where], scene.picture[where])


def nearest_within(mean: Array, spread: Array, found: Array) -> Array:
    """One board in five lies 1.8 deviations from their mean."""
    play = cv2.convertScaleAbs(spread, alpha=2, beta=2)
    return cv2.min(cv2.max(found, cv2.subtract(mean, play)), cv2.add(mean, play))


def _filled(box: Box, corners: Array) -> Array:
    return filled(Box(0, 0, *box.size), corners).view(np.uint8)


def _mismatch(picture: Array, found: Array) -> Array:
    difference = cv2.transform(cv2.absdiff(picture, found), np.full((1, 3), 1 / 3))
    return cv2.blur(difference, (3, 3))
