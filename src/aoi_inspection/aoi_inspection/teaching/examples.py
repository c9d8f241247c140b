"""Makes the examples that a recipe's network is fine-tuned on, from its own boards."""

from collections.abc import Sequence

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_core.images import blurred, levels_of, overlaid, strongest
from aoi_inference.siamese.samples import CROP_PX, IGNORED, Source, busy_points, some_points
from aoi_inspection.surface.bare_sites import is_bare
from aoi_inspection.surface.planting import (
    LEAST_AREA_PX,
    VISIBLE_LEVELS,
    Planted,
    plant_some,
)
from aoi_inspection.surface.reference import (
    FLOW_SHRINK,
    LOOSE_PLAY_PX,
    Comparison,
    cells_of,
    compare_with_nearest,
    play_in,
)
from aoi_inspection.surface.soiling import DUST_PX, leaning_further, soiled
from aoi_recipe.recipe import Recipe

TILE_PX = 448
BLOCK_PX = 192
"""In each such square of the board, one of the taught boards is held out of fine-tuning."""
DUST_MM, DUST_SHARE, MOST_DUST_PX = 0.06, 1 / 550, 6
"""The radius of the largest harmless speck; with no scale, as a share of the board's length."""
COARSE_EVERY = 4
_OF_ANY_SIZE = (
    "missing",
    "wrong_part",
    "other_body",
    "turned",
    "reversed",
    "bridge",
    "bridge",
    "blob",
)
_OF_WHOLE_PARTS = ("missing", "missing", "turned", "wrong_part")
Rng = np.random.Generator


def held_out_at(x: Array, y: Array, boards: int) -> Array:
    """The number of the board that is held out at these pixels."""
    return (x // BLOCK_PX + max(boards // 2, 1) * (y // BLOCK_PX)) % boards


def _tile_round(centre: Array, side_px: int, extent: Box) -> Box:
    size = np.minimum(side_px, extent.size)
    corner = np.clip(centre - size // 2, extent[:2], np.subtract(extent[2:], size)).astype(int)
    return Box(*corner.tolist(), *(corner + size).tolist())


class ExampleMaker:
    """`hard` are the boards and places at which the pretrained network is nearest a false call."""

    def __init__(self, recipe: Recipe, hard: Sequence[tuple[int, Array]], seed: int) -> None:
        self._recipe, self._hard, self._seed, mask = recipe, hard, seed, recipe.scope()
        self._extent = Box.around(mask.outline).grown(mask.margin_px).intersection(recipe.board)
        scale, length_px = recipe.um_per_px, max(self._extent.size)
        dust_px = 1000 * DUST_MM / scale if scale else DUST_SHARE * length_px
        self._dust_px = float(np.clip(dust_px, DUST_PX, MOST_DUST_PX))

    def __call__(self, number: int) -> Source | None:
        """One tile of one board against the others. Some are at a quarter of the size."""
        rng, recipe, extent = (
            np.random.default_rng([self._seed, number]),
            self._recipe,
            self._extent,
        )
        is_coarse = number % COARSE_EVERY == 1 and min(extent.size) >= 48 * FLOW_SHRINK
        shrink, boards = FLOW_SHRINK if is_coarse else 1, recipe.boards
        index, centre = int(rng.integers(len(boards))), rng.uniform(extent[:2], extent[2:])
        if self._hard and rng.random() < 0.5:
            index, centre = self._hard[int(rng.integers(len(self._hard)))]
        side_px = TILE_PX * shrink
        tile = _tile_round(centre + rng.uniform(-0.3, 0.3, 2) * side_px, side_px, extent)

        def sized(picture: Array) -> Array:
            return cells_of(picture) if is_coarse else np.array(picture)

        y, x = np.ogrid[tile.slices]
        masks = (
            recipe.scope().judged(tile),
            recipe.scope().on_board(tile),
            held_out_at(x, y, len(boards)) != index,
        )
        judged, on_board, counted = (sized(levels_of(mask)) > 127 for mask in masks)
        if on_board[::2, ::2].mean() < 0.05:
            return None
        others = [n for n in rng.permutation(len(boards)) if n != index][:5]
        # With fewer boards to explain it, a good board looks as strange as a new one may.
        others = others[: len(others) - (len(others) > 2 and rng.random() < 0.35)]
        found, *goods = (sized(boards[n][tile.slices]) for n in (index, *others))
        play_px = cv2.resize(play_in(recipe.play_px, tile, shrink), Box.of(found).size)
        is_loose, bare = play_px >= LOOSE_PLAY_PX / shrink, is_bare(found, recipe.mask_colour)
        if is_loose.any() and bare.any() and rng.random() < 0.5:
            found = leaning_further(found, play_px * (is_loose & on_board), bare, rng)
        good, planted = found, list[Planted]()
        if rng.random() < 0.8:
            sizes = {
                "largest_px": min(max(extent.size) / 4, 400) / shrink,
                "least_px": 3.4 * self._dust_px / shrink,
            }
            planter = plant_some(
                found,
                on_board,
                rng,
                bare=bare,
                **sizes,
                kinds=_OF_WHOLE_PARTS if is_coarse else _OF_ANY_SIZE,
            )
            found, planted = planter.picture, planter.planted
        if rng.random() < 0.6:
            found = soiled(found, rng, self._dust_px / shrink + 0.4)
        play_px = play_px * rng.uniform(0.6, 1)
        comparison = compare_with_nearest(overlaid(goods[0], found, judged), goods, play_px)
        source = _source(comparison, _labels(comparison, good, planted, is_loose), counted & judged)
        return source if len(source.defect_points) + len(source.busy_points) else None


def _labels(
    comparison: Comparison, good: Array, planted: Sequence[Planted], is_loose: Array
) -> Array:
    """A change that good boards show as well counts neither way.

    Beside a loose part anything may come to cover the board, but the part may not be gone.
    """
    labels = np.zeros(comparison.found.shape[:2], np.uint8)
    for each in planted:
        where = each.box.slices
        golden, found, variation = (picture[where] for picture in comparison)
        left = strongest(blurred(cv2.absdiff(golden, found), 1.0))
        usual = blurred(strongest(cv2.absdiff(golden, good[where])), 4.0)
        shows = (
            np.minimum(each.change, left) > VISIBLE_LEVELS + 0.5 * variation[..., 1] + 0.8 * usual
        )
        labels[each.box.grown(6).slices] = IGNORED
        is_plain = each.kind in ("missing", "turned", "reversed") or not is_loose[where].any()
        if is_plain and shows.sum() >= LEAST_AREA_PX:
            solid = cv2.morphologyEx(shows.view(np.uint8), cv2.MORPH_CLOSE, np.ones((9, 9), "u1"))
            labels[where][solid > 0] = 1
    return labels


def _source(comparison: Comparison, labels: Array, counted: Array) -> Source:
    labels = np.where(counted, labels, np.uint8(IGNORED))
    count, pieces = cv2.connectedComponents(
        cv2.dilate(np.uint8(1) * (labels == 1), np.ones((9, 9)))
    )
    y, x = np.nonzero(labels == 1)
    points = np.column_stack([y, x])
    defects = [some_points(points[pieces[y, x] == n], 8) for n in range(count)]
    busy = busy_points(comparison.golden, comparison.found, labels)
    short = [(0, max(CROP_PX - side, 0)) for side in labels.shape]
    golden, found, variation = (np.pad(p, [*short, (0, 0)], "symmetric") for p in comparison)
    return Source(
        golden, found, variation, np.pad(labels, short, "symmetric"), np.vstack(defects), busy
    )
