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
_FRINGE_PX = 2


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
    """The first board's labels, unless several boards show that it never changes."""
    whole, places = Box.of(boards[0]), list[Box]()
    # The Data Matrix reader searches outwards from a picture's middle, and not everywhere.
    for block in (core.grown(_OVERLAP_PX).intersection(whole) for core in whole.tiles(_BLOCK_PX)):
        for _, box in read_codes(boards[0][block.slices]):
            place = _with_quiet_zone(boards[0], box.moved(*block[:2]).intersection(whole))
            if not any(place.overlaps(other) for other in places):
                places.append(place)
    varying = []
    for place in places:
        texts = [read_serial(board[surroundings(place, whole).slices]) for board in boards]
        read = list(filter(None, texts))
        if len(read) < 2 or len(set(read)) > 1:
            varying.append(place)
    return tuple(sorted(varying, key=lambda place: (place.y0, place.x0)))


def _with_quiet_zone(picture: Array, code: Box) -> Box:
    """Each side grows for as long as the label stays blank, which it never does over a part."""
    around = code.grown(play_px(code)).intersection(Box.of(picture))
    levels, inner = grey(picture[around.slices]).astype(np.int16), code.within(around)
    dark, light = np.percentile(levels[inner.slices], (10, 90))
    rows, columns = inner.slices
    outwards = (
        levels[rows, : inner.x0].T[::-1],
        levels[: inner.y0, columns][::-1],
        levels[rows, inner.x1 :].T,
        levels[inner.y1 :, columns],
    )
    depths = []
    for lines in (each[_FRINGE_PX:] for each in outwards):
        strays = np.abs(lines - np.median(lines[:1])) if len(lines) else lines
        is_blank = (strays > 0.2 * (light - dark)).mean(axis=1) < 0.05
        depths.append(int(np.argmin([*is_blank, False])) + 2 * _FRINGE_PX)
    return Box(*np.add(code, np.multiply(depths, (-1, -1, 1, 1))).tolist()).intersection(around)


def play_px(label: Box) -> int:
    """How far from its taught place a label is looked for."""
    return 12 + min(label.size) // 4


def surroundings(label: Box, board: Box) -> Box:
    return label.grown(play_px(label) + max(label.size) // 6).intersection(board)


def read_serial(picture: Array) -> str | None:
    """The code nearest the middle."""
    centre = np.array(Box.of(picture).centre)
    codes = sorted(read_codes(picture), key=lambda code: np.abs(centre - code[1].centre).sum())
    return codes[0][0] if codes else None
