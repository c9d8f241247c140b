"""Finds a listed part where it lies or leans, tests it, and says what is wrong with it."""

from dataclasses import replace

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, Transform, angle_of, apply, rotation, translation
from aoi_core.results import Reason
from aoi_inspection.parts import polarity
from aoi_inspection.parts.finding import Finding, Scene
from aoi_inspection.parts.listed.fields import field_of, halved_colours
from aoi_inspection.parts.listed.frame import CELL_PX
from aoi_inspection.parts.listed.search import (
    covering,
    fits_of,
    mismatches,
    settled,
    shape_mismatch,
)
from aoi_inspection.parts.listed.specimens import Looks, body_of, is_round, looks_of, usual_place
from aoi_inspection.parts.rasters import bounds, pooled
from aoi_inspection.parts.solder_mask import is_bare
from aoi_recipe.parts.known import KnownPart, Limits

UNTRIED = Limits(difference=0.27, reversal=0.3)
"""For a part that no held-out board has shown."""
MISMATCH, SHAPE, REVERSAL = "body_mismatch", "body_shape", "reversal"
SIDE_VIEW = 1.3
"""A part that leans far shows sides that were not taught, but leaves no empty site."""
_BARE_SHARE = 0.3
"""Of what is unlike the part. The rest of an empty site is legend, holes and pads."""
_MAYBE_COVERED = 0.12
_LEANING_DEG, _MEASURED_DEG = 12, 60


def examine(known: KnownPart, scene: Scene, sensitivity: float, mm_per_px: float | None) -> Finding:
    looks, limits = looks_of(known), known.limits or UNTRIED
    picture = looks.frame.picture(scene)
    colours = halved_colours(picture)
    field, hidden = field_of(colours, looks.palette), np.zeros(picture.shape[:2], bool)
    fits = fits_of(field, looks)
    if fits[0].mismatch > _MAYBE_COVERED and (cover := covering(colours, looks)) is not None:
        shown = 1 - pooled(cover.astype(np.float32), CELL_PX // 2)
        if (better := fits_of(field, looks, shown))[0].mismatch < fits[0].mismatch:
            fits, hidden = better, cover.repeat(2, axis=0).repeat(2, axis=1)
    fit, limit = fits[0], limits.difference / sensitivity
    # A turn that no tolerance judges is not followed, so that the surface detector sees it.
    place = settled(picture, looks, fit, _MEASURED_DEG if known.max_rotation_deg else _LEANING_DEG)
    finding = Finding(known, _pose(known, place), fit.look)
    is_gone, unlike = _on_its_site(colours, field, looks)
    limit *= 1 if is_gone or known.max_offset_px else SIDE_VIEW
    checks = [Reason(MISMATCH, fit.mismatch, limit, "share"), *_pose_checks(finding, mm_per_px)]
    failed = {check.check for check in checks if check.value >= check.limit}
    faults = ("rotated",) * ("rotation" in failed) + ("shifted",) * ("offset" in failed)
    heat = unlike / limit
    # Lying off its place does not make a part another.
    if fit.mismatch - fit.lean_cost * bool(faults) >= limit:
        faults, checks = ("missing" if is_gone else "wrong_part",), checks[:1]
        return replace(finding, checks=tuple(checks), faults=faults, heat=_on_board(heat, looks))
    if limits.shape:
        shape, limit = shape_mismatch(picture, looks, place[:2, 2]), limits.shape / sensitivity
        checks.append(Reason(SHAPE, shape, limit, "1 - correlation"))
        if shape >= limit and not faults:
            faults, heat = ("wrong_part",), looks.frame.mask(body_of(finding)) * (shape / limit)
    if known.part.polarised:
        marks = list(filter(None, (looks.looks[each.look // 2].marks for each in fits)))
        body, limit = looks.frame.mask(body_of(finding)), limits.reversal / sensitivity
        lead, turn_deg, leads = polarity.reversal(
            picture, body, hidden, marks, is_round=is_round(known)
        )
        checks.append(Reason(REVERSAL, lead, limit, "log ratio"))
        if lead >= limit and (turn_deg == 180 or "wrong_part" not in faults):
            faults, heat = ("reversed" if turn_deg == 180 else "rotated",), leads / limit
    on_board = _on_board(heat, looks) if faults else None
    return replace(finding, checks=tuple(checks), faults=faults, heat=on_board)


def value_of(finding: Finding, check: str) -> float:
    return next((each.value for each in finding.checks if each.check == check), 0.0)


def _pose(known: KnownPart, frame_from_body: Transform) -> Transform:
    middle = apply(looks_of(known).frame.board_from_frame, frame_from_body[:2, 2])
    return translation(*middle - usual_place(known)) @ rotation(angle_of(frame_from_body))


def _pose_checks(finding: Finding, mm_per_px: float | None) -> list[Reason]:
    """A part that may lean has no tolerances."""
    known, pose, scale = finding.known, finding.part_from_body, mm_per_px or 1
    offset, unit = float(np.abs(pose[:2, 2]).max()) * scale, "mm" if mm_per_px else "px"
    checks = (
        Reason("offset", offset, known.max_offset_px * scale, unit),
        Reason("rotation", abs(angle_of(pose)), known.max_rotation_deg, "degrees"),
    )
    return [check for check in checks if check.limit]


def _on_its_site(colours: Array, field: Array, looks: Looks) -> tuple[bool, Array]:
    """Whether what is unlike the part there is bare board; and that mismatch, per cell."""
    cells, heat = looks.looks[0].cells, np.zeros(field.shape[:2], np.float32)
    heat[cells.slices], weights = mismatches(field, looks.looks[0])
    bare = pooled(is_bare(colours, looks.mask_colour).astype(np.float32), CELL_PX // 2)
    unlike = heat[cells.slices] * weights
    return bool((unlike * bare[cells.slices]).sum() > _BARE_SHARE * unlike.sum()), heat


def _on_board(heat: Array, looks: Looks) -> tuple[Box, Array]:
    """`heat` covers the frame, at any resolution."""
    frame, heat = looks.frame, cv2.resize(heat.astype(np.float32), looks.frame.size)
    corners = [box.corners for box in (frame.box, bounds(heat > 0)) if box.area]
    box = Box.around(np.vstack(corners)).intersection(Box.of(heat))
    return Box.around(apply(frame.board_from_frame, box.corners)), heat[box.slices]
