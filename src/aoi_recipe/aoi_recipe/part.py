"""A part as a recipe knows it: where it lies on the golden image, and what it is."""

from aoi_core.geometry import Array, Box, Transform, apply, rotation, translation
from aoi_core.schema import Schema

Rectangle = tuple[float, float, float, float]
"""Left, top, right and bottom, in golden pixels from a part's centre along its own axes."""


class Part(Schema):
    name: str
    package: str = ""
    value: str = ""
    centre: tuple[float, float]
    angle_deg: float
    """Of the part's own x axis in the golden image, clockwise."""
    size_px: tuple[float, float]
    """Of the body, along the part's own x and y."""
    pads: tuple[Rectangle, ...] = ()
    fitted: bool = True
    polarised: bool = False
    """Whether it matters which way round it lies."""
    listed: bool = False
    """From a part list: its size is that of a box drawn round it, and its package is its type."""

    @property
    def board_from_part(self) -> Transform:
        return translation(*self.centre) @ rotation(self.angle_deg)

    @property
    def courtyard(self) -> Rectangle:
        """Round the body and the pads."""
        x, y = (side / 2 for side in self.size_px)
        lefts, tops, rights, bottoms = zip((-x, -y, x, y), *self.pads, strict=True)
        return min(lefts), min(tops), max(rights), max(bottoms)

    @property
    def box(self) -> Box:
        return Box.around(self.corners(self.courtyard))

    @property
    def body_box(self) -> Box:
        x, y = (side / 2 for side in self.size_px)
        return Box.around(self.corners((-x, -y, x, y)))

    def corners(self, rectangle: Rectangle) -> Array:
        """In golden pixels."""
        left, top, right, bottom = rectangle
        points = [(left, top), (right, top), (right, bottom), (left, bottom)]
        return apply(self.board_from_part, points)
