"""How far the belt has moved between two frames, by the objects on it."""

from collections.abc import Sequence

from aoi_line.sorting.segmentation import Rect

MOST_DROPPED = 6
"""Frames in a row that may be missing without their times showing it."""
_VOTERS = 8


def belt_shift(
    before: Sequence[Rect],
    now: Sequence[Rect],
    *,
    expected: complex,
    usual: complex,
    reach: float,
    heading: complex = 0,
) -> complex | None:
    """The shift that takes most boxes onto like ones. `usual` is the belt's, when it runs."""
    moves = [
        (own, new.centre - old.centre, min(old.width, old.height))
        for own, old in enumerate(before[:_VOTERS])
        for new in now
        if _are_alike(old, new)
    ]
    moves = [move for move in moves if _is_possible(move[1], move[2], usual, reach)]
    best, most = None, 0.0
    for _, shift, side in sorted(moves, key=lambda move: abs(move[1] - expected))[: 3 * _VOTERS]:
        agreeing = {own: other for own, other, _ in moves if abs(other - shift) <= 2 + 0.15 * side}
        # In a row of like objects, a shift by one place fits nearly as well.
        support = len(agreeing) * (1 - 0.25 * min(abs(shift - expected) / (side + abs(usual)), 2))
        support *= 0.3 if (shift * heading.conjugate()).real < -2 else 1
        if support > most:
            ordered = sorted(agreeing.values(), key=abs)
            best, most = ordered[len(ordered) // 2], support
    return best


def _are_alike(one: Rect, other: Rect) -> bool:
    return (
        abs(one.width - other.width) <= 4 + 0.25 * one.width
        and abs(one.height - other.height) <= 4 + 0.25 * one.height
    )


def _is_possible(shift: complex, side: float, usual: complex, reach: float) -> bool:
    if abs(shift) <= 0.5 * side:
        return True
    if not usual:
        return abs(shift) <= reach
    along = shift / usual
    is_in_line = abs(along.imag * usual) <= 0.3 * side + 0.1 * abs(shift)
    return is_in_line and 0 < along.real <= MOST_DROPPED + 1.5
