"""The charts of the trends view."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import qtpy  # noqa: F401 - it must choose the Qt binding before pyqtgraph does

# isort: split
import pyqtgraph as pg
from qtpy.QtCore import QPointF, Qt
from qtpy.QtGui import QColor, QImage, QPainter

from aoi_core.desk.trends import Bar, Trends
from aoi_core.geometry import Array
from aoi_rqt import theme
from aoi_rqt.widgets import PictureBox, decoded, spoken

SERIES = ((theme.ACCENT, "o"), (theme.WARNING, "t"))
FONT_PX, SHORT_NAME, D2 = 11, 22, 1.128
"""`D2` takes the mean moving range to a standard deviation."""


class Chart(pg.PlotWidget):
    def __init__(self, *, over_time: bool = False) -> None:
        axes = {"bottom": pg.DateAxisItem()} if over_time else {}
        super().__init__(background=theme.PANEL, axisItems=axes, enableMenu=False)
        self.setMinimumSize(160, 110)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        (font := self.font()).setPixelSize(FONT_PX)
        for name in ("left", "bottom"):
            self.getAxis(name).setTickFont(font)
            self.getAxis(name).setPen(theme.LINE)
            self.getAxis(name).setTextPen(theme.QUIET)

    def show_lines(self, x: Sequence[float], *series: Sequence[float], top: float = 0) -> None:
        """From zero up. What is not a number is left out."""
        self.clear()
        for values, (colour, symbol) in zip(series, SERIES, strict=False):
            known = np.isfinite(values)
            self._line(np.array(x)[known], np.array(values)[known], colour, symbol)
        self.setYRange(0, top or np.nanmax([1, *(v for each in series for v in each)]), 0.08)

    def show_pareto(self, bars: Sequence[Bar]) -> None:
        self.clear()
        bars = bars[: max(3, (self.height() - 24) // (FONT_PX + 2))]
        rows, left = -np.arange(len(bars)), np.zeros(len(bars))
        for state, colour in (
            ("confirmed", theme.BAD),
            ("undecided", theme.QUIET),
            ("cleared", ""),
        ):
            counts = np.array([getattr(bar, state) for bar in bars])
            brush, pen = (colour, colour) if colour else (theme.PANEL, theme.ACCENT)
            if (some := counts > 0).any():
                shape = {"x0": left[some], "width": counts[some], "y": rows[some], "height": 0.65}
                self.addItem(pg.BarGraphItem(**shape, brush=brush, pen=pen))
            left = left + counts
        ticks = [(y, spoken(bar.name)[:SHORT_NAME]) for y, bar in zip(rows, bars, strict=True)]
        self.getAxis("left").setTicks([ticks])
        self.getAxis("left").setStyle(textFillLimits=[(0, 2)])
        self.getAxis("left").setWidth(16 + 7 * max((len(name) for _, name in ticks), default=0))
        self.setRange(xRange=(0, max([5, *left])), yRange=(0.5 - max(len(bars), 5), 0.5))

    def show_control(self, values: Array, tolerance: float) -> None:
        """A chart of individuals. A point beyond its control limits is a cross."""
        self.clear()
        if not len(values):
            return
        x, levels = np.arange(1, len(values) + 1), [(tolerance, theme.BAD), (-tolerance, theme.BAD)]
        self._line(x, values, *SERIES[0])
        if len(values) > 2:
            mean, reach = values.mean(), 3 * np.abs(np.diff(values)).mean() / D2
            levels += [(mean - reach, theme.QUIET), (mean + reach, theme.QUIET)]
            out = np.abs(values - mean) > reach
            self.plot(x[out], values[out], pen=None, symbol="x", symbolSize=14, symbolBrush="w")
        for level, colour in levels:
            style = Qt.PenStyle.SolidLine if colour == theme.BAD else Qt.PenStyle.DashLine
            self.addItem(pg.InfiniteLine(level, 0, pg.mkPen(colour, style=style)))
        reach = 1.15 * max(tolerance, np.abs(values).max())
        self.setYRange(-reach, reach)

    def _line(self, x: Any, y: Any, colour: str, symbol: str) -> None:
        look = {"symbol": symbol, "symbolSize": 7, "symbolBrush": colour, "symbolPen": None}
        self.plot(x, y, pen=pg.mkPen(colour, width=2), antialias=True, **look)


class DefectMap(PictureBox):
    def show_spots(self, trends: Trends) -> None:
        """A spot's area is its share of the calls."""
        image = decoded(trends.overview).convertToFormat(QImage.Format.Format_RGB32)
        if not image.isNull():
            with QPainter(image) as painter:
                painter.fillRect(image.rect(), QColor(0, 0, 0, 130))
                _draw_spots(painter, trends.spots, trends.map_side, image.width(), image.height())
        self.show_image(image)


def _draw_spots(painter: QPainter, spots: Mapping[int, int], side: int, *size: int) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(255, 230, 0, 200))
    most = max(spots.values(), default=1)
    for spot, count in spots.items():
        centre = QPointF(*((np.array(divmod(spot, side)[::-1]) + 0.5) * size / side).tolist())
        radius = max(size) / side * 1.1 * (count / most) ** 0.5
        painter.drawEllipse(centre, radius, radius)
