"""The small pieces that the views are put together from. Users' text is shown as plain text."""

from collections.abc import Callable, Sequence
from typing import Any

from qtpy.QtCore import QRectF, Qt
from qtpy.QtGui import QColor, QImage, QPainter
from qtpy.QtWidgets import (
    QAbstractItemView,
    QComboBox,
    QDoubleSpinBox,
    QFrame,
    QHBoxLayout,
    QHeaderView,
    QLabel,
    QLayout,
    QMessageBox,
    QPushButton,
    QSizePolicy,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from aoi_rqt import theme

STRETCH = None


def label(text: str = "", style: str = "", *, wrap: bool = False) -> QLabel:
    """One that wraps takes the width that it is given, however long its words are."""
    made = QLabel(objectName=style, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    made.setText(text)
    if wrap:
        policy = made.sizePolicy()
        policy.setHorizontalPolicy(QSizePolicy.Policy.Ignored)
        made.setSizePolicy(policy)
    return made


def button(text: str, act: Callable[[], object], style: str = "", **more: Any) -> QPushButton:
    made = QPushButton(text, objectName=style, **more)
    made.clicked.connect(lambda *_: act())
    return made


def number(value: float, low: float, high: float, unit: str, digits: int = 0) -> QDoubleSpinBox:
    made = QDoubleSpinBox(decimals=digits, minimum=low, maximum=high, suffix=f" {unit}")
    made.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
    made.setValue(value)
    return made


def choice(*items: str, editable: bool = False) -> QComboBox:
    made = QComboBox(editable=editable, minimumContentsLength=8)
    made.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    made.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
    made.addItems(items)
    return made


def offer(box: QComboBox, items: Sequence[str]) -> None:
    """Keeps what is chosen or typed, and tells nobody."""
    if list(items) != [box.itemText(n) for n in range(box.count())]:
        chosen = box.currentText()
        box.blockSignals(True)
        box.clear()
        box.addItems(items)
        if chosen or box.isEditable():
            box.setCurrentText(chosen)
        box.blockSignals(False)


def _filled(layout: Any, items: Sequence[Any]) -> Any:
    """An item is a widget, a layout, `STRETCH`, or one of those with its share of the room."""
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(8)
    for each in items:
        item, share = each if isinstance(each, tuple) else (each, 0)
        if item is STRETCH:
            layout.addStretch(1)
        else:
            (layout.addLayout if isinstance(item, QLayout) else layout.addWidget)(item, share)
    return layout


def row(*items: Any) -> QHBoxLayout:
    return _filled(QHBoxLayout(), items)


def column(*items: Any) -> QVBoxLayout:
    return _filled(QVBoxLayout(), items)


def card(title: str, *items: Any) -> QFrame:
    frame = QFrame(objectName="card")
    frame.setLayout(column(*[label(title.upper(), "title")] * bool(title), *items))
    frame.layout().setContentsMargins(12, 10, 12, 12)
    return frame


def side(width: int, *items: Any) -> QWidget:
    made = QWidget()
    made.setFixedWidth(width)
    made.setLayout(column(*items))
    return made


class Table(QTreeWidget):
    def __init__(self, *headings: str, wide: int = 0) -> None:
        """The column `wide` takes the room that is left."""
        super().__init__(rootIsDecorated=False, uniformRowHeights=True)
        self.setHeaderLabels(headings)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.header().setStretchLastSection(False)
        self.header().setMaximumSectionSize(130)
        self.header().setResizeContentsPrecision(30)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.header().setSectionResizeMode(wide, QHeaderView.ResizeMode.Interactive)
        self.setHeaderHidden(not any(headings))
        self._wide, self.rows = wide, list[Sequence[str]]()

    def show_rows(self, rows: Sequence[Sequence[str]]) -> None:
        """Changes only what differs, so that the scroll position stays."""
        self.blockSignals(True)
        for index, cells in enumerate(rows):
            if index >= len(self.rows):
                self.addTopLevelItem(QTreeWidgetItem(list(cells)))
            elif cells != self.rows[index]:
                for place, text in enumerate(cells):
                    self.topLevelItem(index).setText(place, text)
        for index in reversed(range(len(rows), len(self.rows))):
            self.takeTopLevelItem(index)
        self.rows = list(rows)
        self.blockSignals(False)
        self._fit()

    def choose(self, index: int) -> None:
        self.blockSignals(True)
        self.setCurrentItem(self.topLevelItem(index))
        self.blockSignals(False)

    def on_choice(self, act: Callable[[int], object]) -> None:
        self.itemClicked.connect(lambda item, _: act(self.indexOfTopLevelItem(item)))

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        header = self.header()
        others = sum(header.sectionSize(n) for n in range(header.count()) if n != self._wide)
        header.setMaximumSectionSize(max(130, self.viewport().width() - others))
        header.resizeSection(self._wide, self.viewport().width() - others)


def decoded(file: bytes | None) -> QImage:
    return QImage.fromData(file or b"")


class PictureBox(QWidget):
    """Shows a picture as large as fits."""

    def __init__(self, blank: str = "") -> None:
        super().__init__(minimumWidth=120, minimumHeight=90)
        self.image, self.blank = QImage(), blank

    def show_image(self, image: QImage) -> None:
        self.image = image
        self.update()

    def paintEvent(self, _: Any) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.GROUND))
            if self.image.isNull():
                painter.setPen(QColor(theme.QUIET))
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, self.blank)
                return
            zoom = min(self.width() / self.image.width(), self.height() / self.image.height())
            place = QRectF(0, 0, zoom * self.image.width(), zoom * self.image.height())
            place.moveCenter(QRectF(self.rect()).center())
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(place, self.image)


def confirm(parent: QWidget, question: str, then: Callable[[], object]) -> None:
    box = QMessageBox(parent, textFormat=Qt.TextFormat.PlainText, text=question)
    yes = box.addButton(QMessageBox.StandardButton.Yes)
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.No))
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    yes.clicked.connect(lambda *_: then())
    box.open()


def spoken(kind: str) -> str:
    return kind.replace("_", " ")
