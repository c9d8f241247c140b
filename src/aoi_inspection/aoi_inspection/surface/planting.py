"""Plants defects in a picture of a good board, to train the network and to prove the recipe."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, rotation, translation
from aoi_core.images import blurred, grey, places_of, strongest
from aoi_inference.siamese.nuisance import noise

VISIBLE_LEVELS = 16
LEAST_AREA_PX = 45
"""A defect changes so many pixels visibly. Less is dust."""
SIZES_PX = (11, 260)
_PRINT_LEVELS = 35
Rng = np.random.Generator


@dataclass(frozen=True)
class Planted:
    kind: str
    box: Box
    change: Array
    """Within `box`, by how many levels each pixel was changed."""


class Planter:
    """Draws defects with the board's own colours and pieces, where such things would be."""

    def __init__(self, good: Array, on_board: Array, rng: Rng, bare: Array | None = None) -> None:
        """`bare` tells where the solder mask shows, if that is known."""
        self.picture, self.planted = good.copy(), list[Planted]()
        self._good, self._on_board, self._rng = good, on_board, rng
        self._levels = blurred(grey(good[::2, ::2]).astype(np.float32), 0.7)
        roots = np.sqrt(self._levels)
        detail = blurred(np.abs(roots - blurred(roots, 3)), 3)
        y, x = places_of(on_board[::2, ::2])
        some = rng.integers(len(y), size=2000)
        self._places = 2 * np.column_stack([x[some], y[some]])
        self._detail, self._colours = detail[y[some], x[some]], good[2 * y[some], 2 * x[some]]
        self._is_plain = self._detail <= np.median(self._detail)
        self._bare = np.zeros_like(on_board) if bare is None else bare
        if (own := self._is_plain & self._bare[2 * y[some], 2 * x[some]]).any():
            self._is_plain = own

    def plant(self, kind: str, size_px: float) -> Planted | None:
        """Somewhere that it shows, and clear of the others."""
        for _ in range(6):
            stretch = np.exp(self._rng.uniform(-0.4, 0.4))
            half = np.maximum(np.array([stretch, 1 / stretch]) * size_px / 2, 4).round().astype(int)
            centre = self._place(self._rng.choice([0, 1, 2]))
            box = Box(*(centre - half).tolist(), *(centre + half).tolist())
            if kind == "reversed":
                box = self._top_of_a_part(box)
            if kind == "other_body" and self._bare[box.slices_in(Box.of(self._bare))].mean() > 0.2:
                continue
            if self._is_free(box) and (planted := self._draw(kind, box)):
                self.planted.append(planted)
                return planted
        return None

    def _top_of_a_part(self, like: Box) -> Box:
        """Of some boxes of this size, the one with least in it but faint print."""
        boxes = [
            like.moved(*np.subtract(self._place(0), like.centre).astype(int).tolist())
            for _ in range(60)
        ]

        def merit(box: Box) -> float:
            levels = self._levels[Box(*(edge // 2 for edge in box)).slices]
            if not self._is_free(box) or self._bare[box.slices].mean() > 0.1:
                return -np.inf
            darkest, usual, printed, brightest = np.quantile(levels, [0, 0.5, 0.95, 1])
            return -abs(printed - usual - _PRINT_LEVELS) - max(
                brightest - darkest - 3 * _PRINT_LEVELS, 0
            )

        return max(boxes, key=merit)

    def _is_free(self, box: Box) -> bool:
        return (
            box.intersection(Box.of(self._good).grown(-6)) == box.intersection(box)
            and self._on_board[box.slices].mean() > 0.6
            and not any(box.grown(24).overlaps(other.box) for other in self.planted)
        )

    def _draw(self, kind: str, box: Box) -> Planted | None:
        old = self._good[box.slices].astype(np.float32)
        paint, shape = KINDS[kind](self, box)
        share = blurred(np.pad(shape[1:-1, 1:-1], 1).astype(np.float32), 0.7)[..., None]
        new = old + share * (np.clip(paint, 0, 255) - old)
        change = strongest(np.abs(blurred((new - old).astype(np.float32), 1.0)))
        least_px = max(
            LEAST_AREA_PX / (3 if kind == "crack" else 1),
            (0.4 if kind == "missing" else 0.05) * shape.sum(),
        )
        if (change > VISIBLE_LEVELS).sum() < least_px:
            return None
        self.picture[box.slices] = new.round()
        return Planted(kind, box, change)

    def _place(self, power: float) -> Array:
        """A high power prefers busy places, and a negative one plain ones."""
        weights = (self._detail.astype(float) + 0.02) ** power
        return self._places[self._rng.choice(len(weights), p=weights / weights.sum())]

    def _bare_colour(self) -> Array:
        """The solder mask's, which is what most plain places show."""
        plain = self._colours[self._is_plain].astype(np.float32)
        tried = plain[self._rng.integers(len(plain), size=4)]
        return tried[(np.abs(tried[:, None] - plain).max(axis=2) < 14).sum(axis=1).argmax()]

    def _metal(self, box: Box) -> Array:
        bright = self._colours[np.argsort(self._colours.sum(axis=1))[-200:]]
        colour = bright[self._rng.integers(len(bright))] * self._rng.uniform(0.6, 1.1)
        return self._grainy(colour, box, 0.25)

    def _grainy(self, colour: Array, box: Box, most: float) -> Array:
        shape, rng = box.size[::-1], self._rng
        grain = noise(shape, rng.uniform(2, 4 + min(shape) / 4), rng) * rng.uniform(0, most)
        return np.asarray(colour * (1 + grain[..., None]) + rng.normal(0, 1.5, (*shape, 1)), "f4")

    def _body(self, box: Box) -> Array:
        """A rectangle or an oval, as parts are."""
        u, v = _axes(box)
        return np.hypot(u, v) < 1 if self._rng.random() < 0.3 else np.ones(u.shape, bool)

    def _lump(self, box: Box) -> Array:
        u, v = _axes(box)
        return np.hypot(u, v) < 0.85 + 0.12 * noise(u.shape, min(box.size) / 3, self._rng)

    def _cut(self, centre: Array, box: Box, degrees: float = 0) -> Array:
        place = (
            translation(*centre) @ rotation(degrees) @ translation(*-np.array(box.size) / 2 + 0.5)
        )
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(self._good, place[:2], box.size, None, flags, cv2.BORDER_REFLECT)

    def missing(self, box: Box) -> tuple[Array, Array]:
        """A part that is gone leaves mask, and pads, holes or its printed outline."""
        site, (u, v), rng = self._grainy(self._bare_colour(), box, 0.04), _axes(box), self._rng
        u, v = (u, v) if box.width > box.height else (v, u)
        reach, left = rng.uniform(0.3, 0.8), rng.random()
        if left < 0.35:
            pads = (np.abs(np.abs(u) - reach) < rng.uniform(0.12, 0.28)) & (np.abs(v) < 0.6)
            site[pads] = self._metal(box)[pads]
        elif left < 0.6:
            site[np.hypot(np.abs(u) - reach, v) < rng.uniform(0.06, 0.16)] *= 0.15
        if min(box.size) > 40 and rng.random() < 0.4:
            rim = np.hypot(u, v) if rng.random() < 0.5 else np.maximum(np.abs(u), np.abs(v))
            line = np.abs(rim - rng.uniform(0.6, 0.9)) < 3 / min(box.size)
            site[line] = self._metal(box)[line]
        return blurred(site, 0.8), self._body(box)

    def wrong_part(self, box: Box) -> tuple[Array, Array]:
        return self._cut(self._place(self._rng.choice([0, 2])), box), self._body(box)

    def other_body(self, box: Box) -> tuple[Array, Array]:
        """A chip of another kind has the same ends, and another colour between them."""
        bodies = self._colours[~self._bare[*self._places.T[::-1]]]
        colour = self._rng.choice(bodies if len(bodies) else self._colours)
        if self._rng.random() < 0.6:
            colour = self._rng.uniform(90, 235) * np.cumprod([1, *self._rng.uniform(0.7, 0.95, 2)])
        return self._grainy(colour, box, 0.06), np.ones(box.size[::-1], bool)

    def turned(self, box: Box) -> tuple[Array, Array]:
        degrees = self._rng.choice([180, 180, 180, 90, self._rng.uniform(30, 330)])
        return self._cut(np.array(box.centre), box, degrees), self._body(box)

    def reversed(self, box: Box) -> tuple[Array, Array]:
        """A part that is turned round keeps its shape, so only its top differs."""
        return self._good[box.slices][::-1, ::-1], np.ones(box.size[::-1], bool)

    def bridge(self, box: Box) -> tuple[Array, Array]:
        """Solder, or the neighbouring piece of the board, across a gap."""
        u, v = _axes(box)
        if self._rng.random() < 0.5:
            step = np.roll([self._rng.choice([-1, 1]), 0], self._rng.integers(2))
            centre = box.centre + step * np.maximum(box.size, 12) * self._rng.uniform(0.7, 1.2)
            return self._cut(centre, box), self._body(box)
        band = np.abs(v if box.width > box.height else u) < self._rng.uniform(0.35, 0.9)
        return self._metal(box), band & self._lump(box)

    def crack(self, box: Box) -> tuple[Array, Array]:
        """A dark hairline across a trace or a pad."""
        piece, (u, v), rng = self._good[box.slices], _axes(box), self._rng
        down, across = np.gradient(blurred(grey(piece).astype(np.float32), 1.0))
        normal = np.angle(((across + 1j * down) ** 2).sum()) / 2 + rng.normal(0, 0.3)
        aside_px = np.abs(v * box.height * np.cos(normal) - u * box.width * np.sin(normal)) / 2
        dark = np.quantile(piece, 0.1, axis=(0, 1)) * rng.uniform(0.7, 1.1)
        return np.minimum(piece, dark).astype(np.float32), aside_px < rng.uniform(0.8, 1.8)

    def blob(self, box: Box) -> tuple[Array, Array]:
        """Solder, a gap in a trace, or a foreign object."""
        rng = self._rng
        other = self._colours[rng.integers(len(self._colours))]
        colour = other if rng.random() < 0.6 else rng.uniform(0, 255, 3)
        paint = self._metal(box) if rng.random() < 0.5 else self._grainy(colour, box, 0.15)
        return paint, self._lump(box)


KINDS: dict[str, Callable[[Planter, Box], tuple[Array, Array]]] = {
    "missing": Planter.missing,
    "wrong_part": Planter.wrong_part,
    "other_body": Planter.other_body,
    "turned": Planter.turned,
    "reversed": Planter.reversed,
    "bridge": Planter.bridge,
    "blob": Planter.blob,
    "crack": Planter.crack,
}
_SIZES_PX = {
    "other_body": (15, 45),
    "crack": (14, 30),
    "bridge": (11, 50),
    "blob": (11, 80),
    "reversed": (48, 110),
}
"""The marking of a small chip may read either way up, so none is planted reversed."""


def plant_some(
    good: Array,
    on_board: Array,
    rng: Rng,
    *,
    largest_px: float,
    bare: Array | None = None,
    least_px: float = 0,
    kinds: Sequence[str],
) -> Planter:
    """As many as leave most of the picture good. The largest come first, while there is room."""
    planter = Planter(good, on_board, rng, bare)
    kinds = rng.choice(kinds, max(int(on_board.sum()) // 16_000, 2)).tolist()
    least, most = np.array([_SIZES_PX.get(kind, SIZES_PX) for kind in kinds]).T
    least = np.maximum(least, least_px)
    sizes = least * np.maximum(np.minimum(most, largest_px) / least, 1) ** (
        rng.random(len(kinds)) ** 1.4
    )
    for size_px, kind in sorted(zip(sizes.tolist(), kinds, strict=True), reverse=True):
        planter.plant(kind, size_px)
    return planter


def _axes(box: Box) -> tuple[Array, Array]:
    u, v = np.meshgrid(*(np.linspace(-1, 1, side, dtype=np.float32) for side in box.size))
    return u, v
