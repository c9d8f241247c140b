"""Names a board's defects. No name clears a defect or changes a verdict."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from aoi_core.results import UNKNOWN, UNNAMED, Crops, Defect, Result
from aoi_inference.incremental.classifier import Classifier, Name
from aoi_inference.incremental.crops import Crop
from aoi_inference.incremental.revisions import current_revision
from aoi_inference.incremental.store import load_knowledge
from aoi_inspection.parts.finding import FAULTS

MAX_NAMED = 256
"""The strongest so many of a board."""
MEASURED = ("shifted", "rotated", "not_to_be_fitted")
Namer: TypeAlias = Callable[[Sequence[Crops]], Sequence[Name]]


class LocalNamer:
    def __init__(self, folder: Path | None = None) -> None:
        self._knowledge = load_knowledge(current_revision(folder))

    @cached_property
    def _classifier(self) -> Classifier:
        return Classifier(self._knowledge)

    def __call__(self, crops: Sequence[Crops]) -> list[Name]:
        return self._classifier.name([Crop.from_files(each.found, each.golden) for each in crops])


def named(result: Result, namer: Namer) -> Result:
    """What was measured, or found by a model of its own class, keeps its name."""
    defects = list(result.defects)
    asked = {
        number: defect.crops
        for number, defect in enumerate(defects[:MAX_NAMED])
        if defect.crops and defect.kind in FAULTS and defect.kind not in MEASURED
    }
    for number, name in zip(asked, namer(list(asked.values())) if asked else (), strict=True):
        defects[number] = _renamed(defects[number], name.kind)
    return replace(result, defects=tuple(defects))


def _renamed(defect: Defect, kind: str) -> Defect:
    """A part's diagnosis gives way only to a known class that it could not have given itself."""
    is_finer = kind != UNKNOWN and kind not in FAULTS
    return replace(defect, kind=kind) if defect.kind == UNNAMED or is_finer else defect
