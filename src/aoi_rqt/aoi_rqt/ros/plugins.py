"""The views as rqt plugins. They share one session, so a person signs in once."""

import os
from contextlib import ExitStack
from typing import Any, ClassVar

from qtpy.QtWidgets import QMessageBox, QVBoxLayout, QWidget
from rqt_gui_py.plugin import Plugin

from aoi_rqt.header import Header
from aoi_rqt.ros.link import link_to
from aoi_rqt.session import Session
from aoi_rqt.theme import STYLE
from aoi_rqt.window import VIEWS

NAMESPACE_VARIABLE = "AOI_NAMESPACE"


class _View(Plugin):
    _open: ClassVar[list["_View"]] = []
    _shared: ClassVar[ExitStack] = ExitStack()

    def __init__(self, context: Any) -> None:
        super().__init__(context)
        self.setObjectName(name := type(self).__name__)
        if _View._open:
            self.session: Session = _View._open[0].session
        else:
            link = self._shared.enter_context(link_to(os.environ.get(NAMESPACE_VARIABLE, "aoi")))
            self.session = Session(link)
            self._shared.callback(self.session.close)
        _View._open.append(self)
        page = QWidget(windowTitle=name, styleSheet=STYLE)
        layout = QVBoxLayout(page)
        layout.addWidget(Header(self.session))
        layout.addWidget(VIEWS[name](self.session), 1)
        page.setObjectName(f"aoi_{name.lower()}")
        context.add_widget(page)

    def shutdown_plugin(self) -> None:
        _View._open.remove(self)
        if _View._open:
            return
        # rqt lets no plugin refuse to close.
        choices = QMessageBox.StandardButton
        while count := self.session.flush():
            words = f"{count} decision(s) have not reached the cell."
            if (
                QMessageBox.warning(None, "AOI", words, choices.Retry | choices.Discard)
                == choices.Discard
            ):
                break
        self._shared.close()


class Live(_View):
    pass


class Review(_View):
    pass


class Recipe(_View):
    pass


class Trends(_View):
    pass
