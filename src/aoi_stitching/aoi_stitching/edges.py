"""Edge pixels of a golden region at one scale, and the field that moves them onto a picture's."""

from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.correlation import BLANK_LEVELS, quantile
from aoi_core.geometry import Array, Box

DEGREE, CELLS = 3, 12
"""A field is Legendre coefficients over the region, by axis, y and x."""
_ITERATIONS, _FOR_A_MEDIAN = 10, 1500
_SMOOTHING = cv2.getGaussianKernel(7, 1.0, cv2.CV_32F)
_ORDERS = np.indices((DEGREE + 1, DEGREE + 1)).sum(axis=0).ravel()


def legendre(x: Array) -> Array:
    """By degree. NumPy's own is in double precision, and slow."""
    return np.stack([np.ones_like(x), x, 1.5 * x * x - 0.5, (2.5 * x * x - 1.5) * x])


def relief(levels: Array) -> Array:
    """Of a grey picture: without noise, and without slow changes of light."""
    smooth = cv2.sepFilter2D(levels, cv2.CV_32F, _SMOOTHING, _SMOOTHING)
    return cv2.subtract(smooth, cv2.boxFilter(levels, cv2.CV_32F, (21, 21)), dst=smooth)


@dataclass(frozen=True)
class Edges:
    shrink: int
    size: tuple[int, int]
    """Of the region, at full scale."""
    rows: Array
    """Each pixel's x, y, relief, and slopes along x and y."""

    @classmethod
    def of(
        cls, wanted: Array, masks: list[Array], shrink: int, size: tuple[int, int], most: int
    ) -> list["Edges"]:
        """Within each mask. `wanted` is a relief."""
        dx, dy = (cv2.Sobel(wanted, cv2.CV_32F, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1)))
        inner, found = Box.of(wanted).grown(-5), []
        is_steep = cv2.magnitude(dx, dy)[inner.slices] > BLANK_LEVELS
        for mask in masks:
            at = np.flatnonzero(is_steep & mask[inner.slices])
            y, x = np.divmod(at[:: len(at) // most + 1], inner.width)
            y, x = y + inner.y0, x + inner.x0
            rows = np.array([x, y, wanted[y, x], dx[y, x], dy[y, x]], np.float32)
            found.append(cls(shrink, size, rows))
        return found

    def within(self, shown: Array) -> "Edges":
        """The mask is at full scale."""
        x, y = self.rows[:2].astype(int) * self.shrink
        return Edges(self.shrink, self.size, self.rows[:, shown[y, x]])


class Matching:
    """Edges against the relief of a picture. Each cell of the region has about an equal say."""

    def __init__(self, edges: Edges, found: Array) -> None:
        self._shrink, self._found = edges.shrink, found
        self._points, self._values, self._slopes = edges.rows[:2], edges.rows[2], edges.rows[3:]
        self._count = count = len(self._values)
        if not count:
            return
        inner = np.array(Box.of(found).grown(-5).size)[:, None]
        column, row = (self._points.astype(int) - 5) * CELLS // inner
        self._cells = row * CELLS + column
        crowds = np.bincount(self._cells)[self._cells]
        self._steepness = np.hypot(*self._slopes) + 2
        self._votes = np.minimum(1, count / CELLS**2 / crowds).astype("f4") / self._steepness
        sides = np.array(edges.size, np.float32)[:, None]
        across, down = map(legendre, (self._points + 0.5) * self._shrink * 2 / sides - 1)
        self._terms = (down[:, None] * across).reshape(-1, count)
        self._some = slice(None, None, count // _FOR_A_MEDIAN + 1)
        self._typical = max(quantile(np.abs(self._values[self._some])), 1e-3)

    def fit(self, field: Array, *, degree: int, least_points: int = 100) -> Array:
        """Gauss-Newton, weighted so that defects and moved parts drop out."""
        if self._count < least_points:
            return field
        free, coefficients = degree >= _ORDERS, field.reshape(2, -1).copy()
        jacobian = (self._slopes[:, None] * self._terms[free]).reshape(-1, self._count)
        is_bend = np.tile(_ORDERS[free] > 1, 2)
        for _ in range(_ITERATIONS):
            error = self._errors(coefficients)
            # An error over a slope is a distance, which makes faint and strong edges comparable.
            distance = error / self._steepness
            limit = max(2.5 * quantile(np.abs(distance[self._some])), 0.1)
            weighted = jacobian * (self._votes / (1 + np.square(distance / limit)))
            normal = (weighted @ jacobian.T).astype(float)
            # Where the picture cannot tell, the board stays put and flat.
            trace = normal.trace()
            damping, stiffness = 1e-3 * trace, 2e-4 * trace * is_bend
            pull = weighted @ error - stiffness * coefficients[:, free].ravel() / self._shrink
            step = np.linalg.solve(normal + np.diag(damping + stiffness), pull)
            coefficients[:, free] += step.reshape(2, -1) * self._shrink
            if np.abs(step).max() < 0.01 * self._shrink:
                break
        return coefficients.reshape(field.shape)

    def miss(self, field: Array) -> float:
        """The mean distance between the edges."""
        return float(self._distances(field).mean()) if self._count else 0

    def misses_by_cell(self, field: Array) -> Array:
        """The mean distance between the edges, in each cell that has enough of them."""
        if self._count < 100:
            return np.empty(0)
        distance, counts = self._distances(field), np.bincount(self._cells)
        return np.bincount(self._cells, distance)[counts >= 15] / counts[counts >= 15]

    def _distances(self, field: Array) -> Array:
        return np.minimum(np.abs(self._errors(field.reshape(2, -1))) / self._steepness, 2)

    def _errors(self, coefficients: Array) -> Array:
        x, y = self._points + (coefficients / self._shrink).astype(np.float32) @ self._terms
        [seen] = cv2.remap(
            self._found, x[None], y[None], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        gain = quantile(np.abs(seen[self._some])) / self._typical
        return self._values - seen / max(gain, 0.2)
