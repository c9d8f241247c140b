"""Finds the golden board in a whole picture, at any rotation and scale."""

from functools import cached_property
from typing import Any

import cv2
import numpy as np

from aoi_core.correlation import BLANK_LEVELS, detail, find_patch, likeness
from aoi_core.errors import NotInspectable
from aoi_core.geometry import (
    Array,
    Box,
    Transform,
    affine,
    angle_of,
    apply,
    resizing,
    scale_of,
    translation,
)
from aoi_core.images import grey, resampled, shrunk

WORKING_PX = 1280
CHECKING_PX = 512
SURE, ENOUGH = 0.92, 0.35
"""Likenesses at which the search ends at once, and below which the picture is refused."""
MIN_MATCHES = 10
MIN_SCALE = 0.48


def check_not_blank(image: Array) -> None:
    if np.percentile(np.abs(detail(shrunk(image, CHECKING_PX)[0])), 99.5) < 2 * BLANK_LEVELS:
        raise NotInspectable("the picture is blank; check the lights, the lens and the exposure")


def is_backwards(image_from_board: Transform) -> bool:
    return abs(angle_of(image_from_board)) > 160


class Registrar:
    def __init__(self, golden: Array, *, max_turn_deg: float = 180) -> None:
        self._max_turn_deg = max_turn_deg
        self._board = Box.of(golden)
        self._small, self._small_from_board = shrunk(grey(golden), WORKING_PX)
        thumbnail, self._thumbnail_from_board = shrunk(grey(golden), CHECKING_PX)
        self._detail = detail(thumbnail)

    @property
    def error_px(self) -> int:
        """How far off `locate` may be."""
        return round(8 + 2 / scale_of(self._thumbnail_from_board))

    def locate(self, image: Array) -> Transform:
        """`image_from_board`, good to `error_px`."""
        check_not_blank(image)
        small, small_from_image = shrunk(grey(image), WORKING_PX)
        candidates = [resizing(*np.divide(Box.of(image).size, self._board.size))]
        scores = [self._likeness(small, small_from_image @ candidates[0])]
        if scores[0] < SURE or Box.of(image) != self._board:
            for small_from_small in [*self._by_shift(small), *self._by_features(small)]:
                small_from_board = small_from_small @ self._small_from_board
                candidates.append(np.linalg.inv(small_from_image) @ small_from_board)
                scores.append(self._likeness(small, small_from_board))
        if max(scores) < ENOUGH:
            raise NotInspectable(
                "the picture does not show the taught board; check the product, side and recipe"
            )
        # The simpler explanations come first, and win a near tie.
        best = next(c for c, s in zip(candidates, scores, strict=True) if s >= max(scores) - 0.002)
        if scale_of(best) < MIN_SCALE:
            raise NotInspectable(
                f"the picture has {scale_of(best):.0%} of the taught resolution, which would hide "
                "small defects; take it closer, or teach at this scale"
            )
        return best

    def _likeness(self, small: Array, small_from_board: Transform) -> float:
        small_from_golden = small_from_board @ np.linalg.inv(self._small_from_board)
        aligned = resampled(small, small_from_golden, Box.of(self._small))
        found = detail(shrunk(aligned, CHECKING_PX)[0])
        # The middle counts most: the edges of a bench photo are background.
        taper = np.sqrt(np.outer(*(np.hanning(side) for side in found.shape))).astype(np.float32)
        return likeness(cv2.resize(self._detail, found.shape[::-1]) * taper, found * taper)

    def _by_shift(self, small: Array) -> list[Transform]:
        """For pictures of one size with too little in them for features."""
        if small.shape != self._small.shape:
            return []
        reach = min(small.shape) // 16
        match = find_patch(detail(small), detail(self._small)[Box.of(small).grown(-reach).slices])
        return [translation(*(match.corner - reach))] if match.score else []

    @cached_property
    def _features(self) -> tuple[Any, Any]:
        return _features(self._small)

    def _by_features(self, small: Array) -> list[Transform]:
        (golden_points, golden_looks), (points, looks) = self._features, _features(small)
        if min(len(golden_points), len(points)) < MIN_MATCHES:
            return []
        nearest = cv2.BFMatcher(cv2.NORM_L2).knnMatch(golden_looks, looks, k=2)
        matches = [best for best, second in nearest if best.distance < 0.78 * second.distance]
        if len(matches) < MIN_MATCHES:
            return []
        source = np.array([golden_points[match.queryIdx].pt for match in matches], np.float32)
        target = np.array([points[match.trainIdx].pt for match in matches], np.float32)
        similarity, _ = cv2.estimateAffinePartial2D(source, target, ransacReprojThreshold=2.5)
        homography, _ = cv2.findHomography(source, target, cv2.RANSAC, 2.5)
        found = [] if similarity is None else [affine(similarity[:, :2], similarity[:, 2])]
        found += [] if homography is None else [homography]
        return [transform for transform in found if self._is_plausible(transform)]

    def _is_plausible(self, transform: Transform) -> bool:
        corners = Box.of(self._small).corners
        depths = corners @ transform[2, :2] + transform[2, 2]
        if depths.min() < 0.3 * depths.max() or abs(angle_of(transform)) > self._max_turn_deg:
            return False
        before, after = (
            cv2.contourArea(points.astype(np.float32), oriented=True)
            for points in (corners, apply(transform, corners))
        )
        return 1 / 36 < after / before < 36


def _features(small: Array) -> tuple[Any, Any]:
    stretched = cv2.normalize(small, np.empty_like(small), 0, 255, cv2.NORM_MINMAX)
    sift = cv2.SIFT.create(nfeatures=4000, contrastThreshold=0.02, enable_precise_upscale=True)
    return sift.detectAndCompute(stretched, None)
