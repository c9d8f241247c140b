"""Stored boards, their calls, and people's decisions."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from aoi_core.desk.request import Done, Key, Message, Name, Request
from aoi_core.geometry import Box
from aoi_core.results import Exclusion, HeatMap, Reason, Verdict

Outcome: TypeAlias = Literal["confirmed", "cleared"]
Action: TypeAlias = Literal["confirm", "clear", "rename", "undo"]
CallId = Annotated[int, Field(ge=0, lt=2**31)]


class Board(Message):
    scan_id: str
    board: str
    serials: tuple[str, ...]
    cell: str
    product: str
    inspected_at: datetime
    verdict: Verdict
    """The machine's, which never changes."""
    reviewed: Literal["pass", "fail"] | None
    """People's: `fail` from the first confirmed call, and `pass` once all are cleared."""
    reason: str | None
    calls: int
    seconds: float | None
    recipe_revision: str
    calibration_revision: str
    model_revision: str
    classifier_revision: str | None
    is_archived: bool
    not_inspected: tuple[Exclusion, ...] = ()
    notes: tuple[str, ...] = ()


class Decision(Message):
    key: str
    action: Action
    kind: str | None
    refers_to: str | None
    """The key of the decision that is undone; else of the latest that its maker had seen."""
    person: str
    decided_at: datetime


class Call(Message):
    id: int
    scan_id: str
    board: str
    box: Box
    kind: str
    score: float
    part: str | None
    decision: Outcome | None
    judged_kind: str
    history: list[Decision]
    why: tuple[Reason, ...] = ()


class Decide(Request[Call]):
    call: CallId
    key: Key
    """New for each decision, and the same when it is sent again."""
    person: Name
    action: Action
    kind: str | None = None
    refers_to: Key | None = None


class Queue(Message):
    calls: list[Call]
    classes: list[str]
    """To rename to."""


class GetQueue(Request[Queue]):
    station: Key
    at: str = ""
    """The scan that the station is reviewing, which others then get last."""


class CallPictures(Message):
    golden: bytes = b""
    found: bytes = b""
    mask: bytes = b""
    heat_map: HeatMap | None = None


class GetCrops(Request[CallPictures]):
    call: CallId


class Boards(Message):
    boards: list[Board]


class FindBoards(Request[Boards]):
    """The newest, newest first."""

    serial: str | None = None
    product: str | None = None


class Picture(Message):
    """A board to pan and zoom over, in golden pixels."""

    size: tuple[int, int]
    overview: bytes
    source: str = ""
    """For `GetTile`; empty if only the overview is left."""
    levels: Sequence[Box] = ()
    tile_px: int = 0
    picture_from_board: Sequence[Sequence[float]] = ()


class BoardSheet(Message):
    board: Board
    calls: list[Call]
    picture: Picture | None


class GetBoard(Request[BoardSheet]):
    scan_id: str


class Tile(Message):
    jpeg: bytes


class GetTile(Request[Tile]):
    source: str
    level: int = Field(ge=0)
    column: int = Field(ge=0)
    row: int = Field(ge=0)


class Archive(Request[Done]):
    timeout_s = 300
    scan_id: str
