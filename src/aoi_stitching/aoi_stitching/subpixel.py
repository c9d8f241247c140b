"""Makes the offset between two tiles exact. An offset is the second's corner in the first."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.correlation import likeness
from aoi_core.geometry import Array, Box
from aoi_core.images import grey

MIN_OVERLAP_PX = 12
MIN_AGREEMENT = 0.5
GOOD_ENOUGH_PX = 0.02
_PATCH_PX, _RIM_PX = 56, 4
_FEW_PATCHES, _MANY_PATCHES = 8, 80


@dataclass(frozen=True)
class Offset:
    px: Array
    precision: Array
    """The inverse of its 2x2 covariance. Along parallel traces it is small."""

    @property
    def error_px(self) -> float:
        return float(np.linalg.eigvalsh(self.precision)[0] ** -0.5)


def refine_offset(first: Array, second: Array, rough_px: Array) -> Offset | None:
    """From within about 3 px; None unless the pictures then agree."""
    at, count = np.asarray(rough_px, float), _FEW_PATCHES
    for sigma in (1.6, 1.0, 1.0, 1.0):
        whole_px = np.round(at).astype(int)
        patches = list(_patches(first, second, whole_px, count))
        if not patches:
            return None
        a, b = (np.vstack(side).astype(np.float32) for side in zip(*patches, strict=True))
        shift, agreement = _shift_between(a, b, len(patches), at - whole_px, sigma)
        at = whole_px + shift.px
        if agreement < MIN_AGREEMENT or np.abs(at - rough_px).max() > 5:
            return None
        if sigma == 1 and np.abs(shift.px).max() < 0.75:
            if shift.error_px < GOOD_ENOUGH_PX or len(patches) != _FEW_PATCHES:
                break
            count = _MANY_PATCHES
    return Offset(at, shift.precision)


def fixed_on_the_sensor(one: Array, other: Array, window_px: int) -> Array:
    """Where two tiles' detail is alike at the same place in the frame, as that of dust is."""
    window = (window_px, window_px)
    apart, together = (cv2.blur(x, window) for x in (np.square(one - other), one**2 + other**2))
    return cv2.dilate(np.uint8(1) * (apart < 0.3 * together), np.ones((3, 3), np.uint8)) > 0


def misfits(first: Array, second: Array, offset_px: Array) -> Array:
    """One less the correlation of the whole overlap's detail: dust aside, and with it."""
    whole, corner = Box.of(first), np.round(offset_px).astype(int)
    shared, fraction = whole.moved(*corner.tolist()).intersection(whole), offset_px - corner

    def detail(tile: Array, box: Box, share: float) -> Array:
        levels = _moved(grey(tile[box.slices]).astype(np.float32), share * fraction, 1.3)[
            3:-3, 3:-3
        ]
        return levels - cv2.blur(levels, (13, 13))

    (a, a_twin), (b_twin, b) = (
        [detail(tile, box, share) for tile in (first, second)]
        for box, share in ((shared, 0.5), (shared.moved(*(-corner).tolist()), -0.5))
    )
    scene = ~(fixed_on_the_sensor(a, a_twin, 9) | fixed_on_the_sensor(b, b_twin, 9))
    return 1 - np.array([likeness(a * scene, b * scene), likeness(a, b)])


def _patches(
    first: Array, second: Array, offset_px: Array, count: int
) -> Iterator[tuple[Array, Array]]:
    """From each stretch of the overlap, the grey piece with most texture in both tiles."""
    whole, (x, y) = Box.of(first), offset_px.tolist()
    shared = whole.moved(x, y).intersection(whole)
    if min(shared.size) < MIN_OVERLAP_PX:
        return
    columns, rows = (max(1, round(side / _PATCH_PX)) for side in shared.size)
    cell = Box(0, 0, shared.width // columns, shared.height // rows).moved(*shared[:2])
    cells = np.arange(rows * columns).reshape(rows, columns)
    texture = np.zeros(cells.size)
    if cells.size > count:
        a, b = (
            grey(cv2.resize(image[box.slices], (columns * 14, rows * 14))).astype(np.float32)
            for image, box in ((first, shared), (second, shared.moved(-x, -y)))
        )
        # Dust is in one tile only, so the product of the two tiles' slopes ignores it.
        products = (np.diff(a, axis=n) * np.diff(b, axis=n) for n in (0, 1))
        slopes = [cv2.resize(p, (columns, rows), interpolation=cv2.INTER_AREA) for p in products]
        texture = (np.minimum(*slopes) + 0.1 * np.maximum(*slopes)).ravel()
    lengthwise = (cells if rows >= columns else cells.T).ravel()
    for stretch in np.array_split(lengthwise, min(count, cells.size)):
        row, column = divmod(int(stretch[texture[stretch].argmax()]), columns)
        box = cell.moved(column * cell.width, row * cell.height)
        yield grey(first[box.slices]), grey(second[box.moved(-x, -y).slices])


def _moved(image: Array, by_px: Array, sigma: float) -> Array:
    """A Gaussian that is off centre smooths and interpolates at once, and without bias."""
    taps = np.arange(-_RIM_PX, _RIM_PX + 1)
    x, y = (np.exp(-0.5 * ((taps - amount) / sigma) ** 2) for amount in by_px)
    return cv2.sepFilter2D(image, -1, x / x.sum(), y / y.sum())


def _shift_between(
    a: Array, b: Array, count: int, shift: Array, sigma: float
) -> tuple[Offset, float]:
    """Gauss-Newton on stacked patches, each with its own light; and how well their slopes agree."""
    rim, shape = _RIM_PX, (count, len(a) // count, a.shape[1])
    y, x = (
        axis.ravel() - axis.mean() for axis in np.indices([side - 2 * rim for side in shape[1:]])
    )
    plane = np.stack([v / np.linalg.norm(v) for v in (np.ones_like(x), x, y)]).astype(np.float32)

    def values_and_slopes(image: Array) -> Array:
        """Per patch, less the plane that vignetting lays over it."""
        slopes = (cv2.Sobel(image, -1, *axis, ksize=1, scale=0.5) for axis in ((1, 0), (0, 1)))
        layers = [layer.reshape(shape)[:, rim:-rim, rim:-rim] for layer in (image, *slopes)]
        flat = np.stack(layers, axis=1).reshape(count, 3, -1)
        return flat - flat @ plane.T @ plane

    for _ in range(6):
        # Both sides move half way, so that they are treated alike.
        one, other = (
            values_and_slopes(_moved(a, shift / 2, sigma)),
            values_and_slopes(_moved(b, -shift / 2, sigma)),
        )
        own = [p @ p.transpose(0, 2, 1) + 1e-3 * np.eye(3) for p in (one, other)]
        mixed = (one @ other.transpose(0, 2, 1)).astype(float)
        gain = np.sqrt(own[0][:, 0, 0] / own[1][:, 0, 0])
        energy = own[0][:, 0, 0] / gain
        # A patch with dust, glare or a tall part fits worse, and counts for less.
        weights = 1 / (2 * (energy - mixed[:, 0, 0]) + 2e-5 * energy + 0.01 * len(x))
        pulls = (
            mixed[:, 1:, 0]
            - own[0][:, 1:, 0] / gain[:, None]
            + own[1][:, 1:, 0] * gain[:, None]
            - mixed[:, 0, 1:]
        )
        # Noise has slopes too, but not the same ones in both tiles.
        shared = (
            np.tensordot(weights, mixed[:, 1:, 1:] + mixed[:, 1:, 1:].transpose(0, 2, 1), 1) / 2
        )
        strengths, axes = np.linalg.eigh(shared)
        normal = axes * np.maximum(strengths, 1e-3 * abs(strengths).max() + 1e-9) @ axes.T
        step = np.clip(np.linalg.solve(normal, weights @ pulls / 2), -1.5, 1.5)
        shift = np.clip(shift + step, -3.5, 3.5)
        if np.abs(step).max() < (0.02 if sigma == 1 else 0.4):
            break
    both, left, right = (m[:, 1, 1] + m[:, 2, 2] for m in (mixed, *own))
    # Smoothing leaves about one independent value in each 12 pixels.
    exact = Offset(shift, normal * len(x) / 12)
    return exact, float(np.max(both / np.sqrt(left * right)))
