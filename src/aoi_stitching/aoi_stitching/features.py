"""SIFT features, and the rigid things that they show in two pictures."""

from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, Transform, affine, apply

MIN_MATCHES = 8
_MISS_PX = 2.5
_MATCHED_AT_ONCE = 256


@dataclass(frozen=True)
class Features:
    points: Array
    descriptors: Array

    def only(self, chosen: Array) -> "Features":
        return Features(self.points[chosen], self.descriptors[chosen])


@dataclass(frozen=True)
class Motion:
    """How one flat, rigid thing moved from the first picture to the second."""

    fits: tuple[Transform, ...]
    """A similarity and a homography, as far as each was found."""
    best: Transform
    members: Array
    """The indices of its features in the first picture."""


def find_features(levels: Array, mask: Array | None = None) -> Features:
    x, y, width, height = cv2.boundingRect(mask) if mask is not None else Box.of(levels)
    at = Box(x, y, x + width, y + height).grown(24).intersection(Box.of(levels))
    crop = levels[at.slices]
    stretched = cv2.normalize(crop, np.empty_like(crop), 0, 255, cv2.NORM_MINMAX)
    sift = cv2.SIFT.create(nfeatures=4000, contrastThreshold=0.02, enable_precise_upscale=True)
    keys, descriptors = sift.detectAndCompute(stretched, None if mask is None else mask[at.slices])
    points = np.reshape([key.pt for key in keys], (-1, 2)) + at[:2]
    return Features(points.astype(np.float32), descriptors if keys else np.zeros((0, 128), "f4"))


def find_motions(first: Features, second: Features, most: int = 3) -> list[Motion]:
    """The one with the most matches comes first. A thing that is there twice has two."""
    if min(len(first.points), len(second.points)) < MIN_MATCHES:
        return []
    theirs, ours = _clear_matches(second.descriptors, first.descriptors)
    motions: list[Motion] = []
    while len(ours) >= MIN_MATCHES and len(motions) < most:
        source, target = first.points[ours], second.points[theirs]
        fits = [fit for fit in _fits(source, target) if np.isfinite(fit).all()]
        misses = [np.linalg.norm(apply(fit, source) - target, axis=1) for fit in fits]
        # SIFT gives one place several times, turned differently.
        counts = [len(np.unique(source[miss < _MISS_PX], axis=0)) for miss in misses]
        # A homography passes through any four points, so it has to do better.
        merits = [(count - 2 * n) / 1.1**n for n, count in enumerate(counts)]
        if max(merits, default=0) < MIN_MATCHES - 2:
            break
        best = int(np.argmax(merits))
        motions.append(Motion(tuple(fits), fits[best], np.unique(ours[misses[best] < _MISS_PX])))
        left = misses[best] > 2 * _MISS_PX
        ours, theirs = ours[left], theirs[left]
    return motions


def _fits(source: Array, target: Array) -> list[Transform]:
    similarity, _ = cv2.estimateAffinePartial2D(source, target, ransacReprojThreshold=_MISS_PX)
    if similarity is None:
        return []
    flat = affine(similarity[:, :2], similarity[:, 2])
    # Among all matches a homography would settle on another thing, or on none.
    misses = np.linalg.norm(apply(flat, source) - target, axis=1)
    reach = 0.25 * np.ptp(target[misses <= max(misses.min(), _MISS_PX)], axis=0).max()
    near = misses < max(reach, 8 * _MISS_PX)
    if near.sum() < MIN_MATCHES:
        return [flat]
    homography, _ = cv2.findHomography(source[near], target[near], cv2.RANSAC, _MISS_PX)
    return [flat] if homography is None else [flat, homography]


def _clear_matches(asked: Array, known: Array) -> tuple[Array, Array]:
    """Each descriptor and its nearest, if well ahead of the next. OpenCV's matcher is slower."""
    lengths, matches = np.square(known).sum(axis=1), []
    for start in range(0, len(asked), _MATCHED_AT_ONCE):
        some = asked[start : start + _MATCHED_AT_ONCE]
        costs, rows = (-2 * some) @ known.T, np.arange(len(some))
        costs += lengths
        nearest = costs.argmin(axis=1)
        least, costs[rows, nearest] = costs[rows, nearest], np.inf
        best, second = np.array([least, costs.min(axis=1)]) + np.square(some).sum(axis=1)
        matches += [(start + n, nearest[n]) for n in rows[best < 0.8**2 * second]]
    pairs = np.array(matches, int).reshape(-1, 2)
    return pairs[:, 0], pairs[:, 1]
