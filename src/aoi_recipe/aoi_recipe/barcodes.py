"""Barcodes that carry a board's serial number."""

from collections.abc import Sequence

import numpy as np
import zxingcpp

from aoi_core.geometry import Array, Box
from aoi_core.images import grey

_FORMATS = (
    zxingcpp.BarcodeFormat.DataMatrix,
    zxingcpp.BarcodeFormat.QRCode,
    zxingcpp.BarcodeFormat.Code128,
)
_BLOCK_PX, _OVERLAP_PX = 900, 350


def read_codes(picture: Array) -> list[tuple[str, Box]]:
    """Light on dark too, as a laser marks a solder mask."""
    levels, codes = np.ascontiguousarray(grey(picture)), list[tuple[str, Box]]()
    for version in (levels, 255 - levels):
        for code in zxingcpp.read_barcodes(version, _FORMATS, text_mode=zxingcpp.TextMode.Plain):
            place = code.position
            corners = place.top_left, place.top_right, place.bottom_right, place.bottom_left
            box = Box.around([(corner.x, corner.y) for corner in corners])
            if not any(box.overlaps(other) for _, other in codes):
                codes.append((code.text, box))
    return codes


def find_serial_places(boards: Sequence[Array] | Array) -> tuple[Box, ...]:
    """Where the first board has a code, unless several boards show that it never changes."""
    whole, places = Box.of(boards[0]), list[Box]()
    # The Data Matrix reader searches outwards from a picture's middle, and not everywhere.
    for block in (core.grown(_OVERLAP_PX).intersection(whole) for core in whole.tiles(_BLOCK_PX)):
        for _, box in read_codes(boards[0][block.slices]):
            # A label is never stuck on at quite the same place.
            place = box.moved(*block[:2]).grown(12 + min(box.size) // 4).intersection(whole)
            if not any(place.overlaps(other) for other in places):
                places.append(place)
    varying = []
    for place in places:
        texts = [read_serial(board[surroundings(place, whole).slices]) for board in boards]
        read = list(filter(None, texts))
        if len(read) < 2 or len(set(read)) > 1:
            varying.append(place)
    return tuple(sorted(varying, key=lambda place: (place.y0, place.x0)))


def surroundings(place: Box, board: Box) -> Box:
    return place.grown(max(place.size) // 6).intersection(board)


def read_serial(picture: Array) -> str | None:
    """The code nearest the middle."""
    centre = np.array(Box.of(picture).centre)
    codes = sorted(read_codes(picture), key=lambda code: np.abs(centre - code[1].centre).sum())
    return codes[0][0] if codes else None
