"""Sets the listed parts' limits on held-out boards, and tries them on planted defects."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from aoi_core.geometry import Array, angle_of
from aoi_inspection.parts import sites
from aoi_inspection.parts.finding import Finding, Scene, scene_of
from aoi_inspection.parts.listed.checks import MISMATCH, REVERSAL, SHAPE, UNTRIED, examine, value_of
from aoi_inspection.parts.listed.learning import LearnedPart
from aoi_inspection.parts.listed.specimens import is_round, middle_of
from aoi_recipe.parts.known import KnownPart, Limits, Specimen
from aoi_recipe.proof import PlantedDefect

MARGIN, PEER_MARGIN = 1.5, 4
"""Over the worst of a part's own held-out boards, and over what parts of its size mostly show.

A few boards do not show how far each part can lean, but its peers together do.
"""
LEAST = Limits(difference=0.12, reversal=0.22, shape=0.22)
LEANING_MISMATCH = 0.35
"""The most that a part is allowed for what its peers may do."""
ODD_MISMATCH, ODD_REVERSAL = 0.42, 0.4
"""From here a taught board is not believed."""
EMPTY_SHARE = 0.65
"""Of the way from a good part to an empty site. Its peers widen no limit beyond this."""
REVERSAL_MARGIN, STEADY_MARGIN = 0.12, 2.5
STEADY_SHARE, OFFSET_SHARE, ROTATION_DEG = 0.12, 0.35, 20
"""A part is steady if neither it nor its peers move by this share of their size."""
FEWEST_BOARDS, FEWEST_PEERS = 3, 5
"""Fewer say nothing of which parts lean."""


@dataclass(frozen=True)
class Trial:
    """What one part's held-out boards have shown."""

    learned: LearnedPart
    odd: dict[int, str]
    """The boards that were not learned, and how the part seems there."""
    mismatch: float
    reversal: float
    shape: float
    lean: float
    """How far it has moved, as a share of its size."""
    rotation_deg: float
    empty: float
    """The least mismatch of an empty site."""


def held_out(learned: LearnedPart, boards: Array) -> Trial:
    """The worst of the boards, once those on which the part is missing or turned are left out."""
    odd, scenes = dict[int, str](), [scene_of(board, learned.known) for board in boards]
    while True:
        others = {n: learned.without(n).known for n in range(len(boards)) if n not in odd}
        findings = {
            index: examine(known, scenes[index], 1, None)
            for index, known in others.items()
            if learned.sources != (index,)
        }
        if not (worst := _odd_one(findings)) or 2 * (len(odd) + 1) > len(boards):
            break
        odd[worst[0]], learned = worst[1], learned.without(worst[0])
    known, tried = learned.known, findings.values()
    middles = np.array([middle_of(specimen) for specimen in known.specimens])
    empties = (
        examine(others[index], _emptied(known, scenes[index], specimen), 1, None)
        for index, specimen in zip(learned.sources, known.specimens, strict=True)
    )
    return Trial(
        learned,
        odd,
        max((value_of(each, MISMATCH) for each in tried), default=0),
        # A look that only one board has fits poorly when it is held out, but it is kept.
        float(np.mean(sorted([0, 0, *(value_of(each, REVERSAL) for each in tried)])[-2:])),
        max((value_of(each, SHAPE) for each in tried), default=0),
        float(np.abs(middles - np.median(middles, axis=0)).max()) / math.sqrt(known.box.area),
        max((abs(angle_of(each.part_from_body)) for each in tried), default=0),
        min(value_of(each, MISMATCH) for each in empties),
    )


def with_limits(trials: Sequence[Trial], boards: int) -> list[LearnedPart]:
    sizes = np.sqrt([trial.learned.known.box.area for trial in trials])
    shown = np.array([(trial.mismatch, trial.lean, trial.shape) for trial in trials])
    limited = []
    for trial, size in zip(trials, sizes, strict=True):
        peers = shown[np.abs(np.log2(sizes / size)) <= 1]
        mismatch, lean, shape = np.quantile(peers, 0.9, axis=0).tolist()
        if boards < FEWEST_BOARDS:
            known = _limited(trial, UNTRIED.difference, UNTRIED.reversal)
        elif len(peers) < FEWEST_PEERS:
            known = _limited(trial, LEANING_MISMATCH, LEAST.reversal)
        else:
            known = _limited(trial, min(PEER_MARGIN * mismatch, LEANING_MISMATCH), LEAST.reversal)
            # A round part stands upright, and its print may face any way.
            if (lean := max(lean, trial.lean)) < STEADY_SHARE and not is_round(known):
                known = _steady(known, trial, lean * size, max(shape, trial.shape))
        limited.append(replace(trial.learned, known=known))
    return limited


def _limited(trial: Trial, mismatch: float, reversal: float) -> KnownPart:
    most = trial.mismatch + EMPTY_SHARE * (trial.empty - trial.mismatch)
    limits = Limits(
        difference=round(max(LEAST.difference, MARGIN * trial.mismatch, min(mismatch, most)), 3),
        reversal=round(max(reversal, trial.reversal + REVERSAL_MARGIN), 3),
    )
    return replace(trial.learned.known, limits=limits)


def _steady(known: KnownPart, trial: Trial, offset_px: float, shape: float) -> KnownPart:
    """It lies flat, so it is held to its place and to its shape."""
    assert known.limits
    shape = round(max(LEAST.shape, STEADY_MARGIN * shape), 3)
    turn_deg = max(ROTATION_DEG, STEADY_MARGIN * trial.rotation_deg)
    return replace(
        known,
        limits=known.limits.model_copy(update={"shape": shape}),
        max_offset_px=round(max(OFFSET_SHARE * min(known.box.size), STEADY_MARGIN * offset_px), 2),
        max_rotation_deg=round(turn_deg, 1),
    )


def planted(learned: LearnedPart, boards: Array, number: int) -> Iterator[PlantedDefect]:
    """In one of the taught boards, against what the others have taught."""
    which = number % len(learned.sources)
    index, specimen = learned.sources[which], learned.known.specimens[which]
    known = learned.without(index).known
    scene = scene_of(boards[index], known)
    scenes = {"missing": _emptied(learned.known, scene, specimen)}
    if known.part.polarised:
        scenes["reversed"] = sites.turned(scene, np.array(specimen.body))
    for kind, spoiled in scenes.items():
        evidence = 0 if known.seems_absent else examine(known, spoiled, 1, None).evidence
        yield PlantedDefect(
            kind=kind, box=known.box, part=known.part.name, evidence=round(evidence, 3)
        )


def _emptied(known: KnownPart, scene: Scene, specimen: Specimen) -> Scene:
    """Its sides go with it, and they fill the rest of its box."""
    box = known.box.corners + middle_of(specimen) - middle_of(known.specimens[0])
    covered = cv2.convexHull(np.vstack([box, specimen.body]).astype(np.float32))[:, 0]
    return sites.emptied(scene, known, covered)


def _odd_one(findings: dict[int, Finding]) -> tuple[int, str] | None:
    """Of two boards the first is believed."""
    candidates = [
        (value_of(finding, check) / limit, index, fault)
        for index, finding in findings.items()
        for check, limit, fault in (
            (MISMATCH, ODD_MISMATCH, "absent or another part"),
            (REVERSAL, ODD_REVERSAL, "turned"),
        )
        if index or len(findings) > 2
    ]
    evidence, index, fault = max(candidates, default=(0, 0, ""))
    return (index, fault) if evidence >= 1 else None
