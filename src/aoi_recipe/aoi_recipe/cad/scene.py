"""The golden image as the fit sees it, and what a set of parts should look like in it.

Both have two channels: how unlike the solder mask a place is, and how bright.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from aoi_core.geometry import Array, Box, Transform, apply, resizing, scale_of, translation
from aoi_core.images import blurred, shrunk
from aoi_recipe.cad.sites import Site

_WORKING_PX = 2400
_LEGEND_STROKE_MM = 0.27
_SAME_TONE = (0.25, 0.25, 0.5)
_EPOXY, _CERAMIC, _METAL = (38, 36, 38), (170, 140, 110), (205, 200, 195)
_OPPONENTS = np.array([(0.707, -0.707, 0), (0.408, 0.408, -0.816), (1 / 3, 1 / 3, 1 / 3)])


def scale_at(transform: Transform, point: Array) -> float:
    """With perspective, it differs from place to place."""
    return scale_of(apply(transform, point + np.eye(2)) - apply(transform, point))


def _tones(image: Array) -> Array:
    """Two of colour, which shade hardly changes, and the logarithm of brightness."""
    tones: Array = cv2.transform(image.astype(np.float32), _OPPONENTS)
    level = tones[..., 2] + 16
    tones[..., :2] /= level[..., None]
    tones[..., 2] = np.log(level)
    return tones


def _features(tones: Array, mask: Array) -> Array:
    saturation = float(np.hypot(*mask[:2]))
    hue = mask[:2] / max(saturation, 1e-6)
    a, b, lighter = cv2.split(
        cv2.transform(tones - mask, np.array([[*hue, 0], [-hue[1], hue[0], 0], [0, 0, 1]]))
    )
    coloured = min(saturation / 0.4, 1)
    # A deeper shade of the mask's own colour is still mask.
    a = np.minimum(a, a * (1 - coloured))
    unlike = (a * a + b * b) / max(0.75 * saturation, 0.2) ** 2
    unlike += (lighter / (0.6 + 1.4 * coloured)) ** 2
    unlike *= unlike
    # The less colour the mask has, the more is left to brightness.
    brightness = (2.5 - 1.8 * coloured) * np.exp(tones[..., 2]) / 255
    return cv2.merge([unlike / (unlike + 0.4), brightness])


def _mask_tones(image: Array) -> Iterator[Array]:
    """The commonest colours near the middle and near detail, the likeliest mask first."""
    tones = _tones(shrunk(image, 200)[0])
    y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in tones.shape[:2]), indexing="ij")
    busy = blurred(np.abs(tones[..., 2] - blurred(tones[..., 2], 2)), 6)
    weights = np.exp(-(x * x + y * y)) * np.minimum(busy, 0.08)
    weights = (weights * (0.15 + np.minimum(np.hypot(tones[..., 0], tones[..., 1]), 0.9))).ravel()
    points, weights = tones.reshape(-1, 3)[::3], weights[::3]
    seeds = points[:: len(points) // 300 + 1]
    near = cdist(seeds / _SAME_TONE, points / _SAME_TONE) < 1
    total = weights.sum()
    for _ in range(3):
        own = weights * near[np.argmax(near @ weights)]
        if own.sum() <= 0.1 * total + 1e-3:
            return
        mask = np.average(points, axis=0, weights=own).astype(np.float32)
        yield mask
        weights = weights * (_features(points[None], mask)[0, :, 0] > 0.5)


class Scene:
    def __init__(self, image: Array, scene_from_board: Transform, mask: Array) -> None:
        self.scene_from_board, self.box = scene_from_board, Box.of(image)
        self._features = _features(_tones(image), mask)
        self._copies: dict[tuple[int, int], tuple[Array, Transform]] = {}
        colours = _features(_tones(np.array([[_EPOXY, _CERAMIC, _METAL]])), mask)[0]
        colours -= _features(mask.reshape(1, 1, 3), mask)[0, 0]
        # Solder mirrors its surroundings, so it stands out even from a mask of its own grey.
        colours[2, 0] = max(colours[2, 0], 0.8)
        self._epoxy, self._ceramic, self._metal = colours.tolist()

    def view(self, scene_from_view: Transform, box: Box, px_per_mm: float) -> Array:
        """Resampled, without the legend's thin strokes. `px_per_mm` is the scene's own."""
        step_px = scale_at(scene_from_view, np.array(box.centre))
        copy, copy_from_scene = self._copy(step_px, _LEGEND_STROKE_MM * px_per_mm)
        return cv2.warpPerspective(
            copy,
            copy_from_scene @ scene_from_view @ translation(box.x0, box.y0),
            box.size,
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )

    def _copy(self, step_px: float, stroke_px: float) -> tuple[Array, Transform]:
        level, radius = max(int(2 * np.log2(step_px) + 0.5), 0), round((stroke_px - 1) / 2)
        radius = (
            max(radius, 0) if radius < 6 else round(1.25 ** round(np.log(radius) / np.log(1.25)))
        )
        if (level, radius) not in self._copies:
            if level == 0:
                kernel = np.ones((2 * radius + 1, 2 * radius + 1), np.uint8)
                copy = cv2.morphologyEx(self._features, cv2.MORPH_OPEN, kernel), np.eye(3)
            else:
                finer, finer_from_scene = self._copy(2 ** (level / 2 - 1), stroke_px)
                small, step = shrunk(finer, round(max(self.box.size) / 2 ** (level / 2)))
                copy = small, step @ finer_from_scene
            self._copies[level, radius] = copy
        return self._copies[level, radius]

    def expected(
        self, sites: Sequence[Site], pads: Sequence[Array], view_from_cad: Transform, box: Box
    ) -> Array:
        """How these parts and bare pads would differ from the mask."""
        fine = 3 if box.area < 400_000 else 1
        canvas = np.zeros((box.height * fine, box.width * fine, 2), np.float32)
        canvas_from_cad = resizing(fine, fine) @ translation(-box.x0, -box.y0) @ view_from_cad

        def paint(polygons: Array, colour: Sequence[float]) -> None:
            for polygon in np.round(apply(canvas_from_cad, polygons) * 16).astype(np.int32):
                cv2.fillConvexPoly(canvas, polygon, colour, shift=4)

        for pad in pads:
            paint(pad[None], self._metal)
        for site in sites:
            if shape := site.footprint:
                half = np.divide(shape.size_mm, 2)
                if len(shape.pads) == 2 and half.max() < 1.7:
                    # A chip's end caps are as bright as its pads.
                    half[half.argmax()] *= 0.65
                x, y = half
                paint(site.corners(shape.pads), self._metal)
                if site.placement.fitted:
                    paint(
                        site.corners([(-x, -y, x, y)]), self._epoxy if shape.dark else self._ceramic
                    )
        return cv2.resize(canvas, box.size, interpolation=cv2.INTER_AREA)


def scenes(golden: Array, outline: Array) -> Iterator[Scene]:
    """One for each colour that the solder mask may have."""
    box = Box.around(outline)
    box = box.grown(max(box.size) // 10).intersection(Box.of(golden))
    image, scene_from_crop = shrunk(golden[box.slices], _WORKING_PX)
    for mask in _mask_tones(image):
        yield Scene(image, scene_from_crop @ translation(-box.x0, -box.y0), mask)
