"""Sums over the records."""

from pydantic import Field

from aoi_core.desk.request import Message, Request


class Product(Message):
    id: int
    cell: str
    name: str


class Period(Message):
    start_s: int
    inspected: int
    errors: int
    first: int
    """Boards that were inspected for the first time."""
    first_passed: int
    first_good: int
    """Those, and the ones whose every call was cleared."""
    parts: int
    false_calls: int
    false_on_parts: int
    """On boards whose parts are known, and so counted."""
    timed: int
    seconds: float


class Bar(Message):
    name: str
    confirmed: int
    cleared: int
    undecided: int


class Offset(Message):
    x_mm: float
    y_mm: float
    rotation_deg: float
    max_offset_mm: float
    max_rotation_deg: float


class Trends(Message):
    """The map and the offsets are there only for a single product."""

    products: list[Product]
    periods: list[Period]
    period_s: int
    by_part: list[Bar]
    by_class: list[Bar]
    map_side: int
    spots: dict[int, int] = Field(default_factory=dict)
    overview: bytes | None = None
    parts: tuple[str, ...] = ()
    part: str = ""
    offsets: tuple[Offset, ...] = ()


class GetTrends(Request[Trends]):
    timeout_s = 60
    product: int | None = None
    span_s: int = Field(0, ge=0, le=10**9)
    """Back from now; 0 for all."""
    part: str = ""
