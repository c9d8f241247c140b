"""How the cell is doing, and orders to it."""

from typing import Literal

from pydantic import Field

from aoi_core.desk.request import Done, Message, Request
from aoi_core.geometry import Box
from aoi_core.results import Verdict


class Health(Message):
    name: str
    is_well: bool
    message: str


class Disk(Message):
    free_gb: float
    days: float | None
    """Until it is full; None while nothing is being stored."""


class Job(Message):
    """The desk's one piece of long work. It goes on whether or not a station is there."""

    title: str
    phase: str = ""
    done: float = 0
    is_running: bool = True
    error: str = ""
    notes: tuple[str, ...] = ()


class Latest(Message):
    scan_id: str
    board: str
    verdict: Verdict
    reason: str
    calls: int


class Piece(Message):
    core: Box
    jpeg: bytes


class Scanning(Message):
    scan_id: str
    size: tuple[int, int]
    cores: list[Box]
    pieces: list[Piece]
    """From the `pieces_seen` on."""


class Line(Message):
    """As in `LineState`."""

    phase: str
    reason: str
    paused: bool


class Status(Message):
    state: str
    reason: str = ""
    """Why the cell is not ready."""
    line: Line | None = None
    is_fed: bool = False
    """Its work comes by itself, and nobody starts it."""
    inspecting: str | None
    """The name of the board in progress."""
    latest: Latest | None
    health: list[Health]
    disk: Disk | None
    waiting: int
    """Calls to review."""
    changes: int
    """Rises with every result, decision and step of the engineer's work."""
    products: list[str]
    """The cell's own comes first."""
    drafted: list[str]
    """Those with a draft, released or not."""
    job: Job | None
    trouble: str
    """Why the last order to start or recover came to nothing, or the records cannot be read."""
    scanning: Scanning | None = None
    frame: int = 0
    camera: bytes = b""
    """Empty if it is the `frame_seen`."""


class GetStatus(Request[Status]):
    timeout_s = 3
    with_pictures: bool = False
    scan_seen: str = ""
    pieces_seen: int = Field(0, ge=0)
    frame_seen: int = 0


class Start(Request[Done]):
    board: str = Field(max_length=500)
    product: str


class Recover(Request[Done]):
    pass


class DirectLine(Request[Done]):
    order: Literal["release", "pause", "resume"]


class Jogged(Message):
    position_mm: tuple[float, float]
    jpeg: bytes


class Jog(Request[Jogged]):
    for_engineers, timeout_s = True, 60
    start: Literal["", "origin", "target", "white_tile"] = ""
    step_mm: tuple[float, float] = (0, 0)
    light: Literal["", "red", "green", "blue"] = ""


class SavedBag(Message):
    path: str


class SaveBlackBox(Request[SavedBag]):
    timeout_s = 120
