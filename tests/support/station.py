"""Works a station's widgets as a person does."""

import time
from contextlib import contextmanager

from qtpy.QtCore import QPointF, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QDialog

from aoi_rqt.ros.link import link_to
from aoi_rqt.session import Session
from aoi_rqt.window import StationWindow

LEFT = Qt.MouseButton.LeftButton


def until(ready, timeout_s=60, every_s=0.02):
    """QTest's own wait would keep the station's threads from running."""
    end = time.monotonic() + timeout_s
    while not (value := ready()):
        assert time.monotonic() < end, "it did not happen in time"
        time.sleep(every_s)
        QApplication.processEvents()
    return value


def click(button):
    until(lambda: button.isEnabled() and button.isVisible())
    QTest.mouseClick(button, LEFT)


def drag(canvas, *points):
    """Through these golden pixels."""
    first, *rest = (canvas.screen_from_board().map(QPointF(*point)).toPoint() for point in points)
    QTest.mousePress(canvas, LEFT, pos=first)
    for point in rest:
        QTest.mouseMove(canvas, point)
    QTest.mouseRelease(canvas, LEFT, pos=[first, *rest][-1])


class Station(StationWindow):
    def view(self, name):
        self.activateWindow()
        self.tabs.setCurrentWidget(self.views[name])
        until(self.isActiveWindow)
        return self.views[name]

    def press(self, keys):
        """At once, so several are a barcode."""
        QTest.keyClicks(self.focusWidget(), keys)
        until(lambda: not self.views["Review"]._typing.isActive(), every_s=0.001)

    def dialog(self):
        return until(lambda: next((d for d in self.findChildren(QDialog) if d.isVisible()), None))

    def sign_in(self, person, password=""):
        if self.session.badge:
            click(self.header.sign_in)
        click(self.header.sign_in)
        dialog = self.dialog()
        dialog.person.setText(person)
        QTest.keyClicks(dialog.password, password)
        QTest.keyClick(dialog.password, Qt.Key.Key_Return)
        until(lambda: self.session.badge)

    def job(self, button, timeout_s=300):
        """Presses it, and waits for the work that it starts."""
        before = until(lambda: self.session.status).changes
        click(button)
        until(
            lambda: (s := self.session.status) and s.changes > before and not s.job.is_running,
            timeout_s,
        )
        assert self.session.status.job.error == ""


@contextmanager
def station_of(ros):
    application = QApplication.instance() or QApplication([])
    application.setStyle("Fusion")
    with link_to(ros.namespace, ros.domain_id) as link:
        window = Station(Session(link))
        window.show()
        try:
            until(lambda: window.session.status)
            yield window
        finally:
            window.session.close()
            window.hide()
            window.deleteLater()
