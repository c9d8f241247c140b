"""The part detector: finds each part where it lies, tests it, and names what is wrong."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, angle_of
from aoi_core.results import Defect, Exclusion, PartResult
from aoi_inspection.board.window import CONTEXT_PX, AlignedWindow
from aoi_inspection.defects import Spot, heat_map_of, score_of, with_crops
from aoi_inspection.parts.cad import checks as cad_checks
from aoi_inspection.parts.cad.laying import lay_part, lay_site
from aoi_inspection.parts.finding import FAULTS, OF_THE_BODY, Finding, Scene
from aoi_inspection.parts.joining import calls_of_part
from aoi_inspection.parts.legend import lay_legend
from aoi_inspection.parts.listed import checks as listed_checks
from aoi_inspection.parts.listed.specimens import lay_specimen
from aoi_inspection.parts.spots import belongs, name_spot, parted
from aoi_recipe.inspection_mask import InspectionMask
from aoi_recipe.parts.known import KnownPart
from aoi_recipe.recipe import Recipe, Variant

MAX_CONTEXT_PX = 1600
EXAMINED_SHARE = 0.5
"""A part counts as examined if this much of its body is judged."""
_VARIANT_PLAY_PX, _SAME_LEVELS = 4, 3


@dataclass(frozen=True)
class PartFindings:
    window: AlignedWindow
    near: tuple[Finding, ...] = ()
    """Of the examined parts that reach into the core."""
    placed: Array | None = None
    """The golden image of the window's region, with each part where and as it was found."""


class PartDetector:
    """For one board. Of the windows that show a part, the one with its middle judges it."""

    def __init__(self, recipe: Recipe, mask: InspectionMask) -> None:
        self._recipe, self._mask = recipe, mask
        self._mm_per_px = recipe.um_per_px / 1000 if recipe.um_per_px else None
        self._findings: dict[str, Finding] = {}
        self._kinds = defaultdict[str, set[str]](set)
        self._pieces = defaultdict[str, list[Scene]](list)
        self._cut: list[KnownPart] = []

    @property
    def peak(self) -> float:
        """The strongest measure over its limit. Complete after `joined`."""
        return max((finding.evidence for finding in self._findings.values()), default=0.0)

    def region_for(self, core: Box) -> Box:
        """The core with its context, and whatever reaches into it as a whole."""
        boxes = [core.grown(CONTEXT_PX), *(known.extent for known in self._recipe.parts_in(core))]
        boxes += [each.box.grown(8) for each in self._recipe.variants if each.box.overlaps(core)]
        whole = Box.around(np.vstack([box.corners for box in boxes]))
        return whole.intersection(core.grown(MAX_CONTEXT_PX))

    def look(self, window: AlignedWindow) -> PartFindings:
        """Several threads may look at once."""
        if not self._recipe.parts:
            return PartFindings(window)
        findings = []
        for known in self._recipe.parts_in(window.core):
            judged = window.judged[known.box.slices_in(window.region)]
            is_whole = judged.size == known.box.area and judged.all()
            if (known.is_learned or not known.part.fitted) and (
                is_whole or (judged.any() and self._is_examined(known, window))
            ):
                scene = Scene(window.found, window.region, None if is_whole else window.judged)
                findings.append(self._examine(known, scene))
        return PartFindings(window, tuple(findings), self._placed(window, findings))

    def take(
        self, findings: PartFindings, spots: Sequence[Spot]
    ) -> tuple[list[Defect], list[Spot]]:
        """The defects of this window's parts, and the spots that belong to none."""
        window, defects, rest = findings.window, list[Defect](), list[Spot]()
        for finding in findings.near:
            known = finding.known
            if known.specimens:
                self._keep_piece(known, window)
            if not _holds(window.core, known):
                continue
            if known.specimens and not self._shows_all_of(known, window):
                self._cut.append(known)
            else:
                defects += self._recorded(finding)
        scene = Scene(window.found, window.region)

        def near(box: Box) -> list[Finding]:
            return [each for each in findings.near if box.overlaps(each.known.extent)]

        if (placed := findings.placed) is not None:
            spots = [own for spot in spots for own in parted(spot, near(spot.box), scene, placed)]
        for spot in spots:
            if not (owners := [each for each in near(spot.box) if belongs(spot, each)]):
                rest.append(spot)
            for owner in _nearest(owners, spot):
                assert findings.placed is not None
                name, score = owner.known.part.name, score_of(spot.peak)
                defects += [
                    Defect(box, score, kind, part=name, why=spot.why)
                    for kind, box in name_spot(spot, owner, scene, findings.placed)
                ]
        return defects, rest

    def joined(self, defects: Sequence[Defect]) -> list[Defect]:
        """Of all that `take` gave. Call it once, after the last window."""
        by_part = defaultdict[str, list[Defect]](list)
        for defect in (*defects, *(d for known in self._cut for d in self._from_pieces(known))):
            by_part[defect.part or ""].append(defect)
        calls = list[Defect]()
        for known in (k for k in self._recipe.parts if k.part.name in by_part):
            name = known.part.name
            faults = self._findings[name].faults if name in self._findings else ()
            own = calls_of_part(known.part, faults, by_part[name])
            self._kinds[name] = {*faults, *(call.kind for call in own)}
            calls += own
        return calls

    def results(self) -> tuple[PartResult, ...]:
        """Of the parts that were examined."""
        names = (known.part.name for known in self._recipe.parts)
        return tuple(self._result(self._findings[name]) for name in names if name in self._findings)

    def exclusions(self) -> tuple[Exclusion, ...]:
        return tuple(
            Exclusion("part", known.part.name, known.box, self._why_not(known))
            for known in self._recipe.parts
            if known.part.name not in self._findings or known.seems_absent
        )

    def _examine(self, known: KnownPart, scene: Scene) -> Finding:
        recipe = self._recipe
        sensitivity = recipe.sensitivity.of_part(known.part)
        if not known.part.fitted:
            golden = Scene(recipe.golden[scene.region.slices], scene.region)
            finding = cad_checks.examine_site(known, scene, golden, sensitivity)
        elif known.specimens:
            finding = listed_checks.examine(known, scene, sensitivity, self._mm_per_px)
        else:
            finding = cad_checks.examine(known, scene, sensitivity, self._mm_per_px or 1)
        if finding.faults and any(self._shows(each, known, scene) for each in recipe.variants):
            return replace(finding, checks=(), faults=(), accepted=finding.faults)
        return finding

    def _shows(self, variant: Variant, known: KnownPart, scene: Scene) -> bool:
        """Whether the part is as a person accepted it, with a box over most of its body."""
        box = variant.box.intersection(known.box).intersection(scene.region)
        if box.area < EXAMINED_SHARE * np.prod(known.part.size_px):
            return False
        play, seen = _VARIANT_PLAY_PX, scene.picture[box.within(scene.region).slices]
        accepted = variant.picture[box.within(variant.box).slices]
        padded = cv2.copyMakeBorder(accepted, play, play, play, play, cv2.BORDER_REPLICATE)
        misfit = float(cv2.matchTemplate(padded, seen, cv2.TM_SQDIFF).min())
        to_golden = cv2.norm(seen, self._recipe.golden[box.slices], cv2.NORM_L2SQR)
        return misfit <= max(to_golden / 4, _SAME_LEVELS**2 * seen.size)

    def _is_examined(self, known: KnownPart, window: AlignedWindow) -> bool:
        """The mask tells of the whole body. A label is known only where the core shows it."""
        body = known.part.body_box
        in_core = window.judged[body.intersection(window.core).slices_in(window.region)]
        shares = self._mask.judged(body).mean(), in_core.mean() if in_core.size else 1
        return bool(min(shares) >= EXAMINED_SHARE)

    def _placed(self, window: AlignedWindow, findings: Sequence[Finding]) -> Array:
        recipe, region = self._recipe, window.region
        golden, spread = window.golden.copy(), recipe.spread[region.slices].copy()
        scene = Scene(window.found, region)
        if recipe.regions is not None and not recipe.parts[0].part.listed:
            boxes = [known.box.within(region) for known in recipe.parts_in(region)]
            lay_legend(golden, spread, window.found, recipe.regions[region.slices], boxes)
        for finding in findings:
            if not finding.known.part.fitted:
                lay_site(finding.known.box, golden, spread, scene)
            elif "missing" not in (*finding.faults, *finding.accepted):
                if finding.known.specimens:
                    lay_specimen(finding, golden, region)
                else:
                    lay_part(finding, golden, spread, scene)
        return golden

    def _shows_all_of(self, known: KnownPart, window: AlignedWindow) -> bool:
        box = known.extent.intersection(self._recipe.board.grown(-CONTEXT_PX))
        if box.intersection(window.core) == box:
            return True
        judged = window.judged[box.slices_in(window.region)]
        return judged.size == box.area and bool((judged >= self._mask.judged(box)).all())

    def _keep_piece(self, known: KnownPart, window: AlignedWindow) -> None:
        box = known.extent.intersection(window.core).intersection(window.region)
        piece = window.found[box.within(window.region).slices].copy()
        self._pieces[known.part.name].append(Scene(piece, box))

    def _from_pieces(self, known: KnownPart) -> list[Defect]:
        """The golden image is no stand-in for the half of a leaning part that a camera missed."""
        region = known.extent.intersection(self._recipe.board)
        golden = self._recipe.golden[region.slices]
        found = golden.copy()
        for piece in self._pieces[known.part.name]:
            found[piece.region.within(region).slices] = piece.picture
        defects = self._recorded(self._examine(known, Scene(found, region)))
        mask = np.zeros(found.shape[:2], bool)
        mask[known.box.slices_in(region)] = True
        return with_crops(defects, region, golden, found, mask)

    def _recorded(self, finding: Finding) -> list[Defect]:
        known = finding.known
        self._findings[known.part.name] = finding
        if not finding.faults:
            return []
        return [
            Defect(
                known.box,
                score_of(finding.evidence),
                finding.faults[0],
                part=known.part.name,
                why=finding.why,
                heat_map=heat_map_of(*finding.heat) if finding.heat else None,
            )
        ]

    def _result(self, finding: Finding) -> PartResult:
        known, mm = finding.known, self._mm_per_px
        faults = tuple(fault for fault in FAULTS if fault in self._kinds[known.part.name])
        named = {*faults, *finding.accepted}
        if known.part.fitted and not known.seems_absent:
            is_present = is_measured = "missing" not in named
        else:
            is_present, is_measured = bool(named & set(OF_THE_BODY)), False
        x, y = finding.part_from_body[:2, 2].tolist()
        return PartResult(
            known.part.name,
            present=is_present,
            offset_mm=(round(x * mm, 4), round(y * mm, 4)) if mm and is_measured else None,
            rotation_deg=round(angle_of(finding.part_from_body), 2) if is_measured else None,
            max_offset_mm=round(known.max_offset_px * mm, 4)
            if mm and known.max_offset_px
            else None,
            max_rotation_deg=known.max_rotation_deg or None,
            faults=faults,
        )

    def _why_not(self, known: KnownPart) -> str:
        recipe, body = self._recipe, known.part.body_box
        skipped = (each.box for each in recipe.sub_boards if each.box in self._mask.ignored)
        if known.part.name in self._findings:
            return "it was absent on the taught boards, so it is not known how it should look"
        if any(_holds(box, known) for box in skipped):
            return "its sub-board is skipped"
        if any(map(body.overlaps, recipe.ignored)):
            return "it lies in an ignored region"
        if any(map(body.overlaps, recipe.serials)) or self._mask.judged(body).all():
            return "it lies under a barcode label"
        return "it lies outside the board's outline"


def _holds(box: Box, known: KnownPart) -> bool:
    x, y = known.part.centre
    return box.x0 <= x < box.x1 and box.y0 <= y < box.y1


def _nearest(owners: Sequence[Finding], spot: Spot) -> list[Finding]:
    """Those that are faulty themselves, or else the nearest."""
    if faulty := [each for each in owners if each.faults]:
        return faulty
    centre = np.array(spot.box.centre)
    return sorted(owners, key=lambda each: np.abs(centre - each.known.part.centre).sum())[:1]
