"""Finds the golden board in a whole picture, at any rotation and scale."""

from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike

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
from aoi_core.images import grey, resampled, shrunk, thumbnail_of
from aoi_stitching.features import Features, find_features, find_motions

WORKING_PX = 1280
CHECKING_PX = 512
SURE, ENOUGH = 0.92, 0.35
"""Likenesses at which the search ends at once, and below which the picture is refused."""
MIN_SECOND_SHARE = 0.1
"""A second board is looked for from this much of it."""
_STACKED = 0.85
MIN_SCALE, NEAR_SHARE = 0.48, 0.02
_SETTLED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4)


def is_blank(image: Array) -> bool:
    strong = np.percentile(np.abs(detail(thumbnail_of(image, CHECKING_PX))), 99.5)
    return bool(strong < 2 * BLANK_LEVELS)


def check_not_blank(image: Array) -> None:
    if is_blank(image):
        raise NotInspectable("the picture is blank; check the lights, the lens and the exposure")


def is_backwards(image_from_board: Transform) -> bool:
    return abs(angle_of(image_from_board)) > 160


class SecondBoard(NotInspectable):
    """The picture shows the board twice, at least in part."""


class Registrar:
    def __init__(
        self,
        golden: Array,
        *,
        outline: Array | None = None,
        max_turn_deg: float = 180,
        may_have_neighbours: bool = True,
    ) -> None:
        """What is outside the `outline` is background, and no guide."""
        self._max_turn_deg, self._may_have_neighbours = max_turn_deg, may_have_neighbours
        self._board = Box.of(golden)
        self._outline = self._board.corners if outline is None else outline
        self._extent = Box.around(self._outline).intersection(self._board)
        self._small, self._small_from_board = shrunk(grey(golden), WORKING_PX)
        longest = max(self._board.size)
        checking_px = max(min(CHECKING_PX, longest // 3), 100 * longest // max(self._extent.size))
        thumbnail, self._thumbnail_from_board = shrunk(self._small, checking_px)
        self._thumbnail_from_board = self._thumbnail_from_board @ self._small_from_board
        self._detail = detail(thumbnail)
        on_thumbnail = _filled(apply(self._thumbnail_from_board, self._outline), thumbnail)
        self._on_thumbnail = on_thumbnail > 0
        self._on_board = _filled(apply(self._small_from_board, self._outline), self._small)
        self._weight = cv2.dilate(on_thumbnail, np.ones((3, 3), np.uint8)).astype(np.float32)
        if self._extent.area >= 0.9 * self._board.area:
            # With no outline, the middle counts most: the edges of a bench photo are background.
            self._weight *= np.sqrt(np.outer(*map(np.hanning, thumbnail.shape))).astype(np.float32)

    @property
    def error_px(self) -> int:
        """How far off `locate` may be."""
        return round(8 + 2 / scale_of(self._thumbnail_from_board))

    def locate(self, image: Array, *, alone: bool = False) -> Transform:
        """`image_from_board`, good to `error_px`. If it must be `alone`, a second is refused."""
        small, small_from_image = shrunk(grey(image), WORKING_PX)
        check_not_blank(small)
        image_from_board, features = self._search(image, small, small_from_image)
        if (scale := scale_of(linearised(image_from_board, self._extent.centre))) < MIN_SCALE:
            raise NotInspectable(
                f"the picture has {scale:.0%} of the taught resolution, which would hide "
                "small defects; take it closer, or teach at this scale"
            )
        if alone:
            self._check_alone(small, small_from_image @ image_from_board, features)
        return image_from_board

    def check_golden_alone(self) -> None:
        if (beside := self._beside(self._small, self._small_from_board)) is not None:
            self._check_alone(
                self._small, self._small_from_board, find_features(self._small, beside)
            )

    def _search(
        self, image: Array, small: Array, small_from_image: Transform
    ) -> tuple[Transform, Features | None]:
        """Also returns the picture's features, if it took them."""
        features = None
        candidates = [resizing(*np.divide(Box.of(image).size, self._board.size))]
        scores = [self._likeness(small, small_from_image @ candidates[0])]
        if scores[0] < SURE and (near := self._nearly_as_it_lies(image, small)) is not None:
            return near, None
        if scores[0] < SURE or Box.of(image) != self._board:
            features = find_features(small)
            guesses = [*self._by_shift(small), *self._by_features(features)]
            if small.shape == self._small.shape and max(self._board.size) <= WORKING_PX:
                guesses += self._by_settling(small, small_from_image @ candidates[0])
            for small_from_small in guesses:
                small_from_board = small_from_small @ self._small_from_board
                candidates.append(np.linalg.inv(small_from_image) @ small_from_board)
                scores.append(self._likeness(small, small_from_board))
        if max(scores) < ENOUGH:
            raise NotInspectable(
                "the picture does not show the taught board; check the product, side and recipe"
            )
        # The simpler explanations come first, and win a near tie.
        best = next(c for c, s in zip(candidates, scores, strict=True) if s >= max(scores) - 0.002)
        return best, features

    def _nearly_as_it_lies(self, image: Array, small: Array) -> Transform | None:
        """The usual case, of one camera and a board at its stop, needs no features."""
        if Box.of(image) != self._board or max(self._board.size) <= WORKING_PX:
            return None
        for fit in self._by_settling(small, self._small_from_board):
            corners, small_from_board = Box.of(small).corners, fit @ self._small_from_board
            is_near = np.abs(apply(fit, corners) - corners).max() < NEAR_SHARE * WORKING_PX
            if is_near and self._likeness(small, small_from_board) >= SURE:
                return np.linalg.inv(self._small_from_board) @ small_from_board
        return None

    def _likeness(self, small: Array, small_from_board: Transform) -> float:
        seen = self._seen(small, small_from_board)
        return likeness(self._detail * self._weight, seen * self._weight)

    def _seen(self, small: Array, small_from_board: Transform) -> Array:
        """The picture's detail, in the pixels of the golden thumbnail."""
        small_from_golden = small_from_board @ np.linalg.inv(self._small_from_board)
        aligned = resampled(small, small_from_golden, Box.of(self._small), cv2.INTER_LINEAR)
        return detail(cv2.resize(aligned, self._detail.shape[::-1], interpolation=cv2.INTER_AREA))

    def _by_settling(self, small: Array, small_from_board: Transform) -> list[Transform]:
        """From a rough guess, for smooth objects that have too few features."""
        fit = small_from_board @ np.linalg.inv(self._small_from_board)
        for longest in (64, 128, 256):
            (wanted, to_golden), (seen, to_picture) = (
                shrunk(p, longest) for p in (self._small, small)
            )
            guess = (to_picture @ fit @ np.linalg.inv(to_golden))[:2].astype(np.float32)
            try:
                _, step = cv2.findTransformECC(wanted, seen, guess, cv2.MOTION_EUCLIDEAN, _SETTLED)
            except cv2.error:
                return []
            fit = np.linalg.inv(to_picture) @ affine(step[:, :2], step[:, 2]) @ to_golden
        return [fit] if self._is_plausible(fit) else []

    def _by_shift(self, small: Array) -> list[Transform]:
        """For pictures of one size with too little in them for features."""
        if small.shape != self._small.shape:
            return []
        reach = min(small.shape) // 16
        match = find_patch(detail(small), detail(self._small)[Box.of(small).grown(-reach).slices])
        return [translation(*(match.corner - reach))] if match.score else []

    @cached_property
    def _features(self) -> Features:
        return find_features(self._small, self._on_board)

    @cached_property
    def _interior(self) -> Array:
        """In the thumbnail. The outline's rim may hold some of a rail, which repeats."""
        depth = cv2.distanceTransform(np.pad(self._on_thumbnail, 1).view("u1"), cv2.DIST_L2, 3)
        return depth[1:-1, 1:-1] > 0.25 * depth.max()

    def _by_features(self, features: Features) -> list[Transform]:
        motions = find_motions(self._features, features)
        return [fit for motion in motions for fit in motion.fits if self._is_plausible(fit)]

    def _is_plausible(self, small_from_small: Transform) -> bool:
        corners = apply(self._small_from_board, self._extent.corners)
        depths = corners @ small_from_small[2, :2] + small_from_small[2, 2]
        if (depths / depths[0]).min() < 0.3 * (depths / depths[0]).max():
            return False
        local = linearised(small_from_small, corners.mean(axis=0))
        return (
            abs(angle_of(local)) <= self._max_turn_deg
            and 1 / 36 < np.linalg.det(local[:2, :2]) < 36
        )

    def _check_alone(
        self, small: Array, small_from_board: Transform, features: Features | None
    ) -> None:
        """A second board would leave with the first one's verdict."""
        if (beside := self._beside(small, small_from_board)) is None:
            return
        if features is None:
            # Features take longer than all the rest, so a look for new detail comes first.
            new = np.abs(self._seen(small, small_from_board)) > 2 * np.abs(self._detail) + 4
            own = np.abs(self._detail * self._on_thumbnail) > 4
            if small.shape == self._small.shape and (
                (new & ~self._on_thumbnail).sum() < 0.1 * MIN_SECOND_SHARE * own.sum()
            ):
                return
            features = find_features(small, beside)
        x, y = features.points.astype(int).T
        for fit in self._by_features(features.only(beside[y, x] > 0)):
            other = fit @ self._small_from_board
            scales = [
                scale_of(linearised(t, self._extent.centre)) for t in (other, small_from_board)
            ]
            shown = self._interior & self._sampled(beside, other)
            # Boards seldom lie on each other, but one board has many parts that are alike.
            under = self._sampled(1 - beside, other)[self._interior].mean()
            least = ENOUGH if under < 0.3 else _STACKED
            if (
                0.6 < scales[0] / scales[1] < 1 / 0.6
                and shown.sum() > MIN_SECOND_SHARE / 2 * self._interior.sum()
                and self._fits_only_there(self._seen(small, other), shown, least)
                and not self._was_taught(small, small_from_board, other)
            ):
                raise SecondBoard(
                    "the picture shows a second board, which would not be inspected; "
                    "show one board at a time, or teach them together as a panel"
                )

    def _fits_only_there(self, seen: Array, shown: Array, least: float) -> bool:
        """A rail would fit as well a little further on."""
        there, *aside = (
            likeness(self._detail[shown], np.roll(seen, shift, axis=(0, 1))[shown])
            for shift in ((0, 0), (0, 5), (5, 0), (4, 4), (4, -4))
        )
        return there > least and there > 1.4 * max(aside)

    def _beside(self, small: Array, small_from_board: Transform) -> Array | None:
        """The picture's background, if it has room for a second board."""
        first = _filled(apply(small_from_board, self._outline), small)
        beside = cv2.erode(1 - first, np.ones((15, 15), np.uint8))
        has_room = np.count_nonzero(beside) >= MIN_SECOND_SHARE * np.count_nonzero(first)
        return beside if has_room else None

    def _was_taught(self, small: Array, small_from_board: Transform, other: Transform) -> bool:
        """Whether a person left it outside the outline, as a neighbour on the same panel."""
        if not self._may_have_neighbours:
            return False
        there = self._sampled(_filled(apply(other, self._outline), small), small_from_board)
        there &= ~self._on_thumbnail
        return likeness(self._detail[there], self._seen(small, small_from_board)[there]) > ENOUGH

    def _sampled(self, mask: Array, small_from_board: Transform) -> Array:
        """A mask of the picture, in the pixels of the golden thumbnail."""
        back = self._thumbnail_from_board @ np.linalg.inv(small_from_board)
        size = Box.of(self._detail).size
        return cv2.warpPerspective(mask, back, size, flags=cv2.INTER_NEAREST) > 0


def linearised(transform: Transform, at: ArrayLike) -> Transform:
    """The affine transform that does the same near a point. It has a scale and an angle."""
    point = np.asarray(at, float)
    here, *steps = apply(transform, point + np.array([(0, 0), (1, 0), (0, 1)]))
    linear = (np.array(steps) - here).T
    return affine(linear, here - linear @ point)


def _filled(polygon: Array, like: Array) -> Array:
    return cv2.fillPoly(np.zeros(like.shape, np.uint8), [polygon.round().astype(np.int32)], 1)
