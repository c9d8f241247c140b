"""Makes one call of each thing that is wrong with a part, from what all windows have said."""

from collections.abc import Sequence
from dataclasses import replace

from aoi_core.results import UNNAMED, Defect, Reason
from aoi_inference.siamese.calls import GAP_PX
from aoi_inspection.defects import joined
from aoi_inspection.parts.finding import FAULTS, OF_THE_BODY
from aoi_inspection.parts.spots import explains
from aoi_recipe.part import Part


def calls_of_part(part: Part, faults: Sequence[str], defects: Sequence[Defect]) -> list[Defect]:
    """`faults` are those that the part's own checks found."""

    def rank(defect: Defect) -> tuple[object, ...]:
        is_own = defect.kind in faults and defect.box == part.box
        return not is_own, FAULTS.index(defect.kind), -defect.box.area, defect.box, -defect.score

    groups = list[list[Defect]]()
    for defect in sorted(defects, key=rank):
        group = next((each for each in groups if _is_one(part, each, defect)), None)
        if group is None:
            groups.append([defect])
        else:
            group.append(defect)
    return [replace(joined(group), why=_reasons(group)) for group in groups]


def _is_one(part: Part, group: Sequence[Defect], defect: Defect) -> bool:
    kind = group[0].kind
    if kind in OF_THE_BODY:
        return kind == defect.kind or explains(kind, defect.kind, part)
    touches = any(each.box.grown(GAP_PX).overlaps(defect.box) for each in group)
    if kind == "marking":
        return defect.kind in ("marking", "wrong_part")
    return touches and defect.kind in (kind, UNNAMED)


def _reasons(group: Sequence[Defect]) -> tuple[Reason, ...]:
    """The worst of each check."""
    worst = dict[str, Reason]()
    for reason in (reason for defect in group for reason in defect.why):
        if reason.value > worst.setdefault(reason.check, reason).value:
            worst[reason.check] = reason
    return tuple(worst.values())
