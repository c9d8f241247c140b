"""The line above every view: the cell, the latest message, and who is signed in."""

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QDialog, QLineEdit, QWidget

from aoi_core.desk.request import Badge, SignIn
from aoi_rqt.session import Session
from aoi_rqt.widgets import STRETCH, button, column, label, row

MESSAGE_MS = 12_000


class SignInDialog(QDialog):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent, windowTitle="Sign in", minimumWidth=340)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._session, self._trouble = session, label("", "trouble", wrap=True)
        self.person = QLineEdit(session.badge.person if session.badge else "", maxLength=60)
        self.password = QLineEdit(echoMode=QLineEdit.EchoMode.Password)
        self.setLayout(
            column(
                *(label("Name"), self.person, label("Password, for engineers"), self.password),
                self._trouble,
                row(STRETCH, button("Sign in", self._send, "primary", default=True)),
            )
        )
        self.layout().setContentsMargins(16, 16, 16, 16)

    def _send(self) -> None:
        if not self.person.text().strip():
            self._trouble.setText("Give your name; it is kept with your decisions.")
            return
        request = SignIn(person=self.person.text(), password=self.password.text())
        self._session.ask(self, request, self._signed, lambda e: self._trouble.setText(str(e)))

    def _signed(self, badge: Badge) -> None:
        self._session.sign(badge)
        self.accept()


class Header(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._cell, self._who = session, label("", "quiet"), label()
        self.message = label(wrap=True)
        self.sign_in = button("Sign in", self._sign, focusPolicy=Qt.FocusPolicy.NoFocus)
        self._fading = QTimer(self, singleShot=True, interval=MESSAGE_MS)
        self._fading.timeout.connect(self.message.clear)
        self.setLayout(row(self._cell, (self.message, 1), self._who, self.sign_in))
        self.layout().setSpacing(16)
        session.said.connect(self._say)
        session.status_changed.connect(self._refresh)
        session.badge_changed.connect(self._refresh)
        self._refresh()

    def _sign(self) -> None:
        if self._session.badge:
            self._session.sign(None)
        else:
            SignInDialog(self._session, self).open()

    def _say(self, words: str, is_trouble: bool) -> None:
        self.message.setObjectName("trouble" if is_trouble else "")
        self.message.setStyleSheet("/* Has the new name's style applied. */")
        self.message.setText("⚠ " * is_trouble + words[:400])
        self._fading.start()

    def _refresh(self) -> None:
        session, badge = self._session, self._session.badge
        state = session.status.state if session.status else "no connection"
        unsent = f" · {len(session.unsent)} decision(s) not stored yet" * bool(session.unsent)
        self._cell.setText(f"Cell {session.link.name} · {state}{unsent}")
        role = "engineer" if session.is_engineer else "operator"
        self._who.setText(f"{badge.person} · {role}" if badge else "")
        self.sign_in.setText("Sign out" if badge else "Sign in")
