"""What a station's status says of the records: the calls that wait, and the room on the disk."""

import threading
from collections.abc import Callable

from aoi_cell.config import KeeperConfig
from aoi_cell.records import review, storage
from aoi_cell.records.store import Records
from aoi_core.clock import Deadline
from aoi_core.desk.live import Disk
from aoi_core.errors import AoiError

SUMS_S, DISK_S = 2, 20


class Sums:
    """They are made in a thread, since a slow database must not make the cell seem dead."""

    def __init__(self, config: KeeperConfig, records: Callable[[], Records]) -> None:
        self._config, self._records = config, records
        self.waiting, self.trouble = 0, ""
        self.disk: Disk | None = None
        self._summed_at, self._summing = -1, threading.Lock()
        self._next_sum, self._next_disk = Deadline(0), Deadline(0)

    def refresh(self, changes: int) -> None:
        """If they are old, or the count of changes is new. It waits for them only a moment."""
        is_due = changes != self._summed_at or self._next_sum.passed
        if is_due and self._summing.acquire(blocking=False):
            self._summed_at, self._next_sum = changes, Deadline(SUMS_S)
            (summer := threading.Thread(target=self._sum_up, daemon=True)).start()
            summer.join(0.1)

    def _sum_up(self) -> None:
        try:
            config, records = self._config, self._records()
            self.waiting = review.count_waiting(records)
            if self._next_disk.passed or not (self.disk and self.disk.days):
                self._next_disk, reserve = Deadline(DISK_S), config.reserve_gb * storage.GB
                self.disk = storage.disk_outlook(records, config.cache, config.archive, reserve)
            self.trouble = ""
        except (AoiError, OSError) as error:
            self.trouble = str(error)
        finally:
            self._summing.release()
