"""A part with what was learned of it, and its pose on one board."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, Transform, apply, translation
from aoi_recipe.part import Part, Rectangle
from aoi_recipe.parts.pose import (
    MARGIN_PX,
    Bodies,
    Half,
    Pose,
    find_pose,
    half_of,
    middle,
    turned_round,
)

REACH = 2.6
"""A part is looked for within this many offset tolerances."""
CLEARLY_BETTER = 0.75
SURE_LENGTH = 0.92
_CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


@dataclass(frozen=True)
class KnownPart:
    part: Part
    """At its true place, which the taught boards may have corrected."""
    max_offset_px: float
    max_rotation_deg: float
    looks: tuple[Array, ...]
    """The mean of the taught ones, and then the accepted variants. None if it is not fitted."""
    spread: Array | None = None
    hidden: Rectangle | None = None
    """What its body covered on nearly every taught board, so that nothing is known of it."""

    @property
    def reach_px(self) -> int:
        return math.ceil(REACH * self.max_offset_px) + 2

    @cached_property
    def box(self) -> Box:
        return self.part.box

    @cached_property
    def extent(self) -> Box:
        """All that it could cover, and be found at."""
        return self.box.grown(self.reach_px + 4)

    @cached_property
    def both_ways(self) -> list[Array]:
        """Views, since `turned_round` would keep a copy of every look."""
        return [picture for look in self.looks for picture in (look, look[::-1, ::-1])]

    @cached_property
    def _bodies(self) -> Bodies:
        half = body_half(self.part)
        return Bodies([middle(look, half) for look in self.both_ways], self.reach_px)

    @cached_property
    def _inner_half(self) -> Half:
        return body_half(self.part, -2)

    def pose_in(self, image: Array, image_from_board: Transform) -> Pose:
        """Odd looks are those turned round, which a polarised part must fit clearly better."""
        image_from_part = image_from_board @ self.part.board_from_part
        pose, bodies = self._bodies.pose_in(image, image_from_part), self._bodies.looks
        is_clear = pose.misfits[pose.look] <= CLEARLY_BETTER * min(pose.misfits[::2])
        if pose.look % 2 and self.part.polarised and not is_clear:
            upright = find_pose(image, image_from_part, bodies[::2], reach_px=self.reach_px)
            return Pose(upright.part_from_body, 2 * upright.look, pose.misfits)
        return pose

    def lay_into(self, golden: Array, spread: Array, found: Array, region: Box, pose: Pose) -> None:
        """Move the part in `golden` and `spread` to where it was found. All cover `region`.

        Its body moves and the board does not. Leads and fillets may do either, and what the body
        uncovers was seen on some boards only. So round the body each pixel takes whichever of the
        two, within its spread, explains it better.
        """
        assert self.spread is not None and self.hidden
        half, is_turned = half_of(self.spread), pose.look % 2
        board_from_look = self.part.board_from_part @ pose.part_from_body
        board_from_look = board_from_look @ translation(-half[0], -half[1])
        swept = self.box.grown(math.ceil(0.7 * self.max_offset_px))
        box = Box.around([*apply(board_from_look, Box.of(self.spread).corners), *swept.corners])
        box = box.intersection(region)
        if not box.area:
            return
        place = translation(-box.x0, -box.y0) @ board_from_look
        own_spread = turned_round(self.spread) if is_turned else self.spread
        look, look_spread = (
            cv2.warpAffine(picture, place[:2], box.size, borderMode=cv2.BORDER_REPLICATE)
            for picture in (self.both_ways[pose.look], own_spread)
        )
        inside, body = (
            _filled(box, apply(place, half + _CORNERS * reach))
            for reach in (np.subtract(half, 1), self._inner_half)
        )
        golden, spread, found = (
            each[box.within(region).slices] for each in (golden, spread, found)
        )
        least = cv2.min(look_spread, spread)
        still, moved = nearest_within(golden, spread, found), nearest_within(look, least, found)
        lead = cv2.subtract(_mismatch(still, found), _mismatch(moved, found), dtype=cv2.CV_32F)
        share = np.clip(0.5 + lead / 8, 0, 1) * inside
        golden[:] = cv2.blendLinear(still, moved, 1 - share, share)
        cv2.copyTo(found, _filled(box, self.part.corners(self.hidden).round() - box[:2]), golden)
        cv2.copyTo(nearest_within(look, look_spread, found), body, golden)
        cv2.copyTo(least, inside, spread)
        cv2.copyTo(look_spread, body, spread)


def along_rows(part: Part) -> Array:
    """By axis, whether two rows of leads run along it."""
    reach = np.abs(np.reshape([(0, 0, 0, 0), *part.pads], (-1, 2))).max(axis=0)
    return (2 * reach < 0.95 * np.array(part.size_px)) & (len(part.pads) > 6)


def body_half(part: Part, margin_px: int = MARGIN_PX) -> Half:
    """A package with two rows of leads comes in many lengths, so its ends are left out."""
    size = np.where(along_rows(part), SURE_LENGTH, 1) * part.size_px
    x, y = (max(round(side / 2), 2) + margin_px for side in size.tolist())
    return x, y


def _filled(box: Box, corners: Array) -> Array:
    mask = np.zeros(box.size[::-1], np.uint8)
    return cv2.fillConvexPoly(mask, (16 * corners).round().astype(np.int32), 1, shift=4)


def nearest_within(mean: Array, spread: Array, found: Array) -> Array:
    """One board in five lies 1.8 deviations from their mean."""
    play = cv2.convertScaleAbs(spread, alpha=2, beta=2)
    return cv2.min(cv2.max(found, cv2.subtract(mean, play)), cv2.add(mean, play))


def _mismatch(picture: Array, found: Array) -> Array:
    difference = cv2.transform(cv2.absdiff(picture, found), np.full((1, 3), 1 / 3))
    return cv2.blur(difference, (3, 3))
