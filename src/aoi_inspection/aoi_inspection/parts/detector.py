"""Puts spots down to parts, and gathers what the views say of each part."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aoi_core.geometry import Array, Box, apply, translation
from aoi_core.results import UNNAMED, Defect, PartResult
from aoi_inspection.defects import Spot, joined, score_of
from aoi_inspection.parts.diagnosis import FAULTS, OF_THE_BODY, diagnose, pose_evidence
from aoi_inspection.parts.reference import Reference
from aoi_recipe.part import Rectangle
from aoi_recipe.parts.known import KnownPart
from aoi_recipe.parts.pose import Pose


class PartCalls:
    def __init__(self, parts: Sequence[KnownPart], um_per_px: float) -> None:
        self._parts, self._mm_per_px = parts, um_per_px / 1000
        self._poses: dict[str, Pose | None] = {}
        self._faults = defaultdict[str, set[str]](set)
        self.peak = 0.0

    def add(
        self, reference: Reference, parts: Sequence[KnownPart], spots: Sequence[Spot]
    ) -> tuple[list[Defect], list[Spot]]:
        """The defects of this view's parts, and the spots that belong to none."""
        view, defects, taken = reference.view, list[Defect](), set[int]()
        poses = {known.part.name: pose for known, pose in reference.poses}
        boxes = [spot.box for spot in spots]
        for known in parts:
            part, pose = known.part, poses.get(known.part.name)
            # Of the views that show a part, the one with its middle measures it.
            is_judged = pose or (
                not part.fitted and view.judged[part.box.slices_in(view.region)].any()
            )
            is_own = is_judged and view.core.overlaps(Box.around([np.floor(part.centre)]))
            near = (n for n, box in enumerate(boxes) if box.overlaps(known.extent))
            own = [n for n in near if _belongs(spots[n], known, pose)]
            evidence = pose_evidence(known, pose) if pose and is_own else 0
            self.peak, taken = max(self.peak, evidence), taken | set(own)
            if own or evidence >= 1:
                points = np.vstack([np.empty((0, 2)), *(spots[n].points for n in own)])
                faults = ["not_to_be_fitted" if _covers_body(points, known) else UNNAMED]
                if pose:
                    region_from_board = translation(-view.region.x0, -view.region.y0)
                    faults, pose = diagnose(known, pose, view.found, region_from_board, points)
                elif part.fitted:
                    faults = [UNNAMED]
                self._faults[part.name] |= set(faults)
                extent = [points, part.box.corners] if faults[0] in OF_THE_BODY else [points]
                peak = max([evidence, *(spots[n].peak for n in own)])
                defects.append(
                    Defect(Box.around(np.vstack(extent)), score_of(peak), part=part.name)
                )
            if is_own:
                self._poses[part.name] = pose
        return defects, [spot for n, spot in enumerate(spots) if n not in taken]

    def one_per_part(self, defects: Sequence[Defect]) -> list[Defect]:
        by_part = defaultdict[str, list[Defect]](list)
        for defect in sorted(defects, key=lambda defect: (-defect.box.area, defect.box)):
            by_part[defect.part or ""].append(defect)
        return [
            replace(joined(pieces), kind=self._faults_of(name)[0])
            for name, pieces in by_part.items()
        ]

    def results(self) -> tuple[PartResult, ...]:
        """Of the parts that were judged."""
        return tuple(self._result(known) for known in self._parts if known.part.name in self._poses)

    def _faults_of(self, name: str) -> tuple[str, ...]:
        faults = [fault for fault in FAULTS if fault in self._faults[name]]
        if faults and faults[0] in ("rotated", "shifted"):
            return tuple(fault for fault in faults if fault in OF_THE_BODY)
        return tuple(faults[:1] if faults and faults[0] in OF_THE_BODY else faults)

    def _result(self, known: KnownPart) -> PartResult:
        name, faults = known.part.name, self._faults_of(known.part.name)
        pose = None if "missing" in faults else self._poses[name]
        return PartResult(
            name,
            present=pose is not None or "not_to_be_fitted" in faults,
            offset_mm=tuple((pose.offset_px * self._mm_per_px).round(4).tolist()) if pose else None,
            rotation_deg=round(pose.rotation_deg, 2) if pose else None,
            max_offset_mm=round(known.max_offset_px * self._mm_per_px, 4),
            max_rotation_deg=known.max_rotation_deg,
            faults=faults,
        )


def _within(points: Array, known: KnownPart, rectangle: Rectangle, margin_px: float) -> Array:
    on_part = apply(np.linalg.inv(known.part.board_from_part), points)
    low, high = np.subtract(rectangle[:2], margin_px), np.add(rectangle[2:], margin_px)
    return ((low <= on_part) & (on_part <= high)).min(axis=1)


def _covers_body(points: Array, known: KnownPart) -> bool:
    x, y = (side / 2 for side in known.part.size_px)
    return bool(_within(points, known, (-x, -y, x, y), 0).sum() > x * y)


def _belongs(spot: Spot, known: KnownPart, pose: Pose | None) -> bool:
    moved_px = float(np.abs(pose.offset_px).max()) if pose else 0
    inside = _within(spot.points, known, known.part.courtyard, 3 + moved_px)
    return bool(inside.mean() > 0.6) or _covers_body(spot.points, known)
