"""A station's connection and who is at it. No call to the cell is made on the screen's thread."""

import secrets
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Protocol

from qtpy import compat
from qtpy.QtCore import QCoreApplication, QObject, Qt, QTimer, Signal

from aoi_core.clock import Deadline
from aoi_core.desk.live import GetStatus, Status
from aoi_core.desk.records import Call, Decide
from aoi_core.desk.request import Badge, Reply, Request
from aoi_core.errors import AoiError, BadInput, NotAllowed

POLL_MS, RETRY_S, LAST_DECISIONS_S = 250, 1.0, 3
Failed = Callable[[AoiError], object]


class Link(Protocol):
    name: str

    def ask(self, request: Request[Reply], token: str = "") -> Reply: ...
    def stop(self) -> None: ...
    def close(self) -> None: ...


class Session(QObject):
    status_changed = Signal()
    records_changed = Signal()
    badge_changed = Signal()
    decided = Signal(object, object)
    """The request, and the call as it then stands; None if it was refused."""
    said = Signal(str, bool)
    """Words for the person, and whether they tell of trouble."""
    _answered = Signal(object)

    def __init__(self, link: Link) -> None:
        super().__init__()
        self.link, self.id = link, secrets.token_hex(8)
        self.status: Status | None = None
        """None while the cell does not answer."""
        self.badge: Badge | None = None
        self.status_request: Callable[[], GetStatus] = GetStatus
        self.unsent = list[Decide]()
        # A slow request of one kind must not keep another waiting.
        self._lanes = {
            name: ThreadPoolExecutor(threads)
            for name, threads in {"": 3, "tiles": 2, "status": 1, "decisions": 1, "stop": 1}.items()
        }
        self._is_polling, self._closed = False, threading.Event()
        self._answered.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        self._timer = QTimer(self, interval=POLL_MS, timeout=self._poll)
        self._timer.start()

    @property
    def is_engineer(self) -> bool:
        return bool(self.badge and self.badge.token)

    def sign(self, badge: Badge | None) -> None:
        self.badge = badge
        self.badge_changed.emit()

    def ask(
        self,
        owner: QObject,
        request: Request[Reply],
        then: Callable[[Reply], object] = lambda _: None,
        failed: Failed | None = None,
        *,
        lane: str = "",
    ) -> None:
        """`then` or `failed` is called on the screen's thread, if `owner` is still there."""
        work = partial(self.link.ask, request, self.badge.token if self.badge else "")
        self._submit(lane, owner, work, then, failed or self.complain)

    def stop_cell(self) -> None:
        self._submit("stop", self, self.link.stop, lambda _: self.say("Stopped."), self.complain)

    def decide(self, request: Decide) -> None:
        """In order, and again and again until the cell has it."""

        def send() -> Call:
            while True:
                try:
                    return self.link.ask(request)
                except BadInput:
                    raise
                except AoiError:
                    if self._closed.wait(RETRY_S):
                        raise

        def done(call: Call | None) -> None:
            self.unsent.remove(request)
            self.decided.emit(request, call)

        def refused(error: AoiError) -> None:
            self.complain(error)
            done(None)

        self.unsent.append(request)
        self._submit("decisions", self, send, done, refused)

    def say(self, words: str) -> None:
        self.said.emit(words, False)

    def complain(self, error: AoiError | str) -> None:
        if isinstance(error, NotAllowed) and self.badge:
            self.sign(Badge(person=self.badge.person))
        self.said.emit(str(error), True)

    def flush(self) -> int:
        """Gives the last decisions a moment to arrive, and tells how many have not."""
        sent, deadline = self._lanes["decisions"].submit(bool), Deadline(LAST_DECISIONS_S)
        while not (sent.done() or deadline.passed):
            self._closed.wait(0.01)
        QCoreApplication.sendPostedEvents()
        return len(self.unsent)

    def close(self) -> None:
        if not self._closed.is_set():
            self._timer.stop()
            self.flush()
            self._closed.set()
            self.link.close()
            for lane in self._lanes.values():
                lane.shutdown(cancel_futures=True)

    def _submit(
        self, lane: str, owner: QObject, work: Callable[[], Any], then: Any, failed: Failed
    ) -> None:
        def run() -> None:
            try:
                outcome = partial(then, work())
            except Exception as error:
                known = error if isinstance(error, AoiError) else AoiError(f"internal: {error!r}")
                outcome = partial(failed, known)
            self._answered.emit((owner, outcome))

        if not self._closed.is_set():
            self._lanes[lane].submit(run)

    def _deliver(self, answer: tuple[QObject, Callable[[], object]]) -> None:
        if compat.isalive(answer[0]) and not self._closed.is_set():
            answer[1]()

    def _poll(self) -> None:
        if not self._is_polling:
            self._is_polling = True
            heard = self._heard
            self.ask(self, self.status_request(), heard, lambda _: heard(None), lane="status")

    def _heard(self, status: Status | None) -> None:
        self._is_polling, before, self.status = False, self.status, status
        self.status_changed.emit()
        if status and (not before or before.changes != status.changes):
            self.records_changed.emit()
