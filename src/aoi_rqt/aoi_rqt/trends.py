"""The trends view."""

import math
from typing import Any

import numpy as np
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QWidget

from aoi_core.desk.trends import GetTrends, Period, Trends
from aoi_rqt import theme
from aoi_rqt.charts import Chart, DefectMap
from aoi_rqt.session import Session
from aoi_rqt.widgets import STRETCH, card, choice, column, label, offer, row

SPANS_H = {"Last 8 hours": 8, "Last day": 24, "Last week": 168, "Last 30 days": 720, "All time": 0}
REFRESH_MS = 5000
_AXES = {"Along the part, mm": "x_mm", "Across it, mm": "y_mm", "Rotation, °": "rotation_deg"}


def rates(*periods: Period) -> dict[str, float]:
    def ratio(top: str, bottom: str, scale: float = 1) -> float:
        over, under = (sum(getattr(each, name) for each in periods) for name in (top, bottom))
        return scale * over / under if under else math.nan

    return {
        "yield": ratio("first_passed", "first", 100),
        "reviewed": ratio("first_good", "first", 100),
        "ppm": ratio("false_on_parts", "parts", 1e6),
        "a_board": ratio("false_calls", "inspected"),
        "cycle": ratio("seconds", "timed"),
    }


class TrendsView(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._is_loading, self._is_due = session, False, False
        self.trends: Trends | None = None
        self.product, self.span = choice(), choice(*SPANS_H)
        self.part, self.axis = choice(), choice(*_AXES)
        self.span.setCurrentText("Last day")
        for each in (self.product, self.span, self.part, self.axis):
            each.activated.connect(lambda _: self.load())
        titles = ("Boards inspected", "Not inspected", "First-pass yield", "After review")
        self.figures = {t: label("", "figure") for t in (*titles, "False calls", "Cycle time")}
        self.yields, self.false_calls, self.cycle = (Chart(over_time=True) for _ in range(3))
        self.by_part, self.by_class, self.control = Chart(), Chart(), Chart()
        self.map, self._false_title = DefectMap("Choose one product"), label("", "title")
        self._lay_out()
        session.records_changed.connect(self._note_change)
        QTimer(self, interval=REFRESH_MS, timeout=self._load_if_due).start()

    def _lay_out(self) -> None:
        over_time = (
            card("First-pass yield, %:  ● machine  ▼ after review", (self.yields, 1)),
            card("", self._false_title, (self.false_calls, 1)),
            card("Cycle time, s", (self.cycle, 1)),
        )
        calls = (
            card("Calls by part", (self.by_part, 1), _legend()),
            card("Calls by class", (self.by_class, 1), _legend()),
            card("Defect map", (self.map, 1)),
        )
        offsets = label("OFFSET BY BOARD:  ― TOLERANCE  - - CONTROL LIMITS", "title")
        self.setLayout(
            column(
                row(
                    (card("", self.product, self.span), 1),
                    *((card(title, figure), 1) for title, figure in self.figures.items()),
                ),
                (row(*((each, 1) for each in over_time)), 3),
                (row(*((each, 1) for each in calls)), 4),
                (card("", row(offsets, STRETCH, self.part, self.axis), (self.control, 1)), 3),
            )
        )
        self.axis.setMinimumWidth(170)

    def showEvent(self, _: object) -> None:
        self.load()

    def load(self) -> None:
        self._is_due = self._is_loading
        if not self._is_loading:
            self._is_loading, products = True, self.trends.products if self.trends else []
            chosen = products[self.product.currentIndex() :][:1]
            request = GetTrends(
                product=chosen[0].id if chosen else None,
                span_s=3600 * SPANS_H[self.span.currentText()],
                part=self.part.currentText(),
            )
            self._session.ask(self, request, self._show, self._show)

    def _note_change(self) -> None:
        self._is_due = True

    def _load_if_due(self) -> None:
        if self._is_due and self.isVisible():
            self.load()

    def _show(self, trends: Any) -> None:
        self._is_loading = False
        if not isinstance(trends, Trends):
            self._session.complain(trends)
            return
        self.trends, periods, total = trends, trends.periods, rates(*trends.periods)
        names = [" · ".join(filter(None, (p.name or "No recipe", p.cell))) for p in trends.products]
        is_first = self.product.count() == 0
        offer(self.product, [*names, "All products"])
        self.product.setCurrentIndex(
            len(names) if is_first and len(names) > 1 else self.product.currentIndex()
        )
        offer(self.part, trends.parts)
        has_parts = not math.isnan(total["ppm"])
        shown = (
            f"{sum(each.inspected for each in periods):,}",
            f"{sum(each.errors for each in periods):,}",
            f"{total['yield']:.1f}%",
            f"{total['reviewed']:.1f}%",
            f"{total['ppm']:,.0f} ppm" if has_parts else f"{total['a_board']:.2f}",
            f"{total['cycle']:.1f} s",
        )
        for figure, text in zip(self.figures.values(), shown, strict=True):
            figure.setText("—" if "nan" in text else text)
        times, each = [p.start_s for p in periods], [rates(p) for p in periods]
        self.yields.show_lines(
            times, *([r[k] for r in each] for k in ("yield", "reviewed")), top=100
        )
        self._false_title.setText(f"FALSE CALLS PER {'MILLION PARTS' if has_parts else 'BOARD'}")
        self.false_calls.show_lines(times, [r["ppm" if has_parts else "a_board"] for r in each])
        self.cycle.show_lines(times, [r["cycle"] for r in each])
        self.by_part.show_pareto(trends.by_part)
        self.by_class.show_pareto(trends.by_class)
        self.map.show_spots(trends)
        axis = _AXES[self.axis.currentText()]
        limit = "max_rotation_deg" if axis == "rotation_deg" else "max_offset_mm"
        values = np.array([getattr(offset, axis) for offset in trends.offsets])
        self.control.show_control(values, getattr(trends.offsets[-1], limit) if len(values) else 0)


def _legend() -> Any:
    marks = (("■ confirmed", theme.BAD), ("■ waiting", theme.QUIET), ("□ cleared", theme.ACCENT))
    labels = [label(text) for text, _ in marks]
    for each, (_, colour) in zip(labels, marks, strict=True):
        each.setStyleSheet(f"color: {colour}")
    return row(STRETCH, *labels)
