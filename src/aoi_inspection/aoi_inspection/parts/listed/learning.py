"""Learns how each listed part looks on the taught boards, wherever it leans."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from aoi_core.geometry import Array, Box, apply, resizing
from aoi_core.images import encode_image
from aoi_inspection.parts.colours import colours_of, is_like
from aoi_inspection.parts.finding import Finding, Scene, scene_of
from aoi_inspection.parts.listed.bodies import find_body
from aoi_inspection.parts.listed.checks import MISMATCH, examine, value_of
from aoi_inspection.parts.listed.fields import halved_colours
from aoi_inspection.parts.listed.frame import Frame
from aoi_inspection.parts.listed.specimens import body_of, specimen_of
from aoi_inspection.parts.solder_mask import colour_round, has_hue, site_colours
from aoi_recipe.part import Part
from aoi_recipe.parts.known import KnownPart, Limits, Specimen
from aoi_recipe.recipe import Recipe

FIRST_SPECIMENS, MAX_SPECIMENS, NEW_LOOK = 6, 10, 0.06
"""Beyond the first few boards, a part is kept only where it has a new look."""
ABSENT_SHARE = 0.6
_ANYTHING = Limits(difference=9, reversal=9, shape=9)
"""So that every check is measured, and none fails."""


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


def learn_part(part: Part, recipe: Recipe, boards: Array, mask_colour: Array) -> LearnedPart:
    frame, blank = Frame.of(part), KnownPart(part, 0, 0, ())
    surroundings = frame.picture(scene_of(recipe.golden, blank))
    colour = colour_round(blank.box, recipe.golden, mask_colour)
    # Whether it is the right way round is asked later, of all its looks.
    unpolarised = part.model_copy(update={"polarised": False})
    known = replace(
        blank,
        part=unpolarised,
        surroundings=encode_image(surroundings),
        mask_colour=colour,
        limits=_ANYTHING,
    )
    others = [each.box for each in recipe.parts_in(blank.extent) if each.part.name != part.name]
    # Each look is found by the ones before it, so the first must not be an empty site.
    first = next(
        (n for n, b in enumerate(boards) if not _seems_absent(known, Scene(b, recipe.board))), 0
    )
    sources = list[int]()
    for index, board in enumerate(boards[first:], start=first):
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
    is_absent = _seems_absent(known, Scene(recipe.golden, recipe.board))
    return LearnedPart(replace(known, part=part, seems_absent=is_absent), tuple(sources))


def room_for(finding: Finding) -> Box:
    """Round where a part was found. No larger than its first look, or each look would grow."""
    first, body = Box.around(finding.known.specimens[0].body), body_of(finding)
    half = np.divide(first.size, 2) + 0.04 * first.area**0.5
    middle = (body.min(axis=0) + body.max(axis=0)) / 2
    return Box.around([middle - half + 1, middle + half - 1])


def cut_specimen(known: KnownPart, scene: Scene, box: Box, others: Sequence[Box]) -> Specimen:
    """Of the body that lies within `box`."""
    assert known.mask_colour
    frame = Frame.of(known.part)
    colours, half_from_board = (
        halved_colours(frame.picture(scene)),
        resizing(0.5, 0.5) @ frame.frame_from_board,
    )

    def on_colours(box: Box) -> Box:
        edges = apply(half_from_board, np.reshape(box, (2, 2)) - 0.5) + 0.5
        return Box(*edges.round().astype(int).ravel().tolist()).intersection(Box.of(colours))

    neighbours = np.zeros(colours.shape[:2], bool)
    for other in others:
        neighbours[on_colours(other).slices] = True
    mask_colour = colours_of(known.mask_colour)
    body = find_body(colours, on_colours(box), neighbours, mask_colour)
    return specimen_of(scene, frame, apply(np.linalg.inv(half_from_board), body))


def _seems_absent(known: KnownPart, board: Scene) -> bool:
    """Twice as strict on colour as elsewhere, since a part may well be of nearly the board's."""
    assert known.mask_colour
    is_bare = is_like(2 * site_colours(known, board), 2 * colours_of(known.mask_colour))
    return has_hue(colours_of(known.mask_colour)) and bool(is_bare.mean() > ABSENT_SHARE)
