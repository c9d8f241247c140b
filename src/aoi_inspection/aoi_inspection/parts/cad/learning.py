"""Learns the parts from aligned good boards. Parts of one type share what they show."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from aoi_core.correlation import find_patch
from aoi_core.geometry import Array, Box, Transform, angle_of, apply, rotation, translation
from aoi_core.images import blurred
from aoi_inspection.parts.cad.body import along_rows, body_half
from aoi_inspection.parts.cad.checks import CLEARLY_BETTER
from aoi_inspection.parts.cad.pose import Half, cut, find_pose, middle, turned_round
from aoi_recipe.part import Part, Rectangle
from aoi_recipe.parts.known import KnownPart

OFFSET_SHARE, MIN_WIDTH_MM = 0.35, 0.4
"""The tolerance is a share of a chip's width, or of a lead's."""
ROTATION_DEG = 10.0
"""Less for a long part, whose ends may move no further than the offset allows."""
_PAD_REACH_PX = 4
TAUGHT_MARGIN = 1.25
"""No tolerance is tighter than this many times the worst that was taught."""


@dataclass(frozen=True)
class LearnedParts:
    known: tuple[KnownPart, ...]
    """With their tolerances of pose, but as yet no limits of look."""
    poses: dict[str, list[Transform]]
    """By part and board, `board_from_body`. A polarised part's look is the usual way round."""
    squares: dict[Hashable, Array]
    """By footprint and board, the mean squared difference of its parts from their own looks."""
    misplaced: list[tuple[int, Box]]
    """Each board and part that lies beyond the default tolerance, where the others do not."""

    def without(self, known: KnownPart, index: int, board: Array) -> KnownPart:
        """The part as it would be had that board not been taught."""
        if not known.looks or len(poses := self.poses[known.part.name]) < 2:
            return known
        count, squares = len(poses), self.squares[footprint(known.part)]
        look = look_without(known.looks[0], cut(board, poses[index], frame_of(known.part)), count)
        rest = squares.sum(axis=0) - squares[index] * count / (count - 1)
        hidden = _hidden(known.part, poses[:index] + poses[index + 1 :])
        return replace(
            known, looks=(look,), spread=_spread(rest / max(count - 2, 1)), hidden=hidden
        )


def look_without(mean: Array, own: Array, count: int) -> Array:
    """A mean look over `count` boards, less that of one of them."""
    return cv2.addWeighted(mean, count / (count - 1), own, -1 / (count - 1), 0)


def learn_parts(parts: Sequence[Part], boards: Array, *, um_per_px: float) -> LearnedParts:
    fitted = [part for part in parts if part.fitted]
    widths = {part.name: _width_px(part, um_per_px) for part in parts}
    poses: dict[str, list[Transform]] = {}
    for alike in grouped(fitted, lambda part: (footprint(part), part.value)):
        poses |= _congeal(alike, boards, widths[alike[0].name])
    misplaced = list[tuple[int, Box]]()
    for part in (part for part in fitted if part.polarised):
        poses[part.name], odd = _its_usual_way_round(part, poses[part.name])
        misplaced += [(index, part.box) for index in odd]
    places = _true_places(fitted, boards, poses, widths)
    looks, spreads, squares = dict[str, Array](), dict[Hashable, Array](), dict[Hashable, Array]()
    for alike in grouped(fitted, footprint):
        key = footprint(alike[0])
        own, squares[key] = _looks(alike, boards, poses)
        variance = squares[key].sum(axis=0) / max(len(boards) - 1, 1)
        looks |= own
        spreads[key] = _spread(variance if len(boards) > 1 else _among_parts(alike, own))
    known = []
    for part in (places.get(part.name, part) for part in parts):
        taught = [np.linalg.inv(part.board_from_part) @ pose for pose in poses.get(part.name, ())]
        offset_px = max(OFFSET_SHARE * widths[part.name], 1.5)
        turn_deg = min(ROTATION_DEG, math.degrees(2 * offset_px / max(part.size_px)))
        errors = [(np.abs(p[:2, 2]).max(), abs((angle_of(p) + 90) % 180 - 90)) for p in taught]
        worst_px, worst_deg = np.max([(0, 0), *errors], axis=0).tolist()
        beyond = [
            n for n, (px, deg) in enumerate(errors) if px > offset_px or deg > max(turn_deg, 1)
        ]
        # What a few boards show is their defect. What many show is the process, or the view.
        if len(beyond) <= max(len(boards) // 3, len(boards) > 1):
            misplaced += [(index, part.box) for index in beyond]
        known.append(
            KnownPart(
                part,
                round(max(offset_px, TAUGHT_MARGIN * worst_px), 2),
                round(max(turn_deg, TAUGHT_MARGIN * worst_deg, 1.0), 2),
                (looks[part.name],) if part.fitted else (),
                spreads[footprint(part)] if part.fitted else None,
                _hidden(part, poses[part.name]) if part.fitted else None,
            )
        )
    return LearnedParts(tuple(known), poses, squares, misplaced)


def _its_usual_way_round(
    part: Part, poses: Sequence[Transform]
) -> tuple[list[Transform], list[int]]:
    """Its twins may all lie the other way, in their own axes. Also gives the boards that differ."""
    turns = np.array([angle_of(np.linalg.inv(part.board_from_part) @ pose) for pose in poses])
    is_turned = np.abs(turns) > 90
    usually = is_turned[0] if 2 * is_turned.sum() == len(poses) else is_turned.mean() > 0.5
    odd = np.flatnonzero(is_turned != usually).tolist()
    return [pose @ rotation(180 * usually) for pose in poses], odd


def _hidden(part: Part, poses: Sequence[Transform]) -> Rectangle:
    offsets = np.sort(apply(np.linalg.inv(part.board_from_part), [p[:2, 2] for p in poses]), axis=0)
    glimpsed, half = len(poses) // 4, np.divide(part.size_px, 2) + 2
    (left, top), (right, bottom) = offsets[-1 - glimpsed] - half, offsets[glimpsed] + half
    return round(left, 1), round(top, 1), round(right, 1), round(bottom, 1)


def grouped(parts: Sequence[Part], key: Callable[[Part], Hashable]) -> list[list[Part]]:
    groups = defaultdict[Hashable, list[Part]](list)
    for part in parts:
        groups[key(part)].append(part)
    return list(groups.values())


def frame_of(part: Part) -> Half:
    left, top, right, bottom = part.courtyard
    body = body_half(part)
    return max(round(max(-left, right)), body[0]) + 3, max(round(max(-top, bottom)), body[1]) + 3


def footprint(part: Part) -> Hashable:
    return part.package or part.name, frame_of(part), body_half(part)


def _width_px(part: Part, um_per_px: float) -> float:
    if len(part.pads) <= 2:
        return min(part.size_px)
    narrowest = min(min(right - left, bottom - top) for left, top, right, bottom in part.pads)
    return max(0.75 * narrowest, 1000 * MIN_WIDTH_MM / um_per_px)


def _congeal(parts: Sequence[Part], boards: Array, width_px: float) -> dict[str, list[Transform]]:
    """Align every specimen of one type to the first, then to their mean, centred on its body."""
    half, reach_px = body_half(parts[0]), math.ceil(0.6 * width_px) + 2
    wide = half[0] + reach_px, half[1] + reach_px
    specimens = [(board, part.board_from_part) for part in parts for board in boards]

    lead = CLEARLY_BETTER if parts[0].polarised else 0.95

    def aligned(chosen: Sequence[tuple[Array, Transform]], body: Array) -> list[Transform]:
        fits = []
        for board, place in chosen:
            pose = find_pose(board, place, [body, turned_round(body)], reach_px=reach_px)
            is_turned = pose.look and pose.misfits[1] < lead * pose.misfits[0]
            if pose.look and not is_turned:
                pose = find_pose(board, place, [body], reach_px=reach_px)
            fits.append(pose.part_from_body @ rotation(180 * is_turned))
        return fits

    some = specimens[:: len(specimens) // 24 + 1]
    body = cut(*some[0], half)
    for _ in range(2):
        fits = aligned(some, body)
        # On average the specimens lie straight, and where they belong.
        turns = [(angle_of(fit) + 90) % 180 - 90 for fit in fits]
        shift = np.mean([np.linalg.inv(fit)[:2, 2] for fit in fits], axis=0)
        centring = translation(*shift) @ rotation(-float(np.mean(turns)))
        crops = [cut(b, p @ fit @ centring, wide) for (b, p), fit in zip(some, fits, strict=True)]
        mean = _mean(crops)
        doubt_px = 1 + 3 * (0.12 * width_px) / math.sqrt(len(some))
        spread = np.std(crops, axis=0, dtype=np.float32)
        centre = _symmetry(mean, spread, half, doubt_px, along_rows(parts[0])) + wide
        body = cut(mean, translation(*centre), half).round().astype(np.uint8)
    fits = [
        place @ fit for (_, place), fit in zip(specimens, aligned(specimens, body), strict=True)
    ]
    return {part.name: fits[n * len(boards) :][: len(boards)] for n, part in enumerate(parts)}


def _symmetry(picture: Array, spread: Array, half: Half, reach_px: float, by_leads: Array) -> Array:
    """How far from the picture's middle the body's edges, or its leads, mirror each other."""
    picture, centre = blurred(picture, 0.7), np.zeros(2)
    # The board's own edges lie elsewhere in each specimen, so they have a wide spread.
    steadiness = 1 / (blurred(np.linalg.norm(spread, axis=2), 1.5) + 12)
    for axis in (0, 1):
        edges = np.gradient(picture, axis=1 - axis) * steadiness[..., None]
        along = edges if axis == 0 else edges.transpose(1, 0, 2)
        slopes = middle(along, (along.shape[1] // 2, max(half[1 - axis] - 4, 1))).mean(axis=0)
        places = np.arange(len(slopes)) - len(slopes) // 2
        edge = half[axis] - 2
        reaches = np.arange(edge - max(2, 0.1 * edge), edge + max(2, 0.1 * edge), 0.25)
        if by_leads[axis]:
            beside = np.abs(np.arange(len(along)) - len(along) // 2) > half[1 - axis]
            slopes, reaches = along[beside].mean(axis=0), np.arange(1, edge, 0.5)
        tried = np.arange(-reach_px, reach_px, 0.1)[:, None]
        left, right = (
            np.array([np.interp(tried + side * reaches, places, colour) for colour in slopes.T])
            for side in (-1, 1)
        )
        centre[axis] = tried[
            np.argmin((left * right).sum(axis=(0, 2)) + 1e-6 * tried[:, 0] ** 2), 0
        ]
    return centre


def _middle_of_pads(part: Part, boards: Array) -> Array:
    """Where the steady edges round the body match themselves when turned round."""
    reach, (x, y) = 2 * _PAD_REACH_PX, frame_of(part)
    crops = [cut(board, part.board_from_part, (x + reach, y + reach)) for board in boards[:8]]
    mean, spread = blurred(_mean(crops), 0.7), np.std(crops, axis=0)
    edges = np.sqrt(np.square(np.gradient(mean, axis=(0, 1))).sum(axis=(0, 3)))
    edges = (edges / (blurred(np.linalg.norm(spread, axis=2), 1.5) + 12)).astype(np.float32)
    edges -= blurred(edges, 3)
    middle(edges, (body_half(part)[0] + 1, body_half(part)[1] + 1))[:] = 0
    match = find_patch(100 * edges, 100 * turned_round(middle(edges, (x, y))))
    return apply(part.board_from_part, (match.corner - reach) / 2 * (match.score > 0))


def _true_places(
    parts: Sequence[Part],
    boards: Array,
    poses: dict[str, list[Transform]],
    widths: dict[str, float],
) -> dict[str, Part]:
    """CAD's places, fitted to the pads; but its own for a part that always lies elsewhere."""
    if not parts:
        return {}
    drawn = np.array([part.centre for part in parts])
    seen = np.array([[pose[:2, 2] for pose in poses[part.name]] for part in parts])
    width, count = np.array([widths[part.name] for part in parts]), seen.shape[1]
    scatter = (
        np.sqrt((seen.var(axis=1, ddof=1).mean(axis=1) / width**2).mean()) if count > 1 else 0.08
    )
    error = np.hypot(scatter * width / math.sqrt(count), 0.15)[:, None]
    pads = np.array([_middle_of_pads(part, boards) for part in parts])
    misses, fit = np.median(seen, axis=1) - drawn, np.median(pads - drawn, axis=0)
    if len(parts) >= 12 and (bend := cv2.findHomography(drawn, pads, cv2.LMEDS)[0]) is not None:
        fit = np.clip(apply(bend, drawn) - drawn, -_PAD_REACH_PX, _PAD_REACH_PX)
    centres = drawn + np.where(np.abs(misses - fit) > 4.2 * error, misses, fit)
    return {
        part.name: part.model_copy(update={"centre": tuple(centre.round(2).tolist())})
        for part, centre in zip(parts, centres, strict=True)
    }


def _looks(
    parts: Sequence[Part], boards: Array, poses: dict[str, list[Transform]]
) -> tuple[dict[str, Array], Array]:
    half, looks = frame_of(parts[0]), {}
    squares = np.zeros((len(boards), 2 * half[1] + 1, 2 * half[0] + 1, 3), np.float32)
    for part in parts:
        crops = [
            cut(board, pose, half) for board, pose in zip(boards, poses[part.name], strict=True)
        ]
        looks[part.name] = np.mean(crops, axis=0).round().astype(np.uint8)
        smooth = np.stack([_smoothed(crop) for crop in crops])
        squares += np.square(smooth - smooth.mean(axis=0)) / len(parts)
    return looks, squares


def _among_parts(parts: Sequence[Part], looks: dict[str, Array]) -> Array:
    """One board cannot show how a part varies, but its twins on that board can."""
    variances = [
        np.var([_smoothed(looks[part.name]) for part in twins], axis=0, ddof=1)
        for twins in grouped(parts, lambda part: part.value)
        if len(twins) > 2
    ]
    return np.median(variances, axis=0) if variances else np.zeros(looks[parts[0].name].shape, "f4")


def _mean(crops: Sequence[Array]) -> Array:
    return np.asarray(np.mean(crops, axis=0), np.float32)


def _spread(variance: Array) -> Array:
    """A few boards show only some of the ways a part may lie, so a pixel borrows from the next."""
    deviation = np.sqrt(np.maximum(variance, 0)).astype(np.float32)
    return cv2.convertScaleAbs(blurred(cv2.dilate(deviation, np.ones((3, 3), np.uint8)), 1.0))


def _smoothed(picture: Array) -> Array:
    return blurred(picture.astype(np.float32), 1.0)
