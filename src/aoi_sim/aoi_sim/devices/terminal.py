"""Puts an emulated controller behind a pseudo-terminal."""

import os
import select
import threading
import time
import tty
from contextlib import suppress
from pathlib import Path
from typing import Protocol


class Controller(Protocol):
    def port_opened(self) -> None: ...

    def exchange(self, received: bytes) -> bytes:
        """Take what has come, which may be nothing, and give what is due to be sent."""


class Terminal:
    """`link` is the serial port that a driver opens."""

    def __init__(self, controller: Controller, link: Path) -> None:
        self._controller, self.link = controller, link
        self._master, slave = os.openpty()
        tty.setraw(slave)
        os.set_blocking(self._master, False)
        if link.is_symlink():
            link.unlink()
        link.symlink_to(os.ttyname(slave))
        os.close(slave)
        self._closing = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self) -> None:
        if not self._closing:
            self._closing = True
            self._thread.join()
            os.close(self._master)
            self.link.unlink(missing_ok=True)

    def _serve(self) -> None:
        poller, was_open = select.poll(), False
        poller.register(self._master, select.POLLIN)
        while not self._closing:
            events = sum(flags for _, flags in poller.poll(5))
            is_open = not events & select.POLLHUP
            if is_open and not was_open:
                self._controller.port_opened()
            was_open = is_open
            # The other end may close or stop reading at any moment, as a real one may.
            with suppress(OSError):
                received = os.read(self._master, 1024) if events & select.POLLIN else b""
                if (reply := self._controller.exchange(received)) and is_open:
                    os.write(self._master, reply)
            if not is_open:
                time.sleep(0.01)
