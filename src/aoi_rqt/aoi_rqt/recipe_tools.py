"""The recipe view's tools: teach, ignore, tolerances, masks and learning."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qtpy.QtCore import QSize
from qtpy.QtGui import QIcon, QPixmap
from qtpy.QtWidgets import QFileDialog, QFrame, QLineEdit, QListWidget, QListWidgetItem

from aoi_core.desk import recipes
from aoi_core.desk.recipes import AddEdit, DrawnPart, Groups, RecipeSheet, Stroke, Upload
from aoi_core.desk.request import MAX_REQUEST_BYTES
from aoi_core.errors import BadInput
from aoi_core.geometry import Box
from aoi_rqt.canvas import Tool as CanvasTool
from aoi_rqt.widgets import STRETCH, Table, button, choice, column, decoded, label, number, row

Give = Callable[..., None]
"""Sends an order of this type and with these fields, for the product on the screen."""
MAX_UPLOAD_BYTES = MAX_REQUEST_BYTES // 4


class Tool(QFrame):
    title: str
    on_canvas: CanvasTool = "pan"

    def __init__(self, give: Give, hint: str) -> None:
        super().__init__(objectName="card")
        self.give, self.hint = give, label(hint, "quiet", wrap=True)

    def fill(self, *items: Any) -> None:
        self.setLayout(column(self.hint, *items))
        self.layout().setContentsMargins(12, 10, 12, 12)

    def show_sheet(self, sheet: RecipeSheet) -> None:
        pass


class Teaching(Tool):
    title = "Teach"

    def __init__(self, give: Give, complain: Callable[[str], object]) -> None:
        super().__init__(give, "Lay a good board in the cell, and scan it. Five are usual.")
        self.size_mm = number(100, 5, 2000, "mm wide", 1), number(80, 5, 2000, "mm high", 1)
        self.scan, self.count = button("Scan a good board", self._scan), label()
        self.placement = QLineEdit(placeholderText="Placement file, optional")
        self.bom = QLineEdit(placeholderText="BOM, optional")
        self.teach, self._complain = button("Teach", self._teach, "primary"), complain
        files = (
            row((field, 1), button("…", lambda field=field: self._browse(field)))  # type: ignore[misc]
            for field in (self.placement, self.bom)
        )
        self.fill(
            row(*self.size_mm), row(self.scan, self.count, STRETCH), *files, self.teach, STRETCH
        )

    def show_sheet(self, sheet: RecipeSheet) -> None:
        self.count.setText(f"{sheet.good_boards} scanned")
        self.teach.setEnabled(sheet.good_boards > 0)
        for field in self.size_mm:
            field.setVisible(not sheet.picture)

    def _browse(self, field: QLineEdit) -> None:
        field.setText(QFileDialog.getOpenFileName(self)[0] or field.text())

    def _scan(self) -> None:
        self.give(recipes.ScanGoodBoard, size_mm=[field.value() for field in self.size_mm])

    def _teach(self) -> None:
        try:
            self.give(recipes.Teach, placement=_upload(self.placement), bom=_upload(self.bom))
        except (OSError, BadInput) as error:
            self._complain(str(error))


def _upload(field: QLineEdit) -> Upload | None:
    if not field.text():
        return None
    path = Path(field.text()).expanduser()
    if not path.is_file() or path.stat().st_size > MAX_UPLOAD_BYTES:
        raise BadInput(f"{path}: not a file of up to {MAX_UPLOAD_BYTES // 10**6} MB")
    is_plain = path.suffix[1:].isalnum() and path.suffix.isascii() and len(path.suffix) < 10
    return Upload(suffix=path.suffix * is_plain, content=path.read_bytes())


class Ignoring(Tool):
    title, on_canvas = "Ignore", "box"

    def __init__(self, give: Give) -> None:
        super().__init__(give, "Drag a box on the golden image. Nothing in it will be inspected.")
        self.table, self._boxes = Table(""), list[Box]()
        self.fill((self.table, 1), button("Inspect it again", self._again))

    def show_sheet(self, sheet: RecipeSheet) -> None:
        self._boxes = sheet.ignored
        self.table.show_rows([(f"{b.width}x{b.height} px at {b.x0}, {b.y0}",) for b in self._boxes])

    def add(self, box: Box) -> None:
        self.give(AddEdit, edit=recipes.Ignore(box=box))

    def _again(self) -> None:
        if (index := self.table.currentIndex().row()) >= 0:
            self.give(AddEdit, edit=recipes.Ignore(box=self._boxes[index], again=True))


class Tolerances(Tool):
    title = "Tolerance"

    def __init__(self, give: Give) -> None:
        super().__init__(give, "Click a part, and set how far it may lie from its place.")
        self.part: DrawnPart | None = None
        self.name, self.offset = label("", "large", wrap=True), number(0.1, 0.001, 10, "mm", 3)
        self.rotation = number(10, 0.1, 45, "°", 1)
        self.for_part = button("Set for this part", lambda: self._set("name"))
        self.for_package = button("For its package", lambda: self._set("package"))
        self.fill(
            self.name,
            row(self.offset, self.rotation),
            row(self.for_part, self.for_package),
            STRETCH,
        )
        self.choose(None)

    def choose(self, part: DrawnPart | None) -> None:
        self.part = part
        self.name.setText(f"{part.name} {part.package} {part.value}" if part else "")
        self.for_part.setEnabled(bool(part))
        self.for_package.setEnabled(bool(part and part.package))
        if part:
            self.offset.setVisible(part.offset_mm is not None)
            self.offset.setValue(part.offset_mm or 0)
            self.rotation.setValue(part.rotation_deg)

    def _set(self, key: str) -> None:
        offset_mm = None if self.offset.isHidden() else self.offset.value()
        limits = {"offset_mm": offset_mm, "rotation_deg": self.rotation.value()}
        self.give(AddEdit, edit=recipes.Tolerance(name=getattr(self.part, key), **limits))


class Painting(Tool):
    title, on_canvas = "Masks", "brush"

    def __init__(self, give: Give, changed: Callable[[], object]) -> None:
        hint = "Choose a board above, and paint over about five defects of one kind, whole."
        super().__init__(give, hint)
        self.strokes, self._changed = list[Stroke](), changed
        self.name = QLineEdit(placeholderText="The class's name", maxLength=60)
        self.brush, self.add = number(10, 1, 200, "px brush"), button("Add to the draft", self._add)
        self.fill(
            row((self.name, 1), self.brush),
            row(button("Undo a stroke", self._undo), self.add),
            STRETCH,
        )

    def paint(self, scan_id: str, points: list[tuple[float, float]]) -> None:
        self.strokes.append(
            Stroke(scan_id=scan_id, points=points, width_px=int(self.brush.value()))
        )
        self._changed()

    def forget(self) -> None:
        self.strokes = []
        self._changed()

    def _undo(self) -> None:
        del self.strokes[-1:]
        self._changed()

    def _add(self) -> None:
        masks = {"edit": "masks", "name": self.name.text(), "strokes": self.strokes}
        self.give(AddEdit, edit=masks, then=self.forget)


class Learning(Tool):
    title = "Classes"

    def __init__(self, give: Give) -> None:
        super().__init__(give, "Name a group of unknown defects. Select any that do not belong.")
        self._groups, self.group = Groups(groups=[]), choice()
        self.group.currentIndexChanged.connect(self._show_group)
        self.crops = QListWidget(iconSize=QSize(72, 72), viewMode=QListWidget.ViewMode.IconMode)
        self.crops.setSelectionMode(QListWidget.SelectionMode.MultiSelection)
        self.crops.setMovement(QListWidget.Movement.Static)
        self.name = QLineEdit(placeholderText="The class's name", maxLength=60)
        self.regroup = button("Group the unknowns", lambda: give(recipes.GroupUnknowns))
        self.learn = button("Learn it", self._learn, "primary", enabled=False)
        self.judged = button("Learn from the review", lambda: give(recipes.LearnJudged))
        self.fill(
            row(self.regroup, (self.group, 1)),
            (self.crops, 1),
            row((self.name, 1), self.learn),
            self.judged,
        )

    def show_groups(self, groups: Groups) -> None:
        if groups != self._groups:
            self._groups = groups
            self.group.clear()
            self.group.addItems([f"{n}: {g.size} crops" for n, g in enumerate(groups.groups, 1)])
        self.learn.setEnabled(bool(groups.groups))

    def _show_group(self, index: int) -> None:
        self.crops.clear()
        for file in self._groups.groups[index].crops if index >= 0 else ():
            self.crops.addItem(QListWidgetItem(QIcon(QPixmap.fromImage(decoded(file))), ""))

    def _learn(self) -> None:
        group = self._groups.groups[self.group.currentIndex()].name
        without = [self.crops.row(item) for item in self.crops.selectedItems()]
        self.give(recipes.NameGroup, group=group, name=self.name.text(), without=without)
