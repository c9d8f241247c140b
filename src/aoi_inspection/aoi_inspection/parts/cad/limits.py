"""Sets the CAD parts' limits of look on held-out boards, and tries them on planted defects."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from aoi_core.geometry import Array, Box, Transform, apply, translation
from aoi_inspection.parts import sites
from aoi_inspection.parts.cad import marks
from aoi_inspection.parts.cad.body import body_half, simplified, unlikeness
from aoi_inspection.parts.cad.checks import UNTRIED, measure
from aoi_inspection.parts.cad.learning import LearnedParts, footprint, grouped, look_without
from aoi_inspection.parts.cad.pose import cut, middle, turned_round
from aoi_inspection.parts.cad.printing import lost_print, print_of
from aoi_inspection.parts.finding import scene_of
from aoi_recipe.parts.known import KnownPart, Limits
from aoi_recipe.proof import PlantedDefect

MARGIN = 1.6
"""A limit is this many times the worst that a good, held-out board has shown."""
LEAST, LEAST_PRINT = (20, 0.5), 0.35
"""Of the difference, the shape and the print. A few boards do not show all that a process does."""
EMPTY_SHARES, NOISE_LEVELS = (0.4, 0.7), 12
"""The limit of the difference lies between these shares of an empty site's, if it can."""


def with_limits(
    learned: LearnedParts, boards: Array
) -> tuple[tuple[KnownPart, ...], list[tuple[int, Box]]]:
    """Also gives each board and part that is unlike the others, and so has set no limit."""
    by_name, odd = {known.part.name: known for known in learned.known}, list[tuple[int, Box]]()
    least = np.array(LEAST if len(boards) > 2 else (UNTRIED.difference, UNTRIED.shape), float)
    parts = [known.part for known in learned.known]
    for alike in grouped(parts, lambda part: (footprint(part), part.fitted)):
        group = [by_name[part.name] for part in alike]
        values = np.array([_held_out(known, learned, boards) for known in group])
        usual = np.median(values, axis=(0, 1))
        is_odd = _odd_ones(values, np.maximum(least, 3 * usual))
        odd += [(index, group[n].box) for n, index in np.argwhere(is_odd).tolist()]
        # One odd board has tinged the mean that the others were held against.
        sound = values[~is_odd.any(axis=1)]
        peers = np.quantile(sound, 0.99, axis=(0, 1)) if len(sound) else np.zeros(2)
        for known, own, has_odd in zip(group, values, is_odd.max(axis=1), strict=True):
            worst = np.zeros(2) if has_odd else own.max(axis=0)
            difference, shape = np.maximum(least, MARGIN * np.maximum(peers, worst)).tolist()
            if known.looks and not known.seems_absent:
                low, high = np.multiply(EMPTY_SHARES, _from_empty(known, learned, boards[0]))
                difference = max(min(difference, high), low, MARGIN * worst[0], NOISE_LEVELS)
            reversal, printing = _limits_of_its_top(known, learned, boards)
            limits = Limits(
                difference=round(difference, 1),
                shape=round(shape, 3),
                reversal=reversal,
                printing=printing,
            )
            by_name[known.part.name] = replace(known, limits=limits)
    return tuple(by_name.values()), odd


def planted(
    known: KnownPart, learned: LearnedParts, boards: Array, index: int
) -> Iterator[PlantedDefect]:
    """In the board `index`, against what the others have taught."""
    part, scene = known.part, scene_of(boards[index], known)
    held_out = learned.without(known, index, boards[index])
    body = _body(known, learned.poses[part.name][index])
    scenes = {"missing": sites.emptied(scene, known, body)}
    if part.polarised:
        scenes["reversed"] = sites.turned(scene, body)
    for kind, spoiled in scenes.items():
        evidence = 0 if known.seems_absent else measure(held_out, spoiled, 1, 1).evidence
        yield PlantedDefect(kind=kind, box=known.box, part=part.name, evidence=round(evidence, 3))


def _held_out(known: KnownPart, learned: LearnedParts, boards: Array) -> list[tuple[float, float]]:
    if len(boards) < 2:
        return [(0, 0)]
    half = body_half(known.part)
    poses = learned.poses.get(known.part.name, [known.part.board_from_part] * len(boards))
    crops = [cut(board, pose, half) for board, pose in zip(boards, poses, strict=True)]
    mean = middle(known.looks[0], half) if known.looks else np.mean(crops, axis=0).astype(np.uint8)
    return [
        unlikeness(simplified(crop), simplified(look_without(mean, crop, len(crops))))
        for crop in crops
    ]


def _limits_of_its_top(
    known: KnownPart, learned: LearnedParts, boards: Array
) -> tuple[float, float]:
    """Of its reversal and of its print."""
    half = body_half(known.part)
    mean = middle(known.looks[0], half) if known.looks else None
    if mean is None or len(boards) < 2 or not (known.part.polarised or print_of(mean) is not None):
        return UNTRIED.reversal, UNTRIED.printing
    leads, losses = [], []
    for board, pose in zip(boards, learned.poses[known.part.name], strict=True):
        look = look_without(mean, crop := cut(board, pose, half), len(boards))
        leads.append(marks.reversal(crop, [marks.both_ways(look)]) if known.part.polarised else 0)
        losses.append(min(lost_print(crop, print_of(each)) for each in (look, turned_round(look))))
    # One board on which it is reversed must not raise the limit, but another date code must.
    reversal = max(UNTRIED.reversal, MARGIN * sorted(leads)[-2])
    return round(reversal, 3), round(max(LEAST_PRINT, MARGIN * max(losses)), 3)


def _odd_ones(values: Array, limits: Array) -> Array:
    """By part and board. One board alone must be far off, or it is how the part varies."""
    evidence = (values / limits).max(axis=2)
    if evidence.shape[1] < 3:
        return (evidence > 1) & (np.arange(evidence.shape[1]) > 0)
    others = np.sort(evidence, axis=1)[:, -2:-1]
    return (evidence > 1) & (evidence > 0.75 * min(evidence.shape[1] - 1, 3) * others)


def _from_empty(known: KnownPart, learned: LearnedParts, board: Array) -> float:
    scene, pose = scene_of(board, known), learned.poses[known.part.name][0]
    empty = sites.emptied(scene, known, _body(known, pose))
    half = body_half(known.part)
    seen = cut(empty.picture, translation(-scene.region.x0, -scene.region.y0) @ pose, half)
    return unlikeness(simplified(seen), simplified(middle(known.looks[0], half)))[0]


def _body(known: KnownPart, board_from_body: Transform) -> Array:
    x, y = (side / 2 for side in known.part.size_px)
    return apply(board_from_body, [(-x, -y), (x, -y), (x, y), (-x, y)])
