"""All four views in one window, for where rqt is absent."""

import os
import signal
from collections.abc import Callable
from typing import Any

from qtpy.QtWidgets import QApplication, QTabWidget, QWidget

from aoi_core.errors import BadInput
from aoi_rqt.header import Header
from aoi_rqt.live import LiveView
from aoi_rqt.recipe import RecipeView
from aoi_rqt.review import ReviewView
from aoi_rqt.session import Link, Session
from aoi_rqt.theme import STYLE
from aoi_rqt.trends import TrendsView
from aoi_rqt.widgets import column, confirm

VIEWS: dict[str, Callable[[Session], Any]] = {
    "Live": LiveView,
    "Review": ReviewView,
    "Recipe": RecipeView,
    "Trends": TrendsView,
}


class StationWindow(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__(windowTitle="AOI station", styleSheet=STYLE)
        self.session, self.header, self.tabs = session, Header(session), QTabWidget()
        self.views = {name: view(session) for name, view in VIEWS.items()}
        for name, view in self.views.items():
            view.layout().setContentsMargins(0, 8, 0, 0)
            self.tabs.addTab(view, name)
        self.setLayout(column(self.header, (self.tabs, 1)))
        self.layout().setContentsMargins(12, 8, 12, 12)
        self.resize(1440, 900)
        self._may_lose = False
        session.status_changed.connect(self._count)

    def closeEvent(self, event: Any) -> None:
        if not self._may_lose and (count := self.session.flush()):
            event.ignore()
            confirm(self, f"{count} decision(s) have not reached the cell. Lose them?", self._lose)

    def _lose(self) -> None:
        self._may_lose = True
        self.close()

    def _count(self) -> None:
        waiting = self.session.status.waiting if self.session.status else 0
        self.tabs.setTabText(1, f"Review ({waiting})" if waiting else "Review")


def check_display() -> None:
    """Qt would abort."""
    if not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        raise BadInput("the station needs a screen, and DISPLAY is not set")


def show_station(link: Link, opened: Callable[[StationWindow], object] = lambda _: None) -> None:
    """Until it is closed, or interrupted."""
    application = QApplication.instance() or QApplication(["aoi"])
    application.setStyle("Fusion")
    window, stops = StationWindow(Session(link)), list[int]()

    def interrupted(number: int, _: object) -> None:
        stops.append(number)
        application.exit()

    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    handlers = {number: signal.signal(number, interrupted) for number in numbers}
    try:
        window.show()
        opened(window)
        application.exec()
    finally:
        window.session.close()
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if stops:
        raise KeyboardInterrupt
