"""One piece of long work at a time, which no station has to stay for."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

from aoi_core.background import in_background
from aoi_core.desk.live import Job
from aoi_core.errors import NotReady

Work = Callable[[], Sequence[str]]
"""Returns what a person should know of it."""


class Worker:
    def __init__(
        self, check: Callable[[], None], explain: Callable[[Exception], str], timeout_s: float
    ) -> None:
        self.job: Job | None = None
        self.finished = 0
        self._check, self._explain, self._timeout_s = check, explain, timeout_s
        self._busy = threading.Lock()

    def __enter__(self) -> None:
        """For short work, which must not overlap the long."""
        if not self._busy.acquire(timeout=0.5):
            doing = self.job.title if self.job and self.job.is_running else "another order"
            raise NotReady(f"the desk is busy ({doing}); wait for that to end")

    def __exit__(self, *_: object) -> None:
        self.finished += 1
        self._busy.release()

    def start(self, title: str, work: Work) -> None:
        def run() -> None:
            try:
                self._update(notes=tuple(work()), is_running=False)
            except Exception as error:
                self._update(error=self._explain(error), is_running=False)
            finally:
                self.__exit__()

        self.__enter__()
        self.job = Job(title=title)
        threading.Thread(target=run).start()

    def progress(self, phase: str, done: float) -> None:
        self._update(phase=phase, done=done)

    def apart(self, work: Callable[..., Any]) -> Any:
        """In a process of its own, at a low priority. `work` takes a `progress`."""
        return in_background(
            work, progress=self.progress, check=self._check, timeout_s=self._timeout_s
        )

    def _update(self, **changes: Any) -> None:
        assert self.job
        self.job = self.job.model_copy(update=changes)
