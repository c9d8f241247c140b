"""The file in which messages wait for the broker, with how far the results have been read."""

import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from aoi_core.errors import BadInput, check_is_file
from aoi_line.cfx.boards import InspectedBoard, review_message, work_messages
from aoi_line.cfx.envelope import Message
from aoi_line.cfx.states import OFF, State, state_message

MAX_AWAITED = 1000
_APPLICATION_ID, _FORMAT = int.from_bytes(b"ACFX"), 1
_CREATE = (
    "CREATE TABLE messages (number INTEGER PRIMARY KEY AUTOINCREMENT, envelope TEXT NOT NULL)",
    "CREATE TABLE awaited (number INTEGER PRIMARY KEY AUTOINCREMENT, scan_id TEXT UNIQUE)",
    "CREATE TABLE progress (scan_id TEXT, since_s REAL, state TEXT)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {_FORMAT}",
)
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "another cell is using it; give each its own cfx.outbox",
    sqlite3.SQLITE_NOTADB: "name another file in cfx.outbox",
    sqlite3.SQLITE_CORRUPT: "move it away; the messages that wait in it are lost",
}


class Outbox:
    """Each change is one transaction, on disk when it returns. Any thread may call."""

    def __init__(self, path: Path, *, handle: str) -> None:
        check_is_file(path)
        self._path, self._handle, self._lock = path, handle, threading.RLock()
        self._sent = 0
        self._state_began_s: float | None = None
        with self._using():
            self._file = sqlite3.connect(path, timeout=0.5, check_same_thread=False)
        try:
            self._prepare()
        except BaseException:
            self._file.close()
            raise

    def close(self) -> None:
        with self._lock:
            self._file.close()

    def cursor(self) -> tuple[str, float]:
        """The last scan taken in, and a time to go by should the records have dropped it."""
        return self._rows("SELECT scan_id, since_s FROM progress")[0]

    def add_boards(self, boards: Sequence[InspectedBoard]) -> None:
        with self._changing() as file:
            for board in boards:
                self._append(work_messages(board, handle=self._handle))
                file.execute(
                    "UPDATE progress SET scan_id = ?, since_s = ?", (board.scan_id, board.began_s)
                )
                if board.verdict == "fail":
                    file.execute("REPLACE INTO awaited (scan_id) VALUES (?)", (board.scan_id,))
            file.execute(
                "DELETE FROM awaited WHERE number IN "
                "(SELECT number FROM awaited ORDER BY number DESC LIMIT -1 OFFSET ?)",
                (MAX_AWAITED,),
            )

    def awaited(self) -> list[str]:
        """The failed scans whose review has yet to be told."""
        return [scan_id for (scan_id,) in self._rows("SELECT scan_id FROM awaited ORDER BY number")]

    def add_reviews(self, boards: Sequence[InspectedBoard]) -> None:
        with self._changing() as file:
            for board in boards:
                if file.execute("DELETE FROM awaited WHERE scan_id = ?", (board.scan_id,)).rowcount:
                    self._append([review_message(board, handle=self._handle)])

    def set_state(self, state: State) -> None:
        """Only a change makes a message."""
        with self._lock:
            [(old_code,)] = self._rows("SELECT state FROM progress")
            if state.code == old_code:
                return
            began_s, now_s = self._state_began_s, time.monotonic()
            lasted_s = None if began_s is None else now_s - began_s
            with self._changing() as file:
                self._append([state_message(old_code, state, old_lasted_s=lasted_s)])
                file.execute("UPDATE progress SET state = ?", (state.code,))
            self._state_began_s = now_s

    def waiting(self) -> int:
        # The numbers have no gaps, and a long backlog is too much to count every second.
        [(newest,)] = self._rows("SELECT max(number) FROM messages")
        oldest = self.oldest()
        return max(0, (newest or 0) - oldest[0] + 1) if oldest else 0

    def oldest(self) -> tuple[int, str] | None:
        """The number and envelope of the next message to send."""
        query = "SELECT number, envelope FROM messages WHERE number > ? ORDER BY number LIMIT 1"
        return next(iter(self._rows(query, self._sent)), None)

    def remove(self, number: int) -> None:
        """If the disk refuses, the message is still not offered again, and goes with the next."""
        self._sent = number
        with self._changing() as file:
            file.execute("DELETE FROM messages WHERE number <= ?", (number,))

    def _prepare(self) -> None:
        with self._changing() as file:
            # The lock is held until the file is closed: two senders would break the order.
            file.execute("PRAGMA locking_mode = EXCLUSIVE")
            file.execute("PRAGMA synchronous = FULL")
            file.execute("BEGIN EXCLUSIVE")
            if not self._rows("SELECT name FROM sqlite_master"):
                for statement in _CREATE:
                    file.execute(statement)
                file.execute("INSERT INTO progress VALUES ('', ?, ?)", (time.time(), OFF))
            marks = self._rows("SELECT * FROM pragma_application_id, pragma_user_version")
            if marks != [(_APPLICATION_ID, _FORMAT)]:
                raise BadInput(
                    f"{self._path}: not an outbox of this release; name another file in cfx.outbox"
                )

    def _append(self, messages: Iterable[Message]) -> None:
        rows = [(message.envelope(self._handle),) for message in messages]
        self._file.executemany("INSERT INTO messages (envelope) VALUES (?)", rows)

    def _rows(self, query: str, *values: object) -> list[tuple[Any, ...]]:
        with self._using():
            return self._file.execute(query, values).fetchall()

    @contextmanager
    def _changing(self) -> Iterator[sqlite3.Connection]:
        with self._using(), self._file:
            yield self._file

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            remedy = _REMEDIES.get(
                getattr(error, "sqlite_errorcode", 0),
                "check that its folder exists, may be written to and has room",
            )
            raise BadInput(f"{self._path}: {error}; {remedy}") from None
