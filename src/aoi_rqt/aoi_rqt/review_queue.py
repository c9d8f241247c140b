"""The calls that a station is working through. A decision shows at once, and is stored behind."""

import secrets
from collections import OrderedDict
from collections.abc import Sequence
from functools import partial

from qtpy.QtCore import QObject, Signal

from aoi_core.desk.records import Action, Call, CallPictures, Decide, GetCrops, GetQueue, Queue
from aoi_core.errors import AoiError
from aoi_rqt.session import Session

AHEAD, PICTURES_KEPT, DECIDED_KEPT = 8, 64, 30


class ReviewQueue(QObject):
    changed = Signal()

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self.calls, self.classes, self.index = list[Call](), list[str](), 0
        """`index` is past the end when none is left."""
        self.is_pinned = False
        """To a board that was looked up."""
        self._session, self._made = session, list[Decide]()
        self._pictures = OrderedDict[int, CallPictures | None]()
        self._is_loading = self._is_stale = False
        session.records_changed.connect(self.refresh)
        session.decided.connect(self._on_decided)
        session.badge_changed.connect(self._on_badge)

    @property
    def current(self) -> Call | None:
        return self.calls[self.index] if self.index < len(self.calls) else None

    @property
    def pictures(self) -> CallPictures | None:
        return self._pictures.get(self.current.id) if self.current else None

    @property
    def can_undo(self) -> bool:
        return bool(self._made)

    def state(self, call: Call) -> str:
        """With what is still on its way."""
        for request in reversed(self._session.unsent):
            if request.call == call.id:
                return {"clear": "cleared", "undo": ""}.get(request.action, "confirmed")
        return call.decision or ""

    def go_to(self, index: int) -> None:
        self.index = min(max(index, 0), len(self.calls))
        for call in self.calls[self.index : self.index + AHEAD]:
            if call.id not in self._pictures:
                self._pictures[call.id], arrived = None, partial(self._on_pictures, call.id)
                self._session.ask(self, GetCrops(call=call.id), arrived, arrived)
            self._pictures.move_to_end(call.id)
        while len(self._pictures) > PICTURES_KEPT:
            self._pictures.popitem(last=False)
        self.changed.emit()

    def pin(self, calls: Sequence[Call] | None) -> None:
        """With None, back to the queue."""
        self.is_pinned, self.calls = calls is not None, list(calls or ())
        # What can be undone must be in sight.
        self._made = []
        self.go_to(0)
        self.refresh()

    def decide(self, action: Action, kind: str | None = None) -> None:
        """Nothing can be decided that is not yet on the screen."""
        if (call := self.current) and self.pictures:
            seen = call.history[-1].key if call.history else None
            self._made.append(self._send(call.id, action, kind, seen))
            del self._made[:-DECIDED_KEPT]
            self.go_to(self._next_open())

    def undo(self) -> None:
        if self._made:
            made = self._made.pop()
            self._send(made.call, "undo", None, made.key)
            ids = [call.id for call in self.calls]
            self.go_to(ids.index(made.call) if made.call in ids else self.index)

    def refresh(self) -> None:
        self._is_stale = self._is_loading
        if not (self._is_loading or self.is_pinned):
            self._is_loading, at = True, self.current.scan_id if self.current else ""
            request = GetQueue(station=self._session.id, at=at)
            self._session.ask(self, request, self._on_queue, self._on_queue)

    def _send(self, call: int, action: Action, kind: str | None, refers_to: str | None) -> Decide:
        assert self._session.badge, "the view asks who it is first"
        who = {"person": self._session.badge.person, "key": secrets.token_hex(16)}
        request = Decide(call=call, action=action, kind=kind, refers_to=refers_to, **who)
        self._session.decide(request)
        return request

    def _next_open(self) -> int:
        order = [*range(self.index + 1, len(self.calls)), *range(self.index)]
        still = self.index if self.is_pinned else len(self.calls)
        return next((n for n in order if not self.state(self.calls[n])), still)

    def _on_badge(self) -> None:
        badge = self._session.badge
        self._made = [each for each in self._made if badge and each.person == badge.person]

    def _on_pictures(self, call: int, reply: CallPictures | AoiError) -> None:
        if isinstance(reply, AoiError):
            self._pictures.pop(call, None)
        elif call in self._pictures:
            self._pictures[call] = reply
            if self.current and self.current.id == call:
                self.changed.emit()

    def _on_queue(self, queue: Queue | AoiError) -> None:
        """What is on the screen stays, even if another station has decided it meanwhile."""
        self._is_loading = False
        if isinstance(queue, Queue) and not self.is_pinned:
            current, known = self.current, {call.id: call for call in self.calls}
            mine = {each.call for each in (*self._made, *self._session.unsent)}
            kept = [c for c in self.calls if c is current or (c.id in mine and self.state(c))]
            fresh = (
                max(known.get(c.id, c), c, key=lambda each: len(each.history)) for c in queue.calls
            )
            self.calls = kept + [c for c in fresh if c not in kept and not self.state(c)]
            self.classes, self.index = queue.classes, kept.index(current) if current else len(kept)
            self.go_to(self.index)
        if self._is_stale:
            self.refresh()

    def _on_decided(self, request: Decide, stored: Call | None) -> None:
        if not stored:
            self._made = [each for each in self._made if each != request]
        else:
            self.calls = [stored if call.id == stored.id else call for call in self.calls]
            if request.action == "clear" and stored.decision != "cleared":
                self._session.complain(
                    f"Someone confirmed the {stored.kind} on {stored.board} meanwhile, and that "
                    "stands. Go back to it, and clear it again to overrule them."
                )
        self.changed.emit()
