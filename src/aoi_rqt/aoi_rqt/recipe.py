"""The recipe view. Anyone may look; changes are an engineer's."""

from collections.abc import Callable
from typing import Any

from pydantic import ValidationError
from qtpy.QtGui import QPainter
from qtpy.QtWidgets import QCheckBox, QInputDialog, QProgressBar, QTabWidget, QWidget

from aoi_core.desk import recipes
from aoi_core.desk.recipes import GetGroups, GetRecipe, RecipeSheet
from aoi_core.desk.records import Board, Boards, BoardSheet, FindBoards, GetBoard
from aoi_core.geometry import Box
from aoi_rqt import marks
from aoi_rqt import recipe_tools as tools
from aoi_rqt.canvas import BoardCanvas, draw_stroke
from aoi_rqt.release import ReleasePanel
from aoi_rqt.session import Session
from aoi_rqt.widgets import Table, button, card, choice, column, confirm, label, offer, row, side


class RecipeView(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._new, self._boards = session, list[str](), list[Board]()
        self.sheet: RecipeSheet | None = None
        self._board: BoardSheet | None = None
        self._sighted: Box | None = None
        self._parts, self._is_loading, self._is_stale = marks.PartMarks(()), False, False
        self.product, self.source, self.log = choice(), choice("Golden image"), Table("")
        self.product.currentIndexChanged.connect(lambda _: self._on_product())
        self.source.activated.connect(self._on_source)
        self.overlay = QCheckBox("CAD overlay", checked=True)
        self.canvas = BoardCanvas(session, "No recipe yet: scan good boards, and teach")
        self.overlay.toggled.connect(lambda _: self.canvas.update())
        self.teaching = tools.Teaching(self._give, session.complain)
        self.ignoring, self.tolerances = tools.Ignoring(self._give), tools.Tolerances(self._give)
        self.painting = tools.Painting(self._give, self.canvas.update)
        self.learning, self.draft = tools.Learning(self._give), ReleasePanel(self._give, self._show)
        self._tools = self.teaching, self.ignoring, self.tolerances, self.painting, self.learning
        self.tabs, self.job = QTabWidget(objectName="tools"), label(wrap=True)
        self._bar, self.revision = QProgressBar(textVisible=False), label("", "quiet")
        self.new = button("New product", self._ask_for_a_name)
        self.roll_back = button("Roll back", self._roll_back)
        self._lay_out()
        self._connect()

    def _lay_out(self) -> None:
        for tool in self._tools:
            self.tabs.addTab(tool, tool.title)
        top = row((self.product, 2), self.new, (self.source, 3), self.overlay)
        self.setLayout(
            row(
                (column((card("", top, (self.canvas, 1)), 5), (self.draft, 2)), 1),
                side(
                    390,
                    (self.tabs, 3),
                    card("Work", self.job, self._bar),
                    (card("Revisions", (self.log, 1), row((self.revision, 1), self.roll_back)), 2),
                ),
            )
        )

    def _connect(self) -> None:
        self.canvas.overlay = self._draw
        self.canvas.boxed.connect(self.ignoring.add)
        self.canvas.painted.connect(self._paint)
        self.canvas.clicked.connect(self._pick)
        self.tabs.currentChanged.connect(lambda _: self._on_tool())
        self.painting.brush.valueChanged.connect(lambda _: self._refresh())
        self._session.status_changed.connect(self._on_status)
        self._session.records_changed.connect(self._load)
        self._session.badge_changed.connect(self._refresh)
        self._on_status()

    def showEvent(self, _: object) -> None:
        self._load()

    def add_product(self, name: str) -> None:
        if name := name.strip()[:60]:
            self._new.append(name)
            self._on_status()
            self.product.setCurrentText(name)
            self.tabs.setCurrentWidget(self.teaching)

    def _ask_for_a_name(self) -> None:
        dialog = QInputDialog(self, windowTitle="New product")
        dialog.setLabelText("The product's name")
        dialog.textValueSelected.connect(self.add_product)
        dialog.open()

    def _roll_back(self) -> None:
        question = "Make the revision before this one current again?"
        confirm(self, question, lambda: self._give(recipes.RollBack))

    def _give(self, kind: Any, then: Callable[[], object] = lambda: None, **fields: Any) -> None:
        try:
            order = kind(product=self.product.currentText(), **fields)
        except ValidationError as error:
            [first, *_] = error.errors()
            self._session.complain(f"{first['loc'][-1]}: {first['msg']}")
            return

        def done(_: object) -> None:
            then()
            if kind is recipes.Release:
                self._session.say(f"Released. {order.product} has it from the next board.")

        self._session.ask(self, order, done)

    def _on_product(self) -> None:
        self.sheet = None
        self.painting.forget()
        self.tolerances.choose(None)
        self._show("", None)
        self._load()

    def _on_tool(self) -> None:
        """Regions and parts lie in the golden image's pixels, and masks on boards."""
        if self.tabs.currentWidget() in (self.ignoring, self.tolerances):
            self._show("", None)
        elif self.tabs.currentWidget() is self.painting and self._boards and not self._board:
            self._show(self._boards[0].scan_id, None)
        self._load()
        self._refresh()

    def _on_status(self) -> None:
        if status := self._session.status:
            before = self.product.currentText()
            offer(self.product, list(dict.fromkeys(status.products + status.drafted + self._new)))
            if self.product.currentText() != before:
                self._on_product()
        job = status.job if status else None
        words = "Sign in as an engineer to make changes." * (not self._session.is_engineer)
        if job:
            ending = f"⚠ {job.error}" if job.error else " ".join(["done.", *job.notes])
            words = f"{job.title}: {job.phase if job.is_running else ending}"
        self.job.setText(words[:600])
        self._bar.setValue(round(100 * job.done) if job and job.is_running else 0)
        self._refresh()

    def _load(self) -> None:
        product, self._is_stale = self.product.currentText(), self._is_loading
        if self.isVisible() and product and not self._is_loading:
            self._is_loading, ask = True, self._session.ask
            ask(self, GetRecipe(product=product), self._on_sheet, self._on_sheet)
            ask(self, FindBoards(product=product), self._on_boards, lambda _: None)
            if self.tabs.currentWidget() is self.learning:
                ask(self, GetGroups(), self.learning.show_groups, lambda _: None)

    def _on_sheet(self, sheet: Any) -> None:
        self._is_loading = False
        if not isinstance(sheet, RecipeSheet):
            self._session.complain(sheet)
        elif sheet.product == self.product.currentText() and sheet != self.sheet:
            self.sheet, self._parts = sheet, marks.PartMarks(sheet.parts)
            self.log.show_rows([(words,) for words in reversed(sheet.log)])
            self.revision.setText(sheet.revision)
            for tool in self._tools:
                tool.show_sheet(sheet)
            if not self._board:
                self.canvas.show_picture(sheet.picture)
        if self._is_stale:
            self._load()
        self._refresh()

    def _on_boards(self, found: Boards) -> None:
        self._boards = [board for board in found.boards if board.verdict != "error"]
        offer(self.source, ["Golden image", *map(_told, self._boards)])

    def _on_source(self, index: int) -> None:
        self._show(self._boards[index - 1].scan_id if index else "", None)

    def _show(self, scan_id: str, box: Box | None) -> None:
        """A stored board, or with no scan ID the golden image."""

        def show(board: BoardSheet | None) -> None:
            self._board, self._sighted = board, box
            self.source.setCurrentText(_told(board.board) if board else "Golden image")
            shown = board or self.sheet
            self.canvas.show_picture(shown.picture if shown else None)
            if box:
                self.canvas.look_at(box)
            self._refresh()

        self._session.ask(self, GetBoard(scan_id=scan_id), show) if scan_id else show(None)

    def _refresh(self) -> None:
        status, sheet = self._session.status, self.sheet
        is_free = bool(status and not (status.job and status.job.is_running))
        may_act = self._session.is_engineer and is_free
        for tool in self._tools:
            tool.setEnabled(may_act and bool(sheet))
        self.new.setEnabled(may_act)
        self.roll_back.setEnabled(may_act and bool(sheet and len(sheet.log) > 1))
        self.draft.setEnabled(bool(sheet))
        if sheet:
            self.draft.show_sheet(sheet, may_act=may_act)
        wanted = self.tabs.currentWidget().on_canvas
        self.canvas.tool = wanted if may_act and (wanted == "brush") == bool(self._board) else "pan"
        self.canvas.brush_px = int(self.painting.brush.value())

    def _paint(self, points: list[tuple[float, float]]) -> None:
        if self._board:
            self.painting.paint(self._board.board.scan_id, points)

    def _pick(self, x: float, y: float) -> None:
        if not self._board and (part := self._parts.at(x, y)):
            self.tolerances.choose(part)
            self.tabs.setCurrentWidget(self.tolerances)
            self.canvas.update()

    def _draw(self, painter: QPainter) -> None:
        if board := self._board:
            for stroke in (s for s in self.painting.strokes if s.scan_id == board.board.scan_id):
                draw_stroke(painter, stroke.points, stroke.width_px)
            marks.draw_calls(painter, board.calls, self.canvas.zoom)
            if self._sighted:
                marks.draw_sights(painter, self._sighted.grown(12), self.canvas.in_sight())
        elif self.sheet:
            if self.overlay.isChecked():
                chosen = self.tolerances.part.name if self.tolerances.part else ""
                self._parts.draw(painter, self.canvas.in_sight(), chosen)
            marks.draw_ignored(painter, self.sheet.ignored)


def _told(board: Board) -> str:
    return f"{board.inspected_at.astimezone():%m-%d %H:%M:%S} · {board.board} · {board.verdict}"
