"""A belt of loose parts under a free-running camera, with the truth about each."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.geometry import Array

DEFECTS = ("chipped", "stained")
TOUCHING = 0.15
"""The share of groups that are a pair which meets on the way."""
DROPPING = 0.03
"""The chance that a run of dropped frames begins."""
_SPRITE_PX = 72


@dataclass(eq=False)
class Item:
    number: int
    kind: str
    """`good`, or one of the defects."""
    along_px: float
    """The belt's travel at which its middle reaches the frame's left edge."""
    y_px: float
    sprite: Array
    """Blue, green, red and cover."""
    nudge_px: float = 0
    """How far it slides sideways, into its neighbour and back, while it crosses the view."""


def draw_part(kind: str, choices: np.random.Generator) -> Array:
    """A small substrate with a gold frame and a die, at any angle."""
    face = np.zeros((2 * _SPRITE_PX, 2 * _SPRITE_PX, 4), np.uint8)
    shade = choices.uniform(0.9, 1.1)
    for half, colour in (
        (40, (70, 140, 60)),
        (31, (90, 190, 220)),
        (27, (70, 140, 60)),
        (14, (150, 150, 160)),
    ):
        first, last = [
            (_SPRITE_PX + sign * half, _SPRITE_PX + sign * (half - 6)) for sign in (-1, 1)
        ]
        cv2.rectangle(face, first, last, (*(shade * level for level in colour), 255), cv2.FILLED)
    if kind == "chipped":
        corner = _SPRITE_PX + choices.choice((-1, 1), 2) * (40, 34)
        cv2.circle(face, corner.tolist(), int(choices.integers(16, 26)), (0, 0, 0, 0), cv2.FILLED)
    elif kind == "stained":
        spot = _SPRITE_PX + choices.integers(-20, 21, 2)
        cv2.circle(face, spot.tolist(), int(choices.integers(8, 13)), (25, 30, 90, 255), cv2.FILLED)
    turn = cv2.getRotationMatrix2D((_SPRITE_PX, _SPRITE_PX), choices.uniform(0, 360), 1)
    turned = cv2.warpAffine(face, turn, face.shape[:2])
    return cv2.resize(turned, (_SPRITE_PX, _SPRITE_PX), interpolation=cv2.INTER_AREA)


class VirtualBelt:
    """It runs from left to right."""

    def __init__(
        self,
        seed: int,
        count: int | None = None,
        *,
        size_px: tuple[int, int] = (640, 320),
        defective: float = 0.3,
    ) -> None:
        self.size_px, self.travel_px, self.items = size_px, 0.0, list[Item]()
        self._noise, choices = np.random.default_rng([seed, 1]), np.random.default_rng([seed, 2])
        self._coming = self._items(choices, count, defective)
        self._next = next(self._coming, None)
        width, height = size_px
        weave = cv2.GaussianBlur(choices.normal(0, 22, (height, 3 * width)), (0, 0), 1.5)
        self._weave = np.tile(np.clip(48 + weave, 0, 255).astype(np.uint8), (1, 2))
        x, y = np.meshgrid(np.linspace(-1, 1, width), np.linspace(-0.6, 0.6, height))
        self._light = np.dstack([255 * (1 - 0.2 * (x**2 + y**2))] * 3).astype(np.uint8)
        self._grain = self._noise.normal(0, 2, (height + 16, width + 16, 3)).astype(np.int8)

    @property
    def is_empty(self) -> bool:
        return not (self._next or self.items)

    def x_px(self, item: Item) -> float:
        return self.travel_px - item.along_px

    def advance(self, by_px: float, *, end_px: float | None = None) -> list[Item]:
        """Gives the items that have passed `end_px`, by default out of the view."""
        self.travel_px += by_px
        while self._next and self.x_px(self._next) > -_SPRITE_PX:
            self.items.append(self._next)
            self._next = next(self._coming, None)
        end_px = end_px or self.size_px[0] + _SPRITE_PX
        passed = [item for item in self.items if self.x_px(item) >= end_px]
        self.items = [item for item in self.items if item not in passed]
        return passed

    def frame(self) -> Array:
        """BGR."""
        (width, height), half = self.size_px, _SPRITE_PX // 2
        start = -round(self.travel_px) % (3 * width)
        frame = cv2.cvtColor(self._weave[:, start : start + width], cv2.COLOR_GRAY2BGR)
        for item in self.items:
            x = self.x_px(item)
            nudge = item.nudge_px * math.exp(-(((x / width - 0.5) / 0.08) ** 2))
            left, top = round(x) - half, round(item.y_px + nudge) - half
            place = frame[max(top, 0) : top + _SPRITE_PX, max(left, 0) : max(left + _SPRITE_PX, 0)]
            if place.size:
                sprite = item.sprite[max(-top, 0) :, max(-left, 0) :][
                    : len(place), : place.shape[1]
                ]
                place[:] = place * (1 - sprite[..., 3:] / 255) + sprite[..., :3]
        x, y = self._noise.integers(16, size=2)
        lit = cv2.multiply(frame, self._light, scale=1 / 255)
        return cv2.add(lit, self._grain[y : y + height, x : x + width], dtype=cv2.CV_8U)

    def _items(
        self, choices: np.random.Generator, count: int | None, defective: float
    ) -> Iterator[Item]:
        number, along_px, height = 0, 80.0, self.size_px[1]
        while count is None or number < count:
            y_px = choices.uniform(50, height - 130)
            is_pair = choices.random() < TOUCHING and number + 1 != count
            for offset_px, nudge_px in (
                ((0, 22), (80, -22)) if is_pair else ((choices.uniform(0, 80), 0),)
            ):
                number += 1
                kind = str(choices.choice(DEFECTS)) if choices.random() < defective else "good"
                yield Item(
                    number, kind, along_px, y_px + offset_px, draw_part(kind, choices), nudge_px
                )
            along_px += choices.uniform(90, 200) if choices.random() < 0.93 else 900


def drive(seed: int, *, usual_px: float = 10) -> Iterator[tuple[float, bool]]:
    """Each frame's travel, and whether it is delivered: a belt that stops and changes speed."""
    choices, speed_px, missing = np.random.default_rng([seed, 3]), usual_px, 0
    while True:
        is_stop = choices.random() < 0.2
        target_px = 0 if is_stop else usual_px * choices.uniform(0.4, 1.8)
        for _ in range(int(choices.integers(20, 120))):
            speed_px += np.clip(target_px - speed_px, -usual_px / 4, usual_px / 4)
            missing = max(missing - 1, 0)
            if not missing and choices.random() < DROPPING:
                missing = int(choices.integers(2, 5))
            # A run of dropped frames ends with one that comes.
            yield float(speed_px), missing <= 1
