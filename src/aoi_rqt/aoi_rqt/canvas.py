"""A board of any size to pan and zoom over. It holds only the tiles that were lately in sight."""

import math
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QImage, QPainter, QPen, QPolygonF, QTransform
from qtpy.QtWidgets import QWidget

from aoi_core.desk.records import GetTile, Picture, Tile
from aoi_core.errors import Overdue
from aoi_core.geometry import Box
from aoi_rqt import theme
from aoi_rqt.session import Session
from aoi_rqt.widgets import decoded

TILES_KEPT, TILES_ASKED, MAX_ZOOM, CLICK_PX = 200, 4, 16, 4
Tool = Literal["pan", "box", "brush"]


def rectangle(box: Box) -> QRectF:
    """The origin is the centre of the first pixel."""
    return QRectF(box.x0 - 0.5, box.y0 - 0.5, box.width, box.height)


def pen(colour: str, width: float = 2) -> QPen:
    """As wide at any zoom."""
    made = QPen(QColor(colour), width)
    made.setCosmetic(True)
    return made


def draw_stroke(painter: QPainter, points: list[tuple[float, float]], width_px: int) -> None:
    colour = QColor(theme.MARK)
    colour.setAlpha(110)
    line = QPen(colour, width_px)
    line.setCapStyle(Qt.PenCapStyle.RoundCap)
    line.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
    painter.setPen(line)
    first = QPointF(points[0][0] + 0.01, points[0][1])
    painter.drawPolyline(QPolygonF([first, *(QPointF(*point) for point in points)]))


class BoardCanvas(QWidget):
    """Drag to pan, with the right button if a tool has the left. Double-click to see it all."""

    clicked = Signal(float, float)
    boxed = Signal(object)
    painted = Signal(object)

    def __init__(self, session: Session, blank: str = "") -> None:
        super().__init__(minimumWidth=200, minimumHeight=150)
        self.picture: Picture | None = None
        self.overlay: Callable[[QPainter], object] = lambda _: None
        """Draws in golden pixels."""
        self.tool: Tool = "pan"
        self.brush_px, self.zoom, self.centre = 8, 1.0, QPointF()
        self.missing_tiles = 0
        self._session, self._blank, self._overview, self._is_fitted = session, blank, QImage(), True
        self._tiles, self._asked = OrderedDict[GetTile, QImage](), set[GetTile]()
        self._dragged, self._drag_tool = list[QPointF](), "pan"

    def show_picture(self, picture: Picture | None) -> None:
        """Another of the same size is seen at the same place."""
        if picture != self.picture:
            self._is_fitted |= not (picture and self.picture and picture.size == self.picture.size)
            self.picture, self._overview = picture, decoded(picture.overview if picture else None)
        self.update()

    def look_at(self, box: Box, margin_px: int = 250) -> None:
        self._is_fitted, around = False, box.grown(margin_px)
        self.zoom = min(self.width() / around.width, self.height() / around.height)
        self.centre = QPointF(*box.centre)
        self.update()

    def fit(self) -> None:
        self._is_fitted = True
        self.update()

    def screen_from_board(self) -> QTransform:
        if self._is_fitted and self.picture:
            self.zoom = self._whole_zoom()
            self.centre = QPointF(*Box(0, 0, *self.picture.size).centre)
        moved = QTransform.fromTranslate(self.width() / 2, self.height() / 2)
        return moved.scale(self.zoom, self.zoom).translate(-self.centre.x(), -self.centre.y())

    def in_sight(self) -> QRectF:
        return self.screen_from_board().inverted()[0].mapRect(QRectF(self.rect()))

    def zoom_by(self, factor: float, about: QPointF) -> None:
        fixed = self._on_board(about)
        zoom = min(max(self.zoom * factor, self._whole_zoom() / 2), MAX_ZOOM)
        self.centre = fixed + (self.centre - fixed) * (self.zoom / zoom)
        self.zoom, self._is_fitted = zoom, False
        self.update()

    def paintEvent(self, _: Any) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.GROUND))
            if not (picture := self.picture):
                painter.setPen(QColor(theme.QUIET))
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, self._blank)
                return
            painter.setTransform(self.screen_from_board())
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            board = rectangle(Box(0, 0, *picture.size))
            painter.save()
            painter.setClipRect(board)
            self._draw_pixels(painter, picture, board)
            painter.restore()
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self.overlay(painter)
            painter.setTransform(self.screen_from_board())
            if self._dragged and self._drag_tool == "box":
                painter.setPen(pen(theme.MARK))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawRect(rectangle(Box.around([self._points()[n] for n in (0, -1)])))
            elif self._dragged and self._drag_tool == "brush":
                draw_stroke(painter, self._points(), self.brush_px)

    def wheelEvent(self, event: Any) -> None:
        if self.picture and not self._dragged:
            self.zoom_by(1.3 ** (event.angleDelta().y() / 120), event.position())

    def mousePressEvent(self, event: Any) -> None:
        self._drag_tool = self.tool if event.button() == Qt.MouseButton.LeftButton else "pan"
        self._dragged = [QPointF(event.position())] * bool(self.picture)

    def mouseMoveEvent(self, event: Any) -> None:
        if self._dragged:
            if self._drag_tool == "pan":
                self.centre -= (event.position() - self._dragged[-1]) / self.zoom
                self._is_fitted = False
            self._dragged.append(QPointF(event.position()))
            self.update()

    def mouseReleaseEvent(self, event: Any) -> None:
        if not self._dragged:
            return
        self._dragged.append(QPointF(event.position()))
        points, has_moved = self._points(), (self._dragged[-1] - self._dragged[0]).manhattanLength()
        self._dragged = []
        if self._drag_tool == "brush":
            self.painted.emit(points[:: 1 + len(points) // 2000])
        elif has_moved < CLICK_PX:
            self.clicked.emit(*points[0])
        elif self._drag_tool == "box" and self.picture:
            whole = Box(0, 0, *self.picture.size)
            self.boxed.emit(Box.around([points[0], points[-1]]).intersection(whole))
        self.update()

    def mouseDoubleClickEvent(self, event: Any) -> None:
        self.fit() if self.tool == "pan" else self.mousePressEvent(event)

    def _whole_zoom(self) -> float:
        width, height = self.picture.size if self.picture else (1, 1)
        return min(self.width() / width, self.height() / height)

    def _on_board(self, point: QPointF) -> QPointF:
        return self.screen_from_board().inverted()[0].map(point)

    def _points(self) -> list[tuple[float, float]]:
        back = self.screen_from_board().inverted()[0]
        return [(point.x(), point.y()) for point in map(back.map, self._dragged)]

    def _draw_pixels(self, painter: QPainter, picture: Picture, board: QRectF) -> None:
        """Coarser pictures stand in for the tiles that are still on their way."""
        sharpness, layers = self.zoom * self.devicePixelRatioF(), []
        self.missing_tiles = 0
        is_enough = not picture.source or sharpness * board.width() <= 1.2 * self._overview.width()
        finest = min(max(0, math.floor(0.4 - math.log2(sharpness))), len(picture.levels) - 1)
        is_covered = False
        for level in () if is_enough else range(finest, len(picture.levels)):
            (a, b, x), (c, d, y), _ = np.linalg.inv(picture.picture_from_board).tolist()
            board_from_level = QTransform(a, c, b, d, x, y).translate(-0.5, -0.5)
            board_from_level.scale(2**level, 2**level)
            wanted = self._covering(picture, level, board_from_level, board)
            missing = [each for each in wanted if each not in self._tiles]
            layers.append((board_from_level, [each for each in wanted if each in self._tiles]))
            if level == finest:
                self.missing_tiles = len(missing)
                self._fetch(missing)
            if is_covered := not missing:
                break
        if not is_covered or any(self._tiles[t].isNull() for t in layers[-1][1]):
            painter.drawImage(board, self._overview)
        for board_from_level, tiles in reversed(layers):
            painter.setTransform(board_from_level * self.screen_from_board())
            for tile in tiles:
                self._tiles.move_to_end(tile)
                corner = QPointF(tile.column * picture.tile_px, tile.row * picture.tile_px)
                painter.drawImage(corner, self._tiles[tile])

    def _covering(
        self, picture: Picture, level: int, board_from_level: QTransform, board: QRectF
    ) -> list[GetTile]:
        seen = board_from_level.inverted()[0].mapRect(self.in_sight().intersected(board))
        corners = [(seen.left(), seen.top()), (seen.right(), seen.bottom())]
        box, side = Box.around(corners).intersection(picture.levels[level]), picture.tile_px
        return [
            GetTile(source=picture.source, level=level, column=column, row=row)
            for row in range(box.y0 // side, -(-box.y1 // side) * bool(box.area))
            for column in range(box.x0 // side, -(-box.x1 // side))
        ]

    def _fetch(self, missing: list[GetTile]) -> None:
        """Only a few at a time, so that none is fetched that has gone out of sight."""
        for tile in [t for t in missing if t not in self._asked][: TILES_ASKED - len(self._asked)]:
            self._asked.add(tile)
            arrived = partial(self._arrived, tile)
            self._session.ask(self, tile, arrived, arrived, lane="tiles")

    def _arrived(self, request: GetTile, reply: Tile | Exception) -> None:
        self._asked.discard(request)
        if isinstance(reply, Overdue):
            return
        self._tiles[request] = decoded(reply.jpeg if isinstance(reply, Tile) else None)
        if len(self._tiles) > TILES_KEPT:
            self._tiles.popitem(last=False)
        self.update()
