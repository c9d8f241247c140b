"""A call's golden and found pictures side by side, with blink, mask and heat map."""

import numpy as np
from qtpy.QtCore import QTimer
from qtpy.QtGui import QImage
from qtpy.QtWidgets import QWidget

from aoi_core.desk.records import CallPictures
from aoi_core.geometry import Array, Box
from aoi_core.heat_maps import coloured
from aoi_core.images import decode_image
from aoi_rqt.widgets import PictureBox, card, decoded, label, row

BLINK_MS, TINT = 450, (255, 0, 255)


class CropPair(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.golden, self.found, self._title = PictureBox(), PictureBox(), label("", "title")
        self.pictures: CallPictures | None = None
        self._is_masked = self._is_swapped = False
        self._blinking = QTimer(self, interval=BLINK_MS, timeout=self._swap)
        golden, found = card("Golden", (self.golden, 1)), card("", self._title, (self.found, 1))
        self.heat_map = PictureBox()
        heat_map = card("Heat map · orange is over the limit", (self.heat_map, 1))
        self.setLayout(row((golden, 1), (found, 1), (heat_map, 1)))

    def show_pictures(self, pictures: CallPictures | None, call: Box | None) -> None:
        self.pictures, self._is_swapped = pictures, False
        heat_map = pictures.heat_map if pictures else None
        self.heat_map.blank = "This call has none" if pictures else ""
        self.heat_map.show_image(
            _image(coloured(heat_map, call)) if heat_map and call else QImage()
        )
        self.golden.blank = self.found.blank = "Not kept; see the board" if pictures else ""
        self.golden.show_image(decoded(pictures.golden if pictures else None))
        if self._blinking.isActive():
            self._blinking.start()
        self._redraw()

    def blink(self, is_on: bool) -> None:
        self._blinking.start() if is_on else self._blinking.stop()
        self._is_swapped = False
        self._redraw()

    def show_mask(self, is_on: bool) -> None:
        self._is_masked = is_on
        self._redraw()

    def _swap(self) -> None:
        self._is_swapped = not self._is_swapped
        self._redraw()

    def _redraw(self) -> None:
        self._title.setText("GOLDEN" if self._is_swapped else "FOUND")
        if self._is_swapped:
            self.found.show_image(self.golden.image)
        elif self._is_masked and self.pictures and self.pictures.found:
            self.found.show_image(_masked(self.pictures))
        else:
            self.found.show_image(decoded(self.pictures.found if self.pictures else None))


def _masked(pictures: CallPictures) -> QImage:
    found, share = decode_image(pictures.found), decode_image(pictures.mask) / 255 * 0.55
    return _image((found + share * (TINT - found.astype(float))).astype(np.uint8))


def _image(pixels: Array) -> QImage:
    height, width = pixels.shape[:2]
    return QImage(pixels.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888).copy()
