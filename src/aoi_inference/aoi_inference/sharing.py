"""Shares a cell's requests among inference workers, and has what one loses redone."""

import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from aoi_core.clock import Deadline
from aoi_core.errors import AoiError, NotReady, Overdue

SLOTS = 2
"""Requests that a worker takes at once: one travels while the other is worked on."""
SILENT_S, BUSY_S, SHUNNED_S, GONE_S = 3.0, 0.1, 10.0, 600.0
Check = Callable[[], None]
Ask = Callable[[Check], Any]
"""Puts one request to a service, calls the check while it waits, and gives the reply."""


@dataclass
class _Worker:
    revision: str = ""
    load: float = 0
    asked: int = 0
    lapse: Deadline = field(default_factory=lambda: Deadline(0))
    gone: Deadline = field(default_factory=lambda: Deadline(0))
    rest: Deadline = field(default_factory=lambda: Deadline(0))


class Workers:
    """Threads may share it."""

    def __init__(self, on_loss: Callable[[str], object] = lambda _: None) -> None:
        self._workers, self._lock, self._on_loss = dict[str, _Worker](), threading.Lock(), on_loss
        self.answered = self.redone = 0

    def heard(self, name: str, revision: str, load: float) -> None:
        with self._lock:
            worker = self._workers.setdefault(name, _Worker())
            worker.revision, worker.load, worker.lapse = revision, load, Deadline(SILENT_S)
            worker.gone = Deadline(GONE_S)

    def forget_the_gone(self) -> list[str]:
        """A worker that is started again has a new name."""
        with self._lock:
            names = [name for name, w in self._workers.items() if w.gone.passed and not w.asked]
            for name in names:
                del self._workers[name]
        return names

    def living(self, revision: str | None = None) -> list[str]:
        workers = self._workers.copy().items()
        return [n for n, w in workers if not w.lapse.passed and revision in (None, w.revision)]

    def ask(self, revision: str, asking: Callable[[str], Ask], check: Check) -> Any | None:
        """The reply of a free worker that holds this revision; None if none would give one."""
        tried = set[str]()
        while True:
            check()
            with self._free(revision, tried) as name:
                if name is None:
                    return None
                tried.add(name)
                if (reply := self._try(name, revision, asking(name), check)) is not None:
                    return reply

    @contextmanager
    def _free(self, revision: str, tried: set[str]) -> Iterator[str | None]:
        with self._lock:
            # Cells hear the same loads, and must not all pick the same worker.
            ranks = {
                name: worker.asked + worker.load + random.uniform(0, 0.3)
                for name in self.living(revision)
                if (worker := self._workers[name]).asked < SLOTS
                if worker.rest.passed and name not in tried
            }
            if name := min(ranks, key=ranks.__getitem__, default=""):
                self._workers[name].asked += 1
        try:
            yield name or None
        finally:
            with self._lock:
                if name:
                    self._workers[name].asked -= 1

    def _try(self, name: str, revision: str, ask: Ask, check: Check) -> Any | None:
        worker, called_off = self._workers[name], list[AoiError]()

        def check_both() -> None:
            try:
                check()
            except AoiError as error:
                called_off.append(error)
                raise
            if worker.lapse.passed:
                raise Overdue(f"silent for {SILENT_S:g} s")

        try:
            if (reply := ask(check_both)).model_revision != revision:
                raise AoiError("it answered with another model")
        except AoiError as error:
            if called_off:
                raise
            is_busy = isinstance(error, NotReady)
            worker.rest = Deadline(BUSY_S if is_busy else SHUNNED_S)
            if not is_busy:
                self.redone += 1
                self._on_loss(f"{name}: {error}; its work is done elsewhere")
            return None
        self.answered += 1
        return reply
