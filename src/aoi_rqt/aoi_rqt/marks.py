"""What is drawn over a board."""

from collections.abc import Sequence

from qtpy.QtCore import QLineF, QPointF, QRectF, Qt
from qtpy.QtGui import QBrush, QColor, QPainter, QPolygonF, QTransform

from aoi_core.desk.recipes import DrawnPart
from aoi_core.desk.records import Call
from aoi_core.geometry import Box
from aoi_rqt import theme
from aoi_rqt.canvas import pen, rectangle

NAMED_FROM_PX = 26


def draw_calls(painter: QPainter, calls: list[Call], zoom: float, chosen: int = -1) -> None:
    """A mark is never too small to see."""
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for call in calls:
        line = pen(theme.ACCENT if call.id == chosen else theme.MARK, 3 if call.id == chosen else 2)
        line.setStyle(Qt.PenStyle.DotLine if call.decision == "cleared" else Qt.PenStyle.SolidLine)
        painter.setPen(line)
        painter.drawRect(rectangle(call.box.grown(round(5 / zoom) + 2)))


def draw_sights(painter: QPainter, box: Box, sight: QRectF) -> None:
    """Lines that lead the eye to a box."""
    (x, y), inner = box.centre, rectangle(box)
    painter.setPen(pen(theme.ACCENT, 1))
    painter.drawLine(QLineF(sight.left(), y, inner.left(), y))
    painter.drawLine(QLineF(inner.right(), y, sight.right(), y))
    painter.drawLine(QLineF(x, sight.top(), x, inner.top()))
    painter.drawLine(QLineF(x, inner.bottom(), x, sight.bottom()))


def draw_ignored(painter: QPainter, boxes: Sequence[Box]) -> None:
    hatching = QBrush(QColor("white"), Qt.BrushStyle.BDiagPattern)
    hatching.setTransform(QTransform.fromScale(*[1 / painter.transform().m11()] * 2))
    painter.setPen(pen("white"))
    for box in boxes:
        painter.fillRect(rectangle(box), QColor(0, 0, 0, 110))
        painter.setBrush(hatching)
        painter.drawRect(rectangle(box))


class PartMarks:
    def __init__(self, parts: Sequence[DrawnPart]) -> None:
        self._shapes = [
            (part, _polygon(part.body), list(map(_polygon, part.pads))) for part in parts
        ]

    def at(self, x: float, y: float) -> DrawnPart | None:
        under = [each for each in self._shapes if each[1].boundingRect().contains(x, y)]
        under.sort(key=lambda each: each[1].boundingRect().width())
        return under[0][0] if under else None

    def draw(self, painter: QPainter, sight: QRectF, chosen: str) -> None:
        """Pads and names only once they are large enough to read."""
        screen_from_board, named = painter.transform(), []
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for part, body, pads in self._shapes:
            if not sight.intersects(extent := body.boundingRect()):
                continue
            on_screen = screen_from_board.mapRect(extent)
            if max(on_screen.width(), on_screen.height()) >= NAMED_FROM_PX:
                named.append((on_screen.center(), part.name))
                painter.setPen(pen(theme.ACCENT, 1))
                for pad in pads:
                    painter.drawPolygon(pad)
            line = pen("white", 3) if part.name == chosen else pen(theme.MARK, 1)
            line.setStyle(Qt.PenStyle.SolidLine if part.is_fitted else Qt.PenStyle.DashLine)
            painter.setPen(line)
            painter.drawPolygon(body)
        painter.resetTransform()
        painter.setPen(QColor("white"))
        for centre, name in named:
            place = QRectF(painter.fontMetrics().boundingRect(name)).adjusted(-2, 0, 3, 0)
            place.moveCenter(centre)
            painter.fillRect(place, QColor(0, 0, 0, 130))
            painter.drawText(place, Qt.AlignmentFlag.AlignCenter, name)
        painter.setTransform(screen_from_board)


def _polygon(points: Sequence[tuple[float, float]]) -> QPolygonF:
    return QPolygonF([QPointF(*point) for point in points])
