"""A listed part's looks: how they are cut from a board, made ready, and laid on another."""

from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, apply, translation
from aoi_core.images import decode_image, encode_image, overlaid
from aoi_inspection.parts import polarity
from aoi_inspection.parts.colours import colours_of, palette_of
from aoi_inspection.parts.finding import Finding, PerPart, Scene
from aoi_inspection.parts.listed.fields import field_of, halved_colours
from aoi_inspection.parts.listed.frame import CELL_PX, Frame
from aoi_inspection.parts.rasters import bounds, filled, pooled
from aoi_recipe.parts.known import KnownPart, Specimen

NEIGHBOUR_DISCOUNT = 0.75
"""Beside its site, a colour that the golden image has there anyway is no sign of the part."""
_QUALITY, _SQUARE = 96, 1.2


def specimen_of(scene: Scene, frame: Frame, body: Array, *, accepted: bool = False) -> Specimen:
    """`body` is a polygon in golden pixels."""
    context_px = 2 + round(polarity.CONTEXT_PX / frame.frame_from_board[0, 0])
    box = Box.around(body).grown(context_px).intersection(scene.region)
    jpeg = encode_image(scene.picture[box.within(scene.region).slices], ".jpg", quality=_QUALITY)
    return Specimen(box, jpeg, tuple((x, y) for x, y in body.round(1).tolist()), accepted)


def middle_of(specimen: Specimen) -> Array:
    return np.asarray((np.min(specimen.body, axis=0) + np.max(specimen.body, axis=0)) / 2)


@dataclass(frozen=True)
class Look:
    levels: Array
    """The grey of its body's box in the frame."""
    body: Array
    """Over the frame."""
    cells: Box
    field: Array
    """Of `cells`, weighted to add up to 1 over the body."""
    weights: Array
    marks: polarity.Look | None
    """Of a polarised part."""


class Looks:
    def __init__(self, known: KnownPart) -> None:
        assert known.mask_colour
        self.frame = frame = Frame.of(known.part)
        self.mask_colour = colours_of(known.mask_colour)
        scenes = (Scene(decode_image(each.jpeg), each.box) for each in known.specimens)
        pictures = [frame.picture(scene) for scene in scenes]
        bodies = [frame.mask(np.array(each.body)) for each in known.specimens]
        colours = [halved_colours(picture) for picture in pictures]
        own = [each[body[::2, ::2]] for each, body in zip(colours, bodies, strict=True)]
        self.palette = np.vstack([palette_of(np.vstack(own)), self.mask_colour])
        width, height = bounds(bodies[0]).size
        is_square = max(width / height, height / width) < _SQUARE and not is_round(known)
        turns = ((90, 180, 270) if is_square else (180,)) * known.part.polarised
        self.looks = [
            self._look(*each, turns) for each in zip(pictures, colours, bodies, strict=True)
        ]
        site = np.max(bodies, axis=0)
        site[frame.box.slices] = True
        surroundings = field_of(halved_colours(decode_image(known.surroundings)), self.palette)
        beside = 1 - pooled(site.astype(np.float32), CELL_PX)[..., None]
        self.credit = 1 - NEIGHBOUR_DISCOUNT * beside * np.square(surroundings)

    def _look(self, picture: Array, colours: Array, body: Array, turns: tuple[int, ...]) -> Look:
        inside = body.astype(np.float32)
        weights = pooled(cv2.blur(inside, (5, 5)) * inside, CELL_PX)
        cells = bounds(weights > 0)
        weights = weights[cells.slices] / weights.sum()
        field = field_of(colours, self.palette)[cells.slices] * weights[..., None]
        levels = cv2.cvtColor(picture[bounds(body).slices], cv2.COLOR_RGB2GRAY)
        marks = polarity.Look(picture, body, turns) if turns else None
        return Look(levels, body, cells, field, weights, marks)


looks_of = PerPart(Looks)


def is_round(known: KnownPart) -> bool:
    return len(known.specimens[0].body) > 4


def body_of(finding: Finding) -> Array:
    """Where it was found, as a polygon in golden pixels."""
    specimen = finding.known.specimens[finding.look // 2]
    return apply(_board_from_specimen(finding), specimen.body)


def lay_specimen(finding: Finding, golden: Array, region: Box) -> None:
    specimen, body = finding.known.specimens[finding.look // 2], body_of(finding)
    if not (box := Box.around(body).intersection(region)).area:
        return
    place = translation(-box.x0, -box.y0) @ _board_from_specimen(finding)
    place = place @ translation(*specimen.box[:2])
    look = cv2.warpAffine(
        decode_image(specimen.jpeg), place[:2], box.size, borderMode=cv2.BORDER_REPLICATE
    )
    where = box.within(region).slices
    golden[where] = overlaid(golden[where], look, filled(box, body))


def usual_place(known: KnownPart) -> Array:
    """A drawn box need not be centred on the body, so offsets are measured from here."""
    taught = [middle_of(each) for each in known.specimens if not each.accepted]
    return np.asarray(np.median(taught, axis=0))


def _board_from_specimen(finding: Finding) -> Array:
    known, side = finding.known, -1 if finding.look % 2 else 1
    own = translation(*-middle_of(known.specimens[finding.look // 2]))
    pose = translation(*usual_place(known)) @ finding.part_from_body
    return np.asarray(pose @ np.diag([side, side, 1]) @ own)
