"""The live view: the verdict, the board filling in, the camera, and the cell's controls."""

from datetime import datetime
from functools import partial
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QImage, QPainter
from qtpy.QtWidgets import QLineEdit, QWidget

from aoi_core.desk import live
from aoi_core.desk.live import Disk, GetStatus, Jog, Jogged, Scanning
from aoi_core.desk.records import BoardSheet, Call, GetBoard, Picture
from aoi_core.geometry import Box
from aoi_rqt import theme
from aoi_rqt.banner import Banner, look_of
from aoi_rqt.canvas import BoardCanvas, pen, rectangle
from aoi_rqt.marks import draw_calls
from aoi_rqt.session import Session
from aoi_rqt.widgets import (
    PictureBox,
    Table,
    button,
    card,
    choice,
    column,
    decoded,
    label,
    number,
    offer,
    row,
    side,
)


class SetUp(QWidget):
    """Jog and lights, for engineers."""

    def __init__(self, session: Session, camera: PictureBox) -> None:
        super().__init__(objectName="bare")
        self._session, self._camera, self._is_moving = session, camera, False
        self.step, self.place = number(5, 0.01, 500, "mm", 2), label("", "quiet")
        self.light = choice("All rings", "Red on", "Green on", "Blue on")
        self.light.activated.connect(lambda *_: self._jog())
        arrows = {"X-": (-1, 0), "X+": (1, 0), "Y-": (0, -1), "Y+": (0, 1)}
        places = {"Origin": "origin", "Target": "target", "White": "white_tile"}
        self.setLayout(
            column(
                row(
                    *(button(text, partial(self._jog, "", way)) for text, way in arrows.items()),
                    self.step,
                ),
                row(
                    *(button(text, partial(self._jog, to)) for text, to in places.items()),
                    self.light,
                ),
                self.place,
            )
        )

    def _jog(self, start: Any = "", way: tuple[int, int] = (0, 0)) -> None:
        """Clicks do not queue up, or the stage would go on moving after the last."""
        if not self._is_moving:
            self._is_moving, step = True, self.step.value()
            light: Any = ("", "red", "green", "blue")[self.light.currentIndex()]
            order = Jog(start=start, step_mm=(way[0] * step, way[1] * step), light=light)
            self._session.ask(self, order, self._arrived, self._arrived)

    def _arrived(self, reply: Jogged | Any) -> None:
        self._is_moving = False
        if isinstance(reply, Jogged):
            self._camera.show_image(decoded(reply.jpeg))
            self.place.setText("At X {:.2f}, Y {:.2f} mm".format(*reply.position_mm))
        else:
            self._session.complain(reply)


class LiveView(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._frame, self._shown_scan = session, 0, ""
        self._scanning: Scanning | None = None
        self.pieces, self._calls = list[tuple[Box, QImage]](), list[Call]()
        self.banner, self.camera = Banner(), PictureBox("No picture yet")
        self.canvas = BoardCanvas(session, "No board yet")
        self.canvas.overlay = self._draw
        self.product, self.health = choice(), Table("", "", wide=1)
        self.board = QLineEdit(placeholderText="Name or barcode", maxLength=500)
        self.start = button("Start", self._start, "primary")
        self.board.returnPressed.connect(self._on_enter)
        self.stop = button("Stop", session.stop_cell, "danger")
        self.recover = button("Recover", lambda: session.ask(self, live.Recover()))
        self.release = button("Release as failed", partial(self._direct, "release"))
        self.pause = button("Pause", lambda: self._direct(self.pause.text().lower()))
        self.save = button("Save the black box", self._save)
        self.disk, self._trouble = label("", "quiet", wrap=True), label("", "trouble", wrap=True)
        self.set_up = SetUp(session, self.camera)
        # A barcode reader's keys must reach the name, and never press a button.
        buttons = self.start, self.pause, self.release, self.stop, self.recover
        for each in (*buttons, self.save, self.product, self.health):
            each.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        controls = row(*buttons)
        self.setLayout(
            row(
                (column((self.banner, 1), (card("Board", (self.canvas, 1)), 3)), 1),
                side(
                    400,
                    card("Run", row((self.product, 2), (self.board, 3)), controls, self._trouble),
                    (card("Camera", (self.camera, 1)), 3),
                    (card("Health", (self.health, 1), row((self.disk, 1), self.save)), 2),
                    card("Set-up, for engineers", self.set_up),
                ),
            )
        )
        session.status_request = self._request
        self.destroyed.connect(lambda *_: setattr(session, "status_request", GetStatus))
        session.status_changed.connect(self._refresh)
        session.badge_changed.connect(self._enable)
        self._refresh()

    def showEvent(self, _: object) -> None:
        self.board.setFocus()

    def _request(self) -> GetStatus:
        return GetStatus(
            with_pictures=self.isVisible(),
            scan_seen=self._scanning.scan_id if self._scanning else "",
            pieces_seen=len(self.pieces),
            frame_seen=self._frame,
        )

    def _on_enter(self) -> None:
        """The next barcode must replace this one, and not be added to it."""
        self.board.selectAll()
        if self.start.isEnabled():
            self._start()
        else:
            self._session.complain(f"{self.board.text()} was not started: the cell is not ready.")

    def _start(self) -> None:
        name = self.board.text() or f"{datetime.now():%Y%m%d-%H%M%S}"
        order = live.Start(board=name, product=self.product.currentText())
        self._session.ask(self, order, lambda _: self.board.clear())

    def _direct(self, order: Any) -> None:
        self._session.ask(self, live.DirectLine(order=order))

    def _save(self) -> None:
        say = self._session.say
        self._session.ask(self, live.SaveBlackBox(), lambda bag: say(f"Saved as {bag.path}"))

    def _enable(self) -> None:
        status = self._session.status
        state, line = (status.state, status.line) if status else ("", None)
        is_fed = bool(status and status.is_fed)
        self.start.setEnabled(state == "ready" and not is_fed)
        self.recover.setEnabled(state in ("ready", "waiting", "waiting for a reset"))
        for each in (self.start, self.product, self.board):
            each.setHidden(is_fed)
        self.pause.setHidden(not line)
        self.pause.setText("Resume" if line and line.paused else "Pause")
        self.release.setHidden(not (line and line.phase == "holding"))
        self.set_up.setEnabled(self._session.is_engineer and bool(state))

    def _refresh(self) -> None:
        status = self._session.status
        self._enable()
        self.banner.show_look(look_of(status))
        self._trouble.setText(status.trouble if status else "")
        self._trouble.setVisible(bool(self._trouble.text()))
        ill = [(f"⚠ {h.name}", h.message) for h in status.health if not h.is_well] if status else []
        well = [(f"✔ {h.name}", h.message) for h in status.health if h.is_well] if status else []
        self.health.show_rows(ill + well)
        if not status:
            return
        offer(self.product, status.products)
        self.disk.setText(_told(status.disk))
        if status.camera:
            self._frame = status.frame
            self.camera.show_image(decoded(status.camera))
        if scanning := status.scanning:
            self._follow(scanning, is_under_way=status.state == "busy")
        if status.latest and status.latest.scan_id != self._shown_scan and status.state != "busy":
            self._shown_scan = status.latest.scan_id
            self._session.ask(self, GetBoard(scan_id=self._shown_scan), self._show, lambda _: None)

    def _follow(self, scanning: Scanning, *, is_under_way: bool) -> None:
        if not self._scanning or self._scanning.scan_id != scanning.scan_id:
            self.pieces = []
            if is_under_way:
                self._calls = []
                self.canvas.show_picture(Picture(size=scanning.size, overview=b""))
        self._scanning = scanning
        self.pieces += [(piece.core, decoded(piece.jpeg)) for piece in scanning.pieces]
        if scanning.pieces:
            self.canvas.update()

    def _show(self, sheet: BoardSheet) -> None:
        """A board that broke off keeps the pieces that were scanned of it."""
        status, scan_id = self._session.status, sheet.board.scan_id
        is_own = self._scanning and self._scanning.scan_id == scan_id
        if status and status.inspecting is None and (sheet.picture or not is_own):
            self._calls = sheet.calls
            self.canvas.show_picture(sheet.picture)

    def _draw(self, painter: QPainter) -> None:
        if self._scanning and self.canvas.picture and not self.canvas.picture.overview:
            painter.setPen(pen(theme.LINE, 1))
            painter.setBrush(QColor(theme.PANEL))
            for core in self._scanning.cores:
                painter.drawRect(rectangle(core))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
            for core, image in self.pieces:
                painter.drawImage(rectangle(core), image)
        draw_calls(painter, self._calls, self.canvas.zoom)


def _told(disk: Disk | None) -> str:
    if not disk:
        return ""
    days = "" if disk.days is None else f", {min(disk.days, 9999):,.0f} days left"
    return f"Disk: {disk.free_gb:,.0f} GB free{days}"
