"""Tells a board's marks from lookalikes by how they lie to each other."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from aoi_core.geometry import Array, Transform, affine, angle_of, apply, scale_of

MAX_STRETCH = 0.015
MAX_TURN_DEG = 8
_MAX_MISS_PX, _MISS_PER_PX = 2.5, 0.001


def similarity(taught: Array, seen: Array) -> tuple[Transform, float]:
    """The best `seen_from_taught` of shift, turn and scale, and its worst miss."""
    before, after = np.asarray(taught) @ (1, 1j), np.asarray(seen) @ (1, 1j)
    centred = before - before.mean()
    turn = np.vdot(centred, after) / np.vdot(centred, centred)
    shift = after.mean() - turn * before.mean()
    transform = affine([[turn.real, -turn.imag], [turn.imag, turn.real]], (shift.real, shift.imag))
    return transform, float(np.abs(turn * before + shift - after).max())


def fitting_choices(
    taught: Array, candidates: Sequence[Array]
) -> list[tuple[tuple[int, ...], float]]:
    """Each way to pick one candidate per mark that has the taught shape, and how far off it is.

    Candidates are in nearly the taught pixels. The figure runs from 0 to 1 at the limit.
    """
    span = float(np.linalg.norm(np.ptp(taught, axis=0)))
    choices = []
    for first, last in product(range(len(candidates[0])), range(len(candidates[-1]))):
        rough, _ = similarity(
            taught[[0, -1]], np.array([candidates[0][first], candidates[-1][last]])
        )
        predicted = apply(rough, taught)
        choice = tuple(
            int(np.linalg.norm(c - p, axis=1).argmin())
            for c, p in zip(candidates, predicted, strict=True)
        )
        pose, miss = similarity(
            taught, np.array([c[n] for c, n in zip(candidates, choice, strict=True)])
        )
        strain = max(
            abs(scale_of(pose) - 1) / MAX_STRETCH, miss / (_MAX_MISS_PX + _MISS_PER_PX * span)
        )
        if strain <= 1 and abs(angle_of(pose)) <= MAX_TURN_DEG:
            choices.append((choice, strain))
    return choices
