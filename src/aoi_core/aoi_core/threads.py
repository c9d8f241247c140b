"""Shares work among the cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Generic, TypeVar

THREADS = min(8, len(os.sched_getaffinity(0)))
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class Pipeline(ThreadPoolExecutor, Generic[Outcome]):
    """Gives outcomes in the order of their work. Unlike a plain pool, it holds only a few."""

    def __init__(self, threads: int = THREADS) -> None:
        super().__init__(threads)
        self._begun = deque[Future[Outcome]]()

    def __exit__(self, *_: object) -> None:
        self.shutdown(cancel_futures=True)

    def begin(self, work: Callable[[], Outcome]) -> None:
        self._begun.append(self.submit(work))

    def outcomes(self, *, leaving: int = 0) -> Iterator[Outcome]:
        """Those that are ready. It waits until no more than `leaving` are left."""
        while self._begun and (len(self._begun) > leaving or self._begun[0].done()):
            yield self._begun.popleft().result()


def in_threads(
    work: Callable[[Item], Outcome], items: Iterable[Item], threads: int = THREADS
) -> Iterator[Outcome]:
    """In order, as `map` gives them."""
    with Pipeline[Outcome](threads) as pipeline:
        for item in items:
            pipeline.begin(partial(work, item))
            yield from pipeline.outcomes(leaving=threads)
        yield from pipeline.outcomes()
