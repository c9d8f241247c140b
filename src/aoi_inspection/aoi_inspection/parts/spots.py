"""Puts the surface detector's spots down to parts, and names them."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, apply
from aoi_core.results import UNNAMED
from aoi_inspection.defects import Spot
from aoi_inspection.parts.cad.body import differences
from aoi_inspection.parts.finding import Finding, Scene
from aoi_inspection.parts.listed.specimens import body_of
from aoi_recipe.part import Part, Rectangle

_CHANGED_LEVELS, _CHANGED_SHARE = 12, 0.4


def belongs(spot: Spot, finding: Finding) -> bool:
    part, moved_px = finding.known.part, float(np.abs(finding.part_from_body[:2, 2]).max())
    inside = _within(spot.points, part, part.courtyard, 3 + moved_px)
    return bool(inside.mean() > 0.6) or _covers_body(spot.points, part)


def parted(spot: Spot, findings: Sequence[Finding], scene: Scene, placed: Array) -> list[Spot]:
    """A bridge that has run together with something beside its part is a spot of its own."""
    if not any(belongs(spot, each) for each in findings):
        for finding in findings:
            part = finding.known.part
            inside = _within(spot.points, part, part.courtyard, 1)
            own, rest = (replace(spot, points=spot.points[each]) for each in (inside, ~inside))
            if inside.mean() > 0.2 and "bridge" in dict(name_spot(own, finding, scene, placed)):
                return [own, rest]
    return [spot]


def name_spot(spot: Spot, finding: Finding, scene: Scene, placed: Array) -> list[tuple[str, Box]]:
    """What it is and where. One that runs from the body to the leads may be two things."""
    part, points = finding.known.part, _changed(spot, scene, placed)
    if not part.fitted:
        return [("not_to_be_fitted" if _covers_body(points, part) else UNNAMED, spot.box)]
    on_part = apply(np.linalg.inv(part.board_from_part), points)
    on_body, on_top = _on_body(points, finding), "marking"
    if on_body.sum() > 0.4 * np.prod(part.size_px):
        on_top = "wrong_part"
    joint, share = _joint(part, on_part[~on_body])
    if joint == "bridge" and on_body.mean() > 0.3 and on_body.sum() > 4 * _narrowest(part) ** 2:
        return [(on_top, Box.around(points[on_body])), (joint, Box.around(points[~on_body]))]
    if joint == "bridge" or share * (1 - on_body.mean()) > max(0.3, on_body.mean()):
        return [(joint, spot.box)]
    return [(on_top if on_body.mean() > 0.3 else UNNAMED, spot.box)]


def explains(fault: str, kind: str, part: Part) -> bool:
    """Whether a call of this `kind` on the part is only an effect of its body's `fault`."""
    if fault in ("missing", "not_to_be_fitted") or kind == "wrong_part":
        return True
    if fault == "reversed":
        return kind == "marking" or (kind == "fillet" and not _has_mirrored_pads(part))
    return kind == "fillet" or (kind == "marking" and fault == "wrong_part")


def _on_body(points: Array, finding: Finding) -> Array:
    part = finding.known.part
    if part.listed:
        body = Box.around(body_of(finding))
        from_middle, size = np.abs(points - body.centre), np.array(body.size)
    else:
        body_from_board = np.linalg.inv(part.board_from_part @ finding.part_from_body)
        from_middle, size = np.abs(apply(body_from_board, points)), np.array(part.size_px)
    return np.asarray((from_middle / size).max(axis=1) < 0.5)


def _changed(spot: Spot, scene: Scene, placed: Array) -> Array:
    """A network's spot is wider than what has changed, and a name needs the true shape."""
    box = spot.box.intersection(scene.region)
    where = box.within(scene.region).slices
    levels = cv2.blur(differences(scene.picture[where], placed[where]), (3, 3))
    x, y = np.clip(spot.points - box[:2], 0, np.subtract(box.size, 1)).astype(int).T
    is_changed = levels[y, x] >= max(_CHANGED_LEVELS, _CHANGED_SHARE * levels[y, x].max())
    return spot.points[is_changed] if is_changed.sum() >= 3 else spot.points


def _joint(part: Part, points: Array) -> tuple[str, float]:
    """What these points beside the body are, and the share of them that is at the pads."""
    if not (part.pads and len(points)):
        return "fillet", 0
    pads, points = np.array(part.pads), points[:: len(points) // 2000 + 1]
    beyond = np.maximum(np.maximum(pads[:, :2] - points[:, None], points[:, None] - pads[:, 2:]), 0)
    distances = np.sort(np.linalg.norm(beyond, axis=2), axis=1)
    on_pad = distances[:, 0] < 1.5
    between = ~on_pad & (distances[:, :2].sum(axis=1) < 2.6 * _narrowest(part)) & (len(pads) > 2)
    # Whatever is on a pad spills a little over its edge, but a bridge reaches the middle.
    spans = len(pads) > 2 and (between & (distances[:, 1] < distances[:, 0] + 2)).sum() >= 3
    share = float((on_pad | between).mean())
    return "bridge" if spans and share > 0.3 else "fillet", share


def _narrowest(part: Part) -> float:
    return min(min(right - left, bottom - top) for left, top, right, bottom in part.pads)


def _has_mirrored_pads(part: Part) -> bool:
    centres = np.reshape(part.pads, (-1, 2, 2)).mean(axis=1)
    apart = np.linalg.norm(centres[:, None] + centres, axis=2)
    return not part.pads or bool(apart.min(axis=1).max() < _narrowest(part) / 2)


def _within(points: Array, part: Part, rectangle: Rectangle, margin_px: float) -> Array:
    on_part = apply(np.linalg.inv(part.board_from_part), points)
    low, high = np.subtract(rectangle[:2], margin_px), np.add(rectangle[2:], margin_px)
    return ((low <= on_part) & (on_part <= high)).min(axis=1)


def _covers_body(points: Array, part: Part) -> bool:
    x, y = (side / 2 for side in part.size_px)
    return bool(_within(points, part, (-x, -y, x, y), 0).sum() > x * y)
