"""Finds the board as the rigid thing that several pictures share.

Features tell how it moved. In its own frame its edges then agree between the pictures, while a
changing background does not, and a fixed one agrees as well without the move.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, Transform, apply, resizing
from aoi_core.images import blurred, grey, resampled, shrunk
from aoi_inspection.board import silhouette as shapes
from aoi_inspection.board.framing import is_lattice
from aoi_stitching.features import Features, Motion, find_features, find_motions

WORKING_PX = 800
MOST_PICTURES = 6
"""Besides the first."""
_MIN_FEATURES = 15
_STILL_PX = 1.5
_EDGE_LEVELS, _STRONG_SLOPE = 1.5, 6
_NEAR = np.ones((5, 5), np.uint8)


class _Evidence(NamedTuple):
    own: Array
    """Edges that move with the board."""
    stray: Array
    """Edges that do not, and what is out of most pictures."""
    moved: Array
    """Where the board moved enough to tell a fixed thing from its own."""
    mean: Array


def common_outline(first: Array, others: Sequence[Array], outline: Array) -> Array:
    """Corrects the `outline` that the first picture alone gave. `others` may be shrunk."""
    small, small_from_board = shrunk(first, WORKING_PX)
    others = [shrunk(other, WORKING_PX)[0] for other in others]
    guess = shapes.mask_of(apply(small_from_board, outline), small)
    is_free = shapes.sides_touched(guess) < 2
    features = find_features(grey(small))
    motions = [find_motions(features, find_features(grey(other))) for other in others]
    members = _members(features, motions, guess, is_free)
    posed = [
        (other, motion.best)
        for other, found in zip(others, motions, strict=True)
        if (motion := max(found, key=lambda m: members[m.members].sum(), default=None))
        and members[motion.members].sum() >= _MIN_FEATURES / 2
    ]
    if members.sum() < _MIN_FEATURES or 2 * len(posed) < len(others):
        return outline
    seeds = np.zeros_like(guess)
    seeds[*features.points[members].astype(int).T[::-1]] = True
    size_px = float(np.ptp(features.points[members], axis=0).max())
    if not is_free and is_lattice(small) and _travel_px(posed, seeds) < 0.12 * max(small.shape):
        # A part that stands in a perfboard leans, and its legs end in the holes.
        return outline
    evidence = _compare(small, posed, shapes.hull_of(seeds), size_px)
    board = _board(evidence, seeds, guess, size_px)
    if board is None or not _is_better(board, guess, evidence):
        return outline
    if is_free:
        # A tall part at the edge leans, so that the pictures do not agree on it.
        hull = shapes.hull_of(shapes.opened(board, size_px / 20))
        board |= guess & shapes.dilated(hull, size_px / 40)
    return shapes.enlarged(shapes.outline_of(board), small_from_board, Box.of(first))


def _members(
    features: Features, motions: Sequence[Sequence[Motion]], guess: Array, is_free: bool
) -> Array:
    """Which features of the first picture are the board's."""
    on_guess = guess[*features.points.astype(int).T[::-1]]
    chosen = [_of_the_board(features, found, on_guess, is_free) for found in motions if found]
    # Where the board did not move, its background moved with it.
    moving = [motion for motion in chosen if not _is_still(motion, features)]
    votes = np.zeros(len(features.points))
    for motion in moving or chosen:
        votes[motion.members] += 1
    members = votes >= min(2, (len(moving or chosen) + 1) // 2) if chosen else votes > 0
    return members & on_guess if (members & on_guess).sum() > 0.5 * members.sum() else members


def _of_the_board(
    features: Features, motions: Sequence[Motion], on_guess: Array, is_free: bool
) -> Motion:
    """The board has the most features, unless its background is busy and it moved against that."""
    main = motions[0]
    if is_free and on_guess[main.members].mean() > 0.8:
        return main
    for other in motions[1:]:
        points = features.points[other.members]
        if len(points) < max(_MIN_FEATURES, 0.15 * len(main.members)) or _is_still(other, features):
            continue
        apart_px = np.median(np.hypot(*(apply(other.best, points) - apply(main.best, points)).T))
        size_px = np.ptp(points, axis=0).max()
        # A tall part, or a label, moves a little against its board.
        is_own_thing = apart_px > 0.2 * size_px or len(points) > 0.4 * len(main.members)
        is_denser = _density(points) > 2 * _density(features.points[main.members])
        is_guessed = is_free and on_guess[other.members].mean() > 0.8
        if is_guessed or (is_own_thing and (_is_still(main, features) or is_denser)):
            return other
    return main


def _is_still(motion: Motion, features: Features) -> bool:
    points = features.points[motion.members]
    return bool(np.median(np.hypot(*(apply(motion.best, points) - points).T)) < _STILL_PX)


def _density(points: Array) -> float:
    return len(points) / (cv2.contourArea(cv2.convexHull(points)) + 1)


def _travel_px(posed: Sequence[tuple[Array, Transform]], seeds: Array) -> float:
    points = np.argwhere(seeds)[:, ::-1]
    return max(float(np.abs(apply(pose, points) - points).mean()) for _, pose in posed)


def _compare(
    first: Array, posed: Sequence[tuple[Array, Transform]], surely_board: Array, size_px: float
) -> _Evidence:
    frame, sigma = Box.of(first), max(0.8, size_px / 400)
    window = (2 * round(max(3, size_px / 50)) + 1,) * 2

    def band(picture: Array) -> Array:
        levels = grey(picture).astype(np.float32)
        return blurred(levels, sigma) - blurred(levels, 3 * sigma)

    def ncc(a: Array, b: Array) -> Array:
        return cv2.blur(a * b, window) / np.sqrt(
            (cv2.blur(a * a, window) + 0.1) * (cv2.blur(b * b, window) + 0.1)
        )

    wanted, places = band(first), np.indices(first.shape[:2])[::-1].transpose(1, 2, 0)[::8, ::8]
    shown, alike, fixed, moved = np.zeros((4, *wanted.shape), np.float32)
    total = first.astype(np.float32)
    for other, pose in posed:
        aligned = resampled(other, pose, frame, cv2.INTER_LINEAR)
        ones = np.ones(other.shape[:2], np.uint8)
        is_shown = cv2.warpPerspective(ones, np.linalg.inv(pose), frame.size) > 0
        seen = band(aligned)
        match = ncc(wanted, seen)
        shown += is_shown
        alike += is_shown & (match > 0.55) & (wanted * seen > 0.15 * wanted * wanted)
        total += aligned * is_shown[..., None]
        still = resizing(*np.divide(Box.of(other).size, frame.size))
        travel = np.linalg.norm(apply(pose, places) - apply(still, places), axis=2)
        has_moved = cv2.resize(travel, frame.size) > 3 * sigma
        moved += has_moved
        unmoved = ncc(wanted, band(cv2.resize(other, frame.size)))
        fixed += has_moved & (unmoved > np.maximum(0.55, match * is_shown - 0.1))
    # The band reaches well beyond an edge, and would widen the board.
    crests = cv2.Canny(blurred(grey(first), sigma), 8, 14, L2gradient=True) > 0
    # So would its shadow, whose edge is both faint and soft.
    slope, wider = (_slope(blurred(grey(first).astype("f4"), n * sigma)) for n in (1, 2.5))
    crests &= (slope > _STRONG_SLOPE) | (slope > 1.6 * wider)
    edges = shapes.dilated(crests, 1) & (cv2.dilate(np.abs(wanted), _NEAR) > _EDGE_LEVELS)
    # One picture may be all that shows a rail, since in the others the board lies against it.
    is_fixed = fixed > np.where(surely_board, 0.5 * moved, 0)
    agree = (alike > 0.6 * np.maximum(shown, len(posed) / 2)) & ~is_fixed
    own = edges & shapes.dilated(agree, 1)
    stray = (edges & ~shapes.dilated(own, 2 * sigma)) | (2 * shown < len(posed))
    return _Evidence(own, stray, moved > 0, (total / (shown[..., None] + 1)).astype(np.uint8))


def _slope(levels: Array) -> Array:
    return np.hypot(*np.gradient(levels))


def _board(evidence: _Evidence, seeds: Array, guess: Array, size_px: float) -> Array | None:
    """None if what agrees fills the picture."""
    own, gap_px = evidence.own, max(2, size_px / 40)
    labels, areas = shapes.pieces_of(shapes.dilated(own, 1.5))
    # In a busy background, short edges agree by chance.
    near = cv2.blur(own.astype(np.float32), (round(4 * gap_px),) * 2)
    astray = cv2.blur(evidence.stray.astype(np.float32), (round(4 * gap_px),) * 2)
    own = own & (areas > (2 * gap_px) ** 2)[labels] & (near > 0.5 * astray)
    things = shapes.without_holes(shapes.closed(own, gap_px))
    labels, areas = shapes.pieces_of(things)
    counts = np.bincount(labels[seeds & things], minlength=len(areas))
    main = (counts >= max(3, 0.02 * counts.sum()))[labels] & things
    if main.any() and shapes.sides_touched(main) <= 2:
        # Beside a board that stops at one place, its rails agree too.
        main = shapes.without_cables(main)
    # What lies with the board in every picture belongs to it, unless the board never moved.
    free = things & ~shapes.touching(things, shapes.rim_of(things)) & (evidence.moved | guess)
    core = main | (free & (areas > 0.02 * main.sum())[labels])
    if not main.any() or shapes.sides_touched(core, max(core.shape) // 20) > 2:
        return None
    hull = shapes.hull_of(shapes.opened(core, 0.5 * gap_px))
    if not hull.any():
        return None
    half_width = shapes.depth_of(np.pad(hull, 1)).max()
    sure = (shapes.depth_of(hull) > 0.35 * half_width) | (shapes.depth_of(core) > 2)
    found = shapes.grab_cut(evidence.mean, sure, shapes.dilated(hull, 0.5 * half_width))
    board = core | shapes.opened(shapes.without_holes(found), gap_px)
    return shapes.without_cables(board)


def _is_better(board: Array, guess: Array, evidence: _Evidence) -> bool:
    """The guess stands unless it is shown to hold background, or to lack some of the board."""
    margin_px = 0.1 * shapes.depth_of(np.pad(shapes.hull_of(board), 1)).max() + 2
    lacking = evidence.own & evidence.moved & board & ~shapes.dilated(guess, margin_px)
    if lacking.sum() > 0.005 * (evidence.own & board).sum() and shapes.sides_touched(board) < 2:
        return True
    spare = guess & ~shapes.dilated(shapes.mask_of(shapes.outline_of(board), board), margin_px)
    return bool((spare & evidence.stray).sum() > max(0.03 * spare.sum(), 0.003 * board.sum()))
