"""The review view: one key confirms, clears or renames the call on the screen."""

from functools import partial
from typing import Any

from qtpy.QtCore import Qt, QTimer
from qtpy.QtGui import QPainter
from qtpy.QtWidgets import QLineEdit, QWidget

from aoi_core.desk.recipes import Accept, AddEdit
from aoi_core.desk.records import Action, Archive, Boards, BoardSheet, Call, FindBoards, GetBoard
from aoi_core.errors import BadInput
from aoi_core.results import check_class_name, counted
from aoi_rqt.canvas import BoardCanvas
from aoi_rqt.crops import CropPair
from aoi_rqt.header import SignInDialog
from aoi_rqt.marks import draw_calls, draw_ignored, draw_sights
from aoi_rqt.review_queue import ReviewQueue
from aoi_rqt.session import Session
from aoi_rqt.widgets import (
    STRETCH,
    Table,
    button,
    card,
    choice,
    column,
    label,
    offer,
    row,
    side,
    spoken,
)

_STATES = {"": "", "confirmed": "✖ defect", "cleared": "✔ cleared"}
_QUICK_CLASSES, _BURST_MS = 9, 40


class ReviewView(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__(focusPolicy=Qt.FocusPolicy.StrongFocus)
        self._session, self.queue = session, ReviewQueue(session, self)
        self.sheet: BoardSheet | None = None
        self._wanted_scan, self._found = "", Boards(boards=[])
        self.table, self.crops = Table("Board", "Call", "", wide=1), CropPair()
        self.table.on_choice(self.queue.go_to)
        self.search = QLineEdit(placeholderText="Look up a serial", clearButtonEnabled=True)
        self.search.returnPressed.connect(self._look_up)
        self.search.textChanged.connect(lambda text: None if text else self._look_up())
        self.attempts, self.kind = choice(), choice(editable=True)
        self.attempts.activated.connect(self._open_attempt)
        self.attempts.hide()
        self.kind.lineEdit().setPlaceholderText("Another class")
        self.kind.lineEdit().returnPressed.connect(lambda: self._rename(self.kind.currentText()))
        self.canvas = BoardCanvas(session)
        self.canvas.overlay = self._draw
        self.canvas.clicked.connect(self._pick)
        self.title, self._count = label("", "large", wrap=True), label("", "quiet")
        self.about, self._keys = label("", "quiet", wrap=True), label("", "quiet", wrap=True)
        self.why = label("", wrap=True)
        self.history = Table("When", "Who", "Did", wide=2)
        self.confirm = button("Confirm (C)", partial(self._decide, "confirm"), "danger")
        self.clear = button("Clear (X)", partial(self._decide, "clear"), "primary")
        self.rename = button("Rename (R)", self._begin_renaming)
        self.undo = button("Undo (Z)", self.queue.undo)
        self.blink = button("Blink (B)", lambda: self.crops.blink(self.blink.isChecked()))
        self.masked = button("Mask (M)", lambda: self.crops.show_mask(self.masked.isChecked()))
        self.accept = button("Accept as a variant", self._accept)
        self.archive = button("Archive the picture", self._archive)
        self._lay_out()
        self._typed, self._typing = "", QTimer(self, singleShot=True, interval=_BURST_MS)
        self._typing.setTimerType(Qt.TimerType.PreciseTimer)
        self._typing.timeout.connect(self._on_typed)
        self.queue.changed.connect(self._refresh)
        session.badge_changed.connect(self._refresh)
        session.status_changed.connect(self._count_up)
        self.queue.refresh()
        self._refresh()

    def _lay_out(self) -> None:
        deciding = self.confirm, self.clear, self.rename, (self.kind, 1), self.undo
        for each in (self.blink, self.masked):
            each.setCheckable(True)
        for each in (*deciding[:3], self.undo, self.blink, self.masked, self.table, self.history):
            each.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        board = card("Board", (self.canvas, 1))
        told = card("Record", self.about, (self.history, 1), row(self.accept, self.archive))
        self.setLayout(
            row(
                side(380, card("Queue", self.search, self.attempts, (self.table, 1), self._count)),
                (
                    column(
                        row((self.title, 1), self.blink, self.masked),
                        self.why,
                        (self.crops, 5),
                        row(*deciding, STRETCH),
                        self._keys,
                        (row((board, 1), (told, 1)), 4),
                    ),
                    1,
                ),
            )
        )

    def keyPressEvent(self, event: Any) -> None:
        """A key that is held down must not clear calls that nobody has seen."""
        if by := {Qt.Key.Key_Up: -1, Qt.Key.Key_Down: 1}.get(event.key()):
            self.queue.go_to(min(self.queue.index + by, len(self.queue.calls) - 1))
        elif event.key() == Qt.Key.Key_Escape:
            self.setFocus()
        elif (self._typed + event.text()).strip() and not event.isAutoRepeat():
            self._typed += event.text()
            self._typing.start()

    def _on_typed(self) -> None:
        """Keys in a burst come from a barcode reader, and decide nothing."""
        typed, self._typed = self._typed, ""
        buttons = self.confirm, self.clear, self.rename, self.undo, self.blink, self.masked
        if len(typed) > 1:
            self.search.setText(typed.strip())
            self._look_up()
        elif (place := "cxrzbm".find(typed.lower())) >= 0:
            buttons[place].click()
        elif 0 <= (number := "123456789".find(typed)) < len(self.queue.classes):
            self._rename(self.queue.classes[number])

    def showEvent(self, _: object) -> None:
        self.setFocus()

    def _decide(self, action: Action, kind: str | None = None) -> None:
        if self._session.badge:
            self.queue.decide(action, kind)
        else:
            SignInDialog(self._session, self).open()

    def _begin_renaming(self) -> None:
        if self.kind.currentText():
            self._rename(self.kind.currentText())
        else:
            self.kind.setFocus()

    def _rename(self, kind: str) -> None:
        if not kind:
            return
        known = {spoken(each).casefold(): each for each in self.queue.classes}
        try:
            self._decide("rename", known.get(spoken(kind).casefold()) or check_class_name(kind))
        except BadInput as error:
            self._session.complain(error)
        self.kind.setCurrentText("")
        self.setFocus()

    def _accept(self) -> None:
        if (call := self.queue.current) and self.sheet:
            order = AddEdit(product=self.sheet.board.product, edit=Accept(call=call.id))
            words = "It is in the recipe's draft; try and release that in the recipe view."
            self._session.ask(self, order, lambda _: self._session.say(words))

    def _archive(self) -> None:
        if sheet := self.sheet:
            words = f"The full picture of {sheet.board.board} is kept for good."
            order = Archive(scan_id=sheet.board.scan_id)
            self._session.ask(self, order, lambda _: self._session.say(words))

    def _look_up(self) -> None:
        self.attempts.hide()
        if serial := self.search.text():
            self._session.ask(self, FindBoards(serial=serial), self._on_found)
        else:
            self.queue.pin(None)
        self.setFocus()

    def _on_found(self, found: Boards) -> None:
        self._found = found
        times = [
            f"{b.inspected_at.astimezone():%Y-%m-%d %H:%M:%S} · {b.verdict}" for b in found.boards
        ]
        self.attempts.clear()
        self.attempts.addItems(times)
        self.attempts.setVisible(bool(times))
        if times:
            self._open_attempt(0)
        else:
            self._session.complain(f"No board is called {self.search.text()}.")

    def _open_attempt(self, index: int) -> None:
        def show(sheet: BoardSheet) -> None:
            self._wanted_scan = sheet.board.scan_id
            self._on_sheet(sheet)
            self.queue.pin(sheet.calls)

        self._session.ask(self, GetBoard(scan_id=self._found.boards[index].scan_id), show)
        self.setFocus()

    def _on_sheet(self, sheet: BoardSheet) -> None:
        if sheet.board.scan_id == self._wanted_scan:
            self.sheet = sheet
            self.canvas.show_picture(sheet.picture)
            self._refresh()

    def _pick(self, x: float, y: float) -> None:
        for index, call in enumerate(self.queue.calls):
            box = call.box.grown(round(8 / self.canvas.zoom))
            if (
                call.scan_id == self._wanted_scan
                and box.x0 <= x <= box.x1
                and box.y0 <= y <= box.y1
            ):
                self.queue.go_to(index)

    def _count_up(self) -> None:
        status = self._session.status
        self._count.setText(f"{status.waiting} call(s) wait for review" if status else "")

    def _refresh(self) -> None:
        queue, call = self.queue, self.queue.current
        self.table.show_rows([(c.board, _named(c), _STATES[queue.state(c)]) for c in queue.calls])
        self.table.choose(queue.index)
        if queue.pictures is not self.crops.pictures:
            self.crops.show_pictures(queue.pictures, call.box if call else None)
        self._follow(call)
        self.title.setText(f"{_named(call)} · {call.board}" if call else "No call to review")
        self.why.setText(" · ".join(map(str, call.why)) if call else "")
        offer(self.kind, list(map(spoken, queue.classes)))
        quick = enumerate(map(spoken, queue.classes[:_QUICK_CLASSES]), start=1)
        self._keys.setText("   ".join(f"({number}) {name}" for number, name in quick))
        self.history.show_rows(
            [
                (f"{d.decided_at.astimezone():%m-%d %H:%M}", d.person, f"{d.action} {d.kind or ''}")
                for d in (call.history if call else ())
            ]
        )
        self.about.setText(_about(self.sheet, call))
        for each in (self.confirm, self.clear, self.rename):
            each.setEnabled(bool(call))
        self.undo.setEnabled(queue.can_undo)
        is_cleared = bool(call and call.decision == "cleared")
        self.accept.setEnabled(self._session.is_engineer and is_cleared)
        self.archive.setEnabled(bool(self.sheet))

    def _follow(self, call: Call | None) -> None:
        """Has the board of this call shown."""
        scan_id = call.scan_id if call else self._wanted_scan * self.queue.is_pinned
        if scan_id != self._wanted_scan:
            self._wanted_scan, self.sheet = scan_id, None
            self.canvas.show_picture(None)
            if scan_id:
                self._session.ask(self, GetBoard(scan_id=scan_id), self._on_sheet)
                self.queue.refresh()
        self.canvas.update()

    def _draw(self, painter: QPainter) -> None:
        latest, call = {each.id: each for each in self.queue.calls}, self.queue.current
        calls = [latest.get(each.id, each) for each in self.sheet.calls] if self.sheet else []
        if self.sheet:
            draw_ignored(painter, [each.box for each in self.sheet.board.not_inspected])
        draw_calls(painter, calls, self.canvas.zoom, call.id if call else -1)
        if call and calls:
            draw_sights(
                painter, call.box.grown(round(12 / self.canvas.zoom)), self.canvas.in_sight()
            )


def _named(call: Call) -> str:
    return " ".join(filter(None, (call.part, spoken(call.judged_kind))))


def _about(sheet: BoardSheet | None, call: Call | None) -> str:
    if not sheet:
        return ""
    board = sheet.board
    said = f", {spoken(call.kind)} with score {call.score:.2f}" if call else ""
    revisions = {
        "Recipe": board.recipe_revision,
        "Model": board.model_revision,
        "Classifier": board.classifier_revision,
    }
    lines = (
        f"{board.product} · {board.inspected_at.astimezone():%Y-%m-%d %H:%M:%S} · "
        f"{' '.join(board.serials) or board.board}",
        f"The machine said {board.verdict}{said}. {board.reason or ''}",
        " · ".join(f"{name} {revision}" for name, revision in revisions.items() if revision),
        board.not_inspected and f"Not inspected: {counted(board.not_inspected)}.",
        *board.notes,
    )
    return "\n".join(line for line in lines if line)
