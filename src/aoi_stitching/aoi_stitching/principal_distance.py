"""The principal distance: the commonest displacement between matching features."""

import cv2
import numpy as np

from aoi_core.geometry import Array

RATIO = 0.7
MIN_VOTES, MIN_LEAD = 5, 3
BIN_PX = 2.0


def principal_distance(
    first: Array, second: Array, expected_px: Array, reach_px: float, *, fixed_px: Array
) -> Array | None:
    """Where the second grey strip's corner lies in the first; None without a clear mode.

    Dust on the sensor would vote for `fixed_px`. The ratio test drops whatever repeats, so on a
    ball grid only the few features that are unique get a vote.
    """
    (one, one_looks), (other, other_looks) = _features(first), _features(second)
    if min(len(one), len(other)) < MIN_VOTES:
        return None
    nearest = cv2.BFMatcher(cv2.NORM_L2).knnMatch(one_looks, other_looks, k=2)
    matches = [best for best, runner_up in nearest if best.distance < RATIO * runner_up.distance]
    # SIFT gives one place several directions, but it has one vote.
    places = {(*one[match.queryIdx], *other[match.trainIdx]) for match in matches}
    ends = np.array(sorted(places)).reshape(-1, 4)
    shifts = ends[:, :2] - ends[:, 2:]
    is_near = np.abs(shifts - expected_px).max(axis=1, initial=0) <= reach_px
    shifts = shifts[is_near & (np.abs(shifts - fixed_px).max(axis=1, initial=0) > 2 * BIN_PX)]
    if len(shifts) < MIN_VOTES:
        return None
    agree = np.abs(shifts[:, None] - shifts).max(axis=2) <= BIN_PX
    votes = agree.sum(axis=1)
    mode = agree[votes.argmax()]
    rival = votes[~agree[mode].any(axis=0)].max(initial=0)
    if votes.max() < max(MIN_VOTES, MIN_LEAD * rival):
        return None
    return np.median(shifts[mode], axis=0)


def _features(strip: Array) -> tuple[Array, Array]:
    calm = cv2.medianBlur(cv2.bilateralFilter(np.ascontiguousarray(strip), 5, 12, 2), 3)
    # SIFT begins by doubling its input, which for a large strip is work without gain.
    shrink = 2 if min(calm.shape) >= 128 else 1
    small = cv2.resize(calm, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    points, looks = cv2.SIFT.create(3000, contrastThreshold=0.02).detectAndCompute(small, None)
    return np.array([point.pt for point in points]) * shrink, looks
