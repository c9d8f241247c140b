"""Finds a CAD part where it lies, tests it, and says what is wrong with it."""

from dataclasses import replace

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, Transform, rotation, translation
from aoi_core.images import blurred, levels_of
from aoi_core.results import Reason
from aoi_inspection.parts.cad import marks
from aoi_inspection.parts.cad.body import (
    body_half,
    differences,
    resemblance,
    simplified,
    unlikeness,
)
from aoi_inspection.parts.cad.pose import Bodies, Pose, best_turn, cut, find_pose, middle
from aoi_inspection.parts.cad.printing import lost_print, print_of
from aoi_inspection.parts.finding import Finding, PerPart, Scene
from aoi_inspection.parts.solder_mask import bare_share
from aoi_recipe.parts.known import KnownPart, Limits

CLEARLY_BETTER = 0.75
UNTRIED = Limits(difference=36, shape=0.6, reversal=0.3, printing=0.6)
"""For a part that no held-out board has shown."""
_SAME_SHAPE, _SAME_PART = 0.72, 0.8
_BARE_SHARE = 0.15
"""Even a site with a large thermal pad shows this much solder mask."""
_ONLY_ITS_PRINT = 15
"""Another marking on a plain body leaves a smaller misfit than this."""


class Templates:
    def __init__(self, known: KnownPart) -> None:
        self.half, self.inner_half = body_half(known.part), body_half(known.part, -2)
        # Views, since `turned_round` would keep a copy of every look.
        self.looks = [each for look in known.looks for each in (look, look[::-1, ::-1])]
        self.bodies = Bodies([middle(look, self.half) for look in self.looks], known.reach_px)
        self.simple = [simplified(body) for body in self.bodies.looks]
        self.marks = [
            marks.both_ways(body) for body in self.bodies.looks[::2] if known.part.polarised
        ]
        self.prints = [print_of(body) for body in self.bodies.looks]
        self.limits = known.limits or _limits_by_spread(known)


templates_of = PerPart(Templates)


def _limits_by_spread(known: KnownPart) -> Limits:
    """A recipe of release 0.1 has no limits, but it says how much the part varied."""
    spread = 0 if known.spread is None else float(np.median(known.spread.max(axis=2)))
    return UNTRIED.model_copy(update={"difference": max(UNTRIED.difference, 3 * spread)})


def measure(known: KnownPart, scene: Scene, sensitivity: float, mm_per_px: float) -> Finding:
    """Its pose and its checks, with no name for what is wrong."""
    templates, place = templates_of(known), _place(known, scene)
    pose, looks = templates.bodies.pose_in(scene.picture, place), templates.bodies.looks
    is_clear = _turned_fit(pose) >= _clearly_turned(sensitivity)
    if pose.look % 2 and known.part.polarised and not is_clear:
        upright = find_pose(scene.picture, place, looks[::2], reach_px=known.reach_px)
        pose = Pose(upright.part_from_body, 2 * upright.look, pose.misfits)
    return _checked(known, scene, pose, sensitivity, mm_per_px)


def examine(known: KnownPart, scene: Scene, sensitivity: float, mm_per_px: float) -> Finding:
    finding = measure(known, scene, sensitivity, mm_per_px)
    if finding.evidence < 1:
        return finding
    colours, edges, misfit = _resemblance(finding, scene)
    if colours < _SAME_PART and (pose := _turned_further(finding, scene, misfit)):
        turned = _checked(known, scene, pose, sensitivity, mm_per_px)
        finding = turned if turned.evidence >= 1 else finding
        colours, edges, misfit = _resemblance(finding, scene)
    failed = {reason.check for reason in finding.why}
    astray = ("rotated",) * ("rotation" in failed) + ("shifted",) * ("offset" in failed)
    # Off its place, a part's edges lie on other things, and only its colours can tell.
    is_gone = colours < _SAME_PART if astray else edges < _SAME_SHAPE and colours < 0.9
    is_unlike = is_gone and misfit > _ONLY_ITS_PRINT and failed != {"print"}
    if is_unlike and (not known.mask_colour or bare_share(known, scene) > _BARE_SHARE):
        faults: tuple[str, ...] = ("missing",)
    elif failed & {"reversal", "turned_fit"} and not (is_unlike and "body_difference" in failed):
        faults = ("reversed",)
    elif astray and not (is_unlike and "body_difference" in failed):
        faults = astray
    else:
        faults = ("wrong_part",) if "body_difference" in failed or is_unlike else ("marking",)
    return replace(finding, faults=faults, heat=_heat(finding, scene, sensitivity))


def examine_site(known: KnownPart, scene: Scene, golden: Scene, sensitivity: float) -> Finding:
    """Of a part that is not to be fitted."""
    half, limit = body_half(known.part), (known.limits or UNTRIED).difference / sensitivity
    seen, empty = (cut(each.picture, _place(known, each), half) for each in (scene, golden))
    difference, _ = unlikeness(simplified(seen), simplified(empty))
    checks = (Reason("site_difference", difference, limit, "levels"),)
    if difference < limit:
        return Finding(known, np.eye(3), checks=checks)
    heat = _on_board(blurred(differences(seen, empty) / limit, 1), known.part.board_from_part)
    return Finding(known, np.eye(3), 0, checks, ("not_to_be_fitted",), heat)


def _place(known: KnownPart, scene: Scene) -> Transform:
    return translation(-scene.region.x0, -scene.region.y0) @ known.part.board_from_part


def _clearly_turned(sensitivity: float) -> float:
    """Never 1 or less, where a part that fits better upright would count as turned."""
    return 1 + (1 / CLEARLY_BETTER - 1) / sensitivity


def _turned_fit(pose: Pose) -> float:
    return min(pose.misfits[::2]) / max(min(pose.misfits[1::2]), 1)


def _checked(
    known: KnownPart, scene: Scene, pose: Pose, sensitivity: float, mm_per_px: float
) -> Finding:
    templates, place = templates_of(known), _place(known, scene) @ pose.part_from_body
    body, judged = cut(scene.picture, place, templates.half), None
    if scene.judged is not None:
        judged = simplified(levels_of(cut(scene.judged.view(np.uint8), place, templates.half) > 0))
        judged = judged > 200
    difference, shape = unlikeness(simplified(body), templates.simple[pose.look], judged)
    limits, offset_px = templates.limits, float(np.abs(pose.offset_px).max())
    checks = [
        Reason("body_difference", difference, limits.difference / sensitivity, "levels"),
        Reason("body_shape", shape, limits.shape / sensitivity, "1 - correlation"),
        Reason("offset", offset_px * mm_per_px, known.max_offset_px * mm_per_px, "mm"),
        Reason("rotation", abs(pose.rotation_deg), known.max_rotation_deg, "degrees"),
    ]
    if limits.printing and templates.prints[0] is not None:
        # The outline may fit best with a look that has another print, or the other way round.
        lost = min(lost_print(body, each) for each in templates.prints)
        checks.append(Reason("print", lost, limits.printing / sensitivity, "share"))
    if known.part.polarised and pose.look % 2:
        checks.append(
            Reason("turned_fit", _turned_fit(pose), _clearly_turned(sensitivity), "ratio")
        )
    elif known.part.polarised:
        lead = marks.reversal(body, templates.marks)
        checks.append(Reason("reversal", lead, limits.reversal / sensitivity, "log ratio"))
    return Finding(known, pose.part_from_body, pose.look, tuple(checks))


def _bodies(finding: Finding, scene: Scene) -> tuple[Array, Array]:
    """As it is seen, and as it should be."""
    templates = templates_of(finding.known)
    place = _place(finding.known, scene) @ finding.part_from_body
    return cut(scene.picture, place, templates.half), templates.bodies.looks[finding.look]


def _resemblance(finding: Finding, scene: Scene) -> tuple[float, float, float]:
    seen, look = _bodies(finding, scene)
    return *resemblance(seen, look), cv2.norm(seen, look) / seen.size**0.5


def _turned_further(finding: Finding, scene: Scene, misfit: float) -> Pose | None:
    """At any angle and further off, if it is clearly the part that lies there."""
    known, look = finding.known, finding.look - finding.look % 2
    body, reach_px = templates_of(known).bodies.looks[look], round(1.5 * known.reach_px)
    pose = best_turn(scene.picture, _place(known, scene), body, reach_px=reach_px)
    colours, _, better = _resemblance(Finding(known, pose.part_from_body, look), scene)
    if better >= 0.6 * misfit or colours < _SAME_PART:
        return None
    if abs(pose.rotation_deg) > 90:
        return Pose(pose.part_from_body @ rotation(180), look + 1, (misfit, better))
    return Pose(pose.part_from_body, look, (better, misfit))


def _heat(finding: Finding, scene: Scene, sensitivity: float) -> tuple[Box, Array]:
    """Against the part as it should lie."""
    known, templates = finding.known, templates_of(finding.known)
    is_astray = any(reason.check in ("offset", "rotation") for reason in finding.why)
    pose = np.eye(3) if is_astray else finding.part_from_body
    look = finding.look - finding.look % 2 * known.part.polarised
    levels = differences(*_bodies(Finding(known, pose, look), scene))
    evidence = blurred(levels * (sensitivity / templates.limits.difference), 1)
    return _on_board(evidence, known.part.board_from_part @ pose)


def _on_board(picture: Array, board_from_middle: Transform) -> tuple[Box, Array]:
    whole = Box.of(picture)
    place = board_from_middle @ translation(-whole.centre[0], -whole.centre[1])
    box = Box.around((place[:2, :2] @ whole.corners.T).T + place[:2, 2])
    to_box = translation(-box.x0, -box.y0) @ place
    return box, cv2.warpAffine(picture.astype(np.float32), to_box[:2], box.size)
