"""The colour of the bare board, which is what shows where a part is gone."""

import numpy as np

from aoi_core.geometry import Array, Box, apply
from aoi_inspection.parts.colours import SAME_COLOUR, colours_of, is_like, palette_of, rgb_of
from aoi_inspection.parts.finding import Scene
from aoi_recipe.parts.known import KnownPart
from aoi_recipe.recipe import Recipe

_BOARD_SAMPLES, _SITE_SAMPLES = 6000, 600
_SAME_HUE = 0.97
"""The cosine between two hues."""
_GRID = np.stack(np.meshgrid(*[np.linspace(-0.4, 0.4, 15)] * 2), axis=2).reshape(-1, 2)


def mask_colour_of(recipe: Recipe) -> Array:
    """The commonest colour of the board, apart from its parts."""
    extent = Box.around(recipe.outline).intersection(recipe.board)
    step = max(1, round((extent.area / _BOARD_SAMPLES) ** 0.5))
    is_free = recipe.scope().on_board(extent)
    for known in recipe.parts:
        is_free[known.box.slices_in(extent)] = False
    pixels, is_free = recipe.golden[extent.slices][::step, ::step], is_free[::step, ::step]
    colours = colours_of(pixels[is_free] if is_free.any() else pixels.reshape(-1, 3))
    candidates = palette_of(colours)
    counts = [
        is_like(colours, each, in_any_light=True).sum() + is_bare(colours, each).sum()
        for each in candidates
    ]
    return np.asarray(np.median(colours[is_bare(colours, candidates[np.argmax(counts)])], axis=0))


def colour_round(box: Box, golden: Array, mask_colour: Array) -> tuple[int, int, int]:
    """In the light that is there, which falls off towards a picture's edges."""
    around = box.grown(8 + round(0.6 * box.area**0.5)).intersection(Box.of(golden))
    step = max(1, round((around.area / _SITE_SAMPLES) ** 0.5))
    y, x = np.ogrid[around.y0 : around.y1 : step, around.x0 : around.x1 : step]
    is_outside = (x < box.x0) | (x >= box.x1) | (y < box.y0) | (y >= box.y1)
    colours = colours_of(golden[around.slices][::step, ::step][is_outside])
    brightness = colours[is_bare(colours, mask_colour), 0]
    own = np.median(brightness) if len(brightness) > 10 else mask_colour[0]
    return rgb_of(np.array([own, *mask_colour[1:]]))


def has_hue(mask_colour: Array) -> bool:
    """A black mask is not told from a black part by its colour, nor a white from a white."""
    return bool(np.hypot(*mask_colour[1:]) > 1.5 * SAME_COLOUR)


def is_bare(colours: Array, mask_colour: Array) -> Array:
    """Its own colour; or its hue, since glare makes a deep colour pale."""
    same = is_like(colours, mask_colour, in_any_light=True)
    if not has_hue(mask_colour):
        return same
    depth = np.hypot(*mask_colour[1:])
    along = colours[..., 1:] @ mask_colour[1:] / depth
    has_its_hue = along > _SAME_HUE * np.hypot(colours[..., 1], colours[..., 2])
    is_deep = along > max(depth / 3, 1.5 * SAME_COLOUR)
    # A black part mirrors the mask, dimly.
    is_bright = colours[..., 0] > mask_colour[0] - SAME_COLOUR
    return np.asarray(same | (has_its_hue & is_deep & is_bright))


def site_colours(known: KnownPart, scene: Scene) -> Array:
    """At points of the middle of its site, apart from the pads."""
    part, on_part = known.part, _GRID * known.part.size_px
    pads = np.reshape(part.pads, (-1, 4))
    within = (on_part[:, None] >= pads[:, :2] - 1) & (on_part[:, None] <= pads[:, 2:] + 1)
    on_pad = within.all(axis=2).any(axis=1)
    # Where many pads fill the site, the body may lie beside it, as a bent regulator's does.
    is_between_pads = on_pad.mean() < (0.9 if len(pads) <= 2 else 0.35)
    points = apply(part.board_from_part, on_part[~on_pad] if is_between_pads else on_part)
    points = np.clip(points - scene.region[:2], 0, np.subtract(scene.region.size, 1))
    x, y = points.round().astype(int).T
    return colours_of(scene.picture[y, x])


def bare_share(known: KnownPart, scene: Scene) -> float:
    assert known.mask_colour
    return float(is_bare(site_colours(known, scene), colours_of(known.mask_colour)).mean())
