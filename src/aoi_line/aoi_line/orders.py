"""What the line asks of the cell, and what it hears back."""

from dataclasses import dataclass, field

from aoi_core.errors import BadInput
from aoi_core.files import as_file_name
from aoi_line.board import Board
from aoi_line.config import LineNodeConfig
from aoi_line.signals import new_token

RESET_AT_START = "start"
"""The `reset_id` of the reset that a cell makes by itself as it starts."""


@dataclass(frozen=True)
class CellView:
    ready: bool = False
    needs_reset: bool = False
    reason: str = "cell: not answering; see its log"
    reset_id: str | None = None
    """None, like `stop_id`, while the cell is silent."""
    stop_id: str | None = None


@dataclass(frozen=True)
class Order:
    board: Board
    recipe: str = ""
    refusal: str = ""
    key: str = field(default_factory=new_token)


@dataclass(frozen=True)
class Answer:
    key: str
    """Its order's."""
    verdict: str = "error"
    reason: str = ""
    is_final: bool = False
    """False if the trouble was the cell's and not the board's."""
    scan_id: str = ""
    sub_boards: tuple[str, ...] = ()
    serials: tuple[str, ...] = ()
    unit_serials: tuple[str, ...] = ()
    defects: int = 0
    review: str = ""
    """`cleared` or `confirmed`, once people have decided every call."""


def order_for(board: Board, config: LineNodeConfig) -> Order:
    """A board that names no product takes the cell's own recipe; one that does, never."""
    positions = [each.position for each in board.sub_boards]
    if 0 in positions or len(set(positions)) < len(positions):
        return Order(board, refusal="the line must number the sub-boards once each, from 1")
    if not (product := (board.product_type_id or "").strip()):
        return Order(board)
    listed = config.products | (config.bottom_products if board.flipped_board == 2 else {})
    if product in listed:
        return Order(board, str(listed[product]))
    try:
        if (folder := config.recipes / as_file_name(product)).is_dir():
            return Order(board, str(folder))
    except (BadInput, OSError):
        pass
    return Order(
        board,
        refusal=f"unknown product {product!r}; teach a recipe of that name, or add it to "
        "line.products",
    )
