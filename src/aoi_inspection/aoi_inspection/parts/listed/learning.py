"""Learns how each listed part looks on the taught boards, wherever it leans."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from aoi_core.geometry import Array, Box, apply, resizing
from aoi_core.images import encode_image
from aoi_inspection.parts.finding import Finding, Scene, scene_of
from aoi_inspection.parts.listed.bodies import find_body
from aoi_inspection.parts.listed.checks import MISMATCH, examine, value_of
from aoi_inspection.parts.listed.colours import colour_of, colours_of, is_like, palette_of, rgb_of
from aoi_inspection.parts.listed.frame import Frame
from aoi_inspection.parts.listed.specimens import body_of, specimen_of
from aoi_recipe.part import Part
from aoi_recipe.parts.known import KnownPart, Limits, Site, Specimen
from aoi_recipe.recipe import Recipe

FIRST_SPECIMENS, MAX_SPECIMENS, NEW_LOOK = 6, 10, 0.06
"""Beyond the first few boards, a part is kept only where it has a new look."""
ABSENT_SHARE = 0.6
_SAMPLES = 4000
_ANYTHING = Limits(difference=9, reversal=9)


@dataclass(frozen=True)
class LearnedPart:
    known: KnownPart
    sources: tuple[int, ...]
    """The board of each specimen."""

    def without(self, *indices: int) -> "LearnedPart":
        """As it is, if nothing would be left."""
        kept = [n for n, source in enumerate(self.sources) if source not in indices]
        if len(kept) in (0, len(self.sources)):
            return self
        specimens = tuple(self.known.specimens[n] for n in kept)
        sources = tuple(self.sources[n] for n in kept)
        return LearnedPart(replace(self.known, specimens=specimens), sources)


def mask_colour_of(recipe: Recipe) -> Array:
    """The commonest colour of the board, apart from its listed parts."""
    extent = Box.around(recipe.outline).intersection(recipe.board)
    step = max(1, round((extent.area / _SAMPLES) ** 0.5))
    is_free = recipe.scope().on_board(extent)
    for known in recipe.parts:
        is_free[known.box.slices_in(extent)] = False
    pixels, is_free = recipe.golden[extent.slices][::step, ::step], is_free[::step, ::step]
    colours = colour_of(pixels[is_free] if is_free.any() else pixels)
    candidates = palette_of(colours)
    counts = [is_like(colours, each, in_any_light=True).sum() for each in candidates]
    return np.asarray(candidates[np.argmax(counts)])


def learn_part(part: Part, recipe: Recipe, boards: Array, mask_colour: Array) -> LearnedPart:
    frame, blank = Frame.of(part), KnownPart(part, 0, 0, ())
    surroundings = frame.picture(scene_of(recipe.golden, blank))
    site = Site(encode_image(surroundings), _local_colour(surroundings, frame, mask_colour))
    # Whether it is the right way round is asked later, of all its looks.
    unpolarised = part.model_copy(update={"polarised": False})
    known = replace(blank, part=unpolarised, site=site, limits=_ANYTHING)
    others = [each.box for each in recipe.parts_in(blank.extent) if each.part.name != part.name]
    sources = list[int]()
    for index, board in enumerate(boards):
        scene, box = scene_of(board, known), part.box
        if known.specimens:
            finding = examine(known, scene, 1, None)
            if len(sources) >= FIRST_SPECIMENS and (
                len(sources) == MAX_SPECIMENS or value_of(finding, MISMATCH) < NEW_LOOK
            ):
                continue
            box = room_for(finding)
        specimen = cut_specimen(known, scene, box, others)
        known = replace(known, specimens=(*known.specimens, specimen))
        sources.append(index)
    is_absent = _bare_share(known, scene_of(recipe.golden, blank)) > ABSENT_SHARE
    return LearnedPart(replace(known, part=part, seems_absent=is_absent), tuple(sources))


def room_for(finding: Finding) -> Box:
    """Round where a part was found. No larger than its first look, or each look would grow."""
    first, body = Box.around(finding.known.specimens[0].body), body_of(finding)
    half = np.divide(first.size, 2) + 0.04 * first.area**0.5
    middle = (body.min(axis=0) + body.max(axis=0)) / 2
    return Box.around([middle - half + 1, middle + half - 1])


def cut_specimen(known: KnownPart, scene: Scene, box: Box, others: Sequence[Box]) -> Specimen:
    """Of the body that lies within `box`."""
    assert known.site
    frame = Frame.of(known.part)
    colours, half_from_board = (
        colours_of(frame.picture(scene)),
        resizing(0.5, 0.5) @ frame.frame_from_board,
    )

    def on_colours(box: Box) -> Box:
        edges = apply(half_from_board, np.reshape(box, (2, 2)) - 0.5) + 0.5
        return Box(*edges.round().astype(int).ravel().tolist()).intersection(Box.of(colours))

    neighbours = np.zeros(colours.shape[:2], bool)
    for other in others:
        neighbours[on_colours(other).slices] = True
    mask_colour = colour_of(np.array(known.site.mask_colour))[0]
    body = find_body(colours, on_colours(box), neighbours, mask_colour)
    return specimen_of(scene, frame, apply(np.linalg.inv(half_from_board), body))


def _local_colour(surroundings: Array, frame: Frame, mask_colour: Array) -> tuple[int, int, int]:
    """Of the solder mask round one part, since the light falls off towards a picture's edges."""
    is_outside = np.ones(surroundings.shape[:2], bool)
    is_outside[frame.box.slices] = False
    colours = colour_of(surroundings[is_outside][::7])
    brightness = colours[is_like(colours, mask_colour, in_any_light=True), 0]
    own = np.median(brightness) if len(brightness) > 50 else mask_colour[0]
    red, green, blue = rgb_of(np.array([own, *mask_colour[1:]])).tolist()
    return round(red), round(green), round(blue)


def _bare_share(known: KnownPart, scene: Scene) -> float:
    assert known.site
    inner = known.box.grown(-(min(known.box.size) // 6))
    pixels = scene.picture[inner.slices_in(scene.region)].reshape(-1, 3)
    colours = colour_of(pixels[:: len(pixels) // _SAMPLES + 1])
    # Twice as strict as elsewhere, since a part may well be of nearly the board's colour.
    return float(is_like(2 * colours, 2 * colour_of(np.array(known.site.mask_colour))[0]).mean())
