"""The engineer's work: a draft of a recipe, its trial and release, and learning."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from aoi_core.desk.records import CallId, Picture
from aoi_core.desk.request import Done, Message, Name, Request
from aoi_core.geometry import Box

Point = tuple[Annotated[float, Field(ge=-1e6, le=1e6)], Annotated[float, Field(ge=-1e6, le=1e6)]]


class Ignore(Message):
    edit: Literal["ignore"] = "ignore"
    box: Box
    again: bool = False
    """Inspect a region that was ignored."""


class Tolerance(Message):
    edit: Literal["tolerance"] = "tolerance"
    name: str
    """A part or a package."""
    offset_mm: float | None
    """None where the recipe has no scale."""
    rotation_deg: float


class Accept(Message):
    """A cleared call's look, as a variant."""

    edit: Literal["accept"] = "accept"
    call: CallId


class Stroke(Message):
    scan_id: str
    points: list[Point] = Field(min_length=1, max_length=5000)
    width_px: int = Field(ge=1, le=200)


class Masks(Message):
    edit: Literal["masks"] = "masks"
    name: Name
    strokes: list[Stroke] = Field(min_length=1, max_length=500)


Edit: TypeAlias = Annotated[Ignore | Tolerance | Accept | Masks, Field(discriminator="edit")]


class Change(Message):
    """Of one call, between the current recipe and the draft."""

    what: Literal["lost", "gone", "new", "renamed"]
    """`lost` is a confirmed defect; `gone` is any other call."""
    box: Box
    """In the stored board's golden pixels."""
    text: str


class TriedBoard(Message):
    scan_id: str
    board: str
    before: str
    after: str
    reason: str = ""
    changes: list[Change]


class Trial(Message):
    id: str
    boards: list[TriedBoard]

    @property
    def lost(self) -> int:
        return sum(change.what == "lost" for board in self.boards for change in board.changes)

    @property
    def warning(self) -> str:
        broken = sum(board.after == "error" for board in self.boards)
        lost = [f"{self.lost} confirmed defect(s) would escape"] * bool(self.lost)
        return ", and ".join(lost + [f"{broken} board(s) could not be inspected"] * bool(broken))


class DrawnPart(Message):
    name: str
    package: str
    value: str
    is_fitted: bool
    body: list[Point]
    pads: list[list[Point]]
    offset_mm: float | None
    rotation_deg: float


class RecipeSheet(Message):
    """With the draft's changes."""

    product: str
    revision: str
    """The current one; empty for a product that was never released."""
    log: list[str]
    picture: Picture | None
    parts: list[DrawnPart]
    ignored: list[Box]
    draft: list[str]
    trial: Trial | None
    good_boards: int
    """Scanned, and not yet taught from."""


class OfProduct(Message):
    product: str = Field(min_length=1, max_length=255)


class GetRecipe(OfProduct, Request[RecipeSheet]):
    timeout_s = 120


class Order(Request[Done]):
    for_engineers = True


class AddEdit(OfProduct, Order):
    edit: Edit


class DropEdit(OfProduct, Order):
    """The last one."""


class Discard(OfProduct, Order):
    """The whole draft, with the good boards scanned for it."""


class ScanGoodBoard(OfProduct, Order):
    size_mm: tuple[float, float] | None = None
    """For a new product."""


class Upload(Message):
    suffix: str = Field(pattern=r"^(\.[A-Za-z0-9]{1,8})?$")
    content: bytes


class Teach(OfProduct, Order):
    placement: Upload | None = None
    bom: Upload | None = None


class Try(OfProduct, Order):
    boards: int = Field(10, ge=1, le=100)


class Release(OfProduct, Order):
    timeout_s = 120
    trial: str
    """The ID of the trial that the engineer has seen."""
    despite_losses: bool = False


class RollBack(OfProduct, Order):
    timeout_s = 120


class Group(Message):
    name: str
    size: int
    crops: list[bytes]
    """The first few."""


class Groups(Message):
    groups: list[Group]


class GetGroups(Request[Groups]):
    pass


class GroupUnknowns(Order):
    pass


class NameGroup(Order):
    group: str
    name: Name
    without: tuple[int, ...] = ()
    """Of its `crops`, those that do not belong."""


class LearnJudged(Order):
    pass
