"""Refines a rough registration of one region to a fraction of a pixel, and follows board warp."""

from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.correlation import BLANK_LEVELS, detail
from aoi_core.geometry import Array, Box, Transform, affine, apply, translation
from aoi_core.images import grey, halved, resampled
from aoi_stitching.edges import CELLS, DEGREE, Edges, Matching, legendre, relief

MAX_WARP_PX = 8
_SMALLEST_WARPED_PX, _NODE_PX, _NEAR_PX = 320, 16, 4
_POINTS = {4: 3000, 2: 3000, 1: 10_000}
"""By shrink. The coarse levels only have to bring the next within reach."""
_LARGE_PX = 1_500_000
_UNBLUR = np.array([-1, 14, -1], np.float32) / 12
"""Undoes the mean blur of linear interpolation. The two take a quarter of the time of cubic."""


@dataclass(frozen=True)
class Alignment:
    image_from_board: Transform
    region: Box
    warp: Array | None = None
    """What no transform describes: Legendre coefficients over the region, by axis, y and x."""

    def places(self, box: Box) -> Array:
        """Where each golden pixel of `box` is in the picture."""
        # The places are smooth, so they are worked out at a few nodes and filled in between.
        x, y = (
            start + _NODE_PX * (np.arange(side // _NODE_PX + 3) - 0.5) - 0.5
            for start, side in zip(box[:2], box.size, strict=True)
        )
        nodes = np.stack(np.meshgrid(x, y))
        if self.warp is not None:
            across, down = (
                legendre(np.clip((axis - middle) / side * 2, -1, 1))
                for axis, middle, side in zip(
                    (x, y), self.region.centre, self.region.size, strict=True
                )
            )
            nodes += np.clip(down.T @ self.warp @ across, -MAX_WARP_PX, MAX_WARP_PX)
        coarse = apply(self.image_from_board, nodes.transpose(1, 2, 0)).astype(np.float32)
        fine = cv2.resize(coarse, None, fx=_NODE_PX, fy=_NODE_PX)
        return fine[box.within(box).moved(_NODE_PX, _NODE_PX).slices]

    def seen(self, image: Array, box: Box) -> Array:
        """Which golden pixels of `box` the picture shows. Interpolation reaches a pixel further."""
        inner = Box.of(image).grown(-1)
        reach = Box.around(apply(self.image_from_board, box.grown(MAX_WARP_PX).corners))
        if reach.intersection(inner) == reach:
            return np.ones(box.size[::-1], bool)
        if self.warp is None:
            outline = apply(np.linalg.inv(self.image_from_board), inner.corners)
            polygon = (outline - box[:2]).round().astype(np.int32)
            return cv2.fillConvexPoly(np.zeros(box.size[::-1], np.uint8), polygon, 1).view(bool)
        return cv2.inRange(self.places(box), (0.5, 0.5), np.subtract(Box.of(image).size, 1.5)) > 0

    def resampled(self, image: Array, box: Box) -> Array:
        is_large = box.area > _LARGE_PX
        how = cv2.INTER_LINEAR if is_large else cv2.INTER_CUBIC
        if self.warp is None:
            pixels = resampled(image, self.image_from_board, box, how)
        else:
            pixels = cv2.remap(image, self.places(box), None, how, borderMode=cv2.BORDER_REPLICATE)
        return cv2.sepFilter2D(pixels, -1, _UNBLUR, _UNBLUR, dst=pixels) if is_large else pixels


class Guide:
    """What one region of the golden image is aligned by. It is small, and serves every board.

    Only its `usable` pixels count. If enough edges are among the `trusted` ones, those have the
    last word.
    """

    def __init__(
        self, golden: Array, region: Box, usable: Array | None = None, trusted: Array | None = None
    ) -> None:
        self.region, self._levels, self._trusted = region, dict[int, Edges](), list[Edges]()
        usable = np.ones(region.size[::-1], bool) if usable is None else usable
        pictures = _pyramid(grey(golden[region.slices]))
        for shrink, wanted in pictures.items():
            if min(region.size) >= 24 * shrink:
                masks = [_sampled(usable, shrink, wanted)]
                masks += [usable & trusted] if trusted is not None and shrink == 1 else []
                self._levels[shrink], *self._trusted = Edges.of(
                    relief(wanted), masks, shrink, region.size, _POINTS[shrink]
                )
        self._shrink = 4 if region.area > _LARGE_PX else 2
        self._small = pictures[self._shrink]
        self._usable = np.packbits(_sampled(usable, self._shrink, self._small), 1)

    def refine(self, image: Array, image_from_board: Transform, *, search_px: int) -> Alignment:
        """A blank region keeps the rough transform, and stripes keep it along their length."""
        region = self.region
        shown = Alignment(image_from_board, region).seen(image, region)
        pictures = _pyramid(_in_grey(image, image_from_board, region))
        reliefs = {shrink: relief(pictures[shrink]) for shrink in self._levels}

        def matching(edges: Edges) -> Matching:
            return Matching(edges if shown.all() else edges.within(shown), reliefs[edges.shrink])

        levels = list(map(matching, self._levels.values()))
        flat = _flat(levels, self._shift(pictures[self._shrink], shown, search_px))
        warped = _warped(levels, flat) if min(region.size) >= _SMALLEST_WARPED_PX else None
        field = flat if warped is None else warped
        for edges in self._trusted:
            field = matching(edges).fit(field, degree=1, least_points=1500)
        slopes = np.column_stack([field[:, 0, 1], field[:, 1, 0]]) * 2 / region.size
        correction = affine(np.eye(2) + slopes, field[:, 0, 0] - slopes @ region.centre)
        rest = None if warped is None else field * (np.indices(flat.shape[1:]).sum(axis=0) > 1)
        return Alignment(image_from_board @ correction, region, rest)

    def _shift(self, small: Array, shown: Array, search_px: int) -> Array:
        reach = min(search_px, min(self.region.size) // 6) // (shrink := self._shrink)
        usable = np.unpackbits(self._usable, 1, small.shape[1]) & _sampled(shown, shrink, small)
        patch = (detail(self._small) * usable)[Box.of(small).grown(-reach).slices]
        scores = cv2.matchTemplate(detail(small), patch, cv2.TM_CCOEFF_NORMED)
        if cv2.meanStdDev(patch)[1].item() < BLANK_LEVELS or scores.max() < 0.3:
            return np.zeros(2)
        # On a grid or on stripes many shifts fit about equally; the shortest of them wins.
        shifts = np.argwhere(np.ones_like(scores))[:, ::-1] - reach
        merits = scores.ravel() - 0.15 * np.hypot(*shifts.T) / max(reach, 1)
        return shrink * shifts[merits.argmax()]


def refine(
    image: Array, image_from_board: Transform, golden: Array, region: Box, *, search_px: int
) -> Alignment:
    """Correct `image_from_board` within `region` of the golden image."""
    return Guide(golden, region).refine(image, image_from_board, search_px=search_px)


def _flat(levels: list[Matching], shift_px: Array) -> Array:
    """Coarse levels cannot resolve a fine grid, and may slip by a pitch. So a fit that has moved
    must be better than one that stays near."""
    still, far = np.zeros((2, 2, DEGREE + 1, DEGREE + 1))
    far[:, 0, 0] = shift_px
    for level in levels:
        far = level.fit(far, degree=1)
    if not levels or np.abs(far).sum(axis=(1, 2)).max() < _NEAR_PX:
        return far
    near = levels[-1].fit(still, degree=1)
    if np.abs(near - far).sum(axis=(1, 2)).max() < _NEAR_PX / 2:
        # It is on its way to the same fit.
        return far
    stays, moves = (levels[-1].miss(field) for field in (near, far))
    return near if stays < 1.05 * moves + 0.02 else far


def _warped(levels: list[Matching], flat: Array) -> Array | None:
    """Warp bends the whole region, and a shifted part only its own place: most cells must gain."""
    before = levels[-1].misses_by_cell(flat)
    if len(before) < CELLS**2 // 4 or np.percentile(before, 75) < 0.12:
        return None
    field = flat
    for level in levels:
        field = level.fit(field, degree=DEGREE)
    return field if np.median(levels[-1].misses_by_cell(field) / (before + 1e-6)) < 0.85 else None


def _in_grey(image: Array, image_from_board: Transform, region: Box) -> Array:
    near = Box.around(apply(image_from_board, region.corners)).grown(2).intersection(Box.of(image))
    if not near.area:
        return np.zeros(region.size[::-1], np.uint8)
    near_from_board = translation(-near.x0, -near.y0) @ image_from_board
    return resampled(grey(image[near.slices]), near_from_board, region, cv2.INTER_LINEAR)


def _pyramid(levels: Array) -> dict[int, Array]:
    """By shrink, the coarsest first."""
    half = halved(levels)
    return {4: halved(half), 2: half, 1: levels}


def _sampled(mask: Array, shrink: int, like: Array) -> Array:
    return mask[::shrink, ::shrink][Box.of(like).slices]
