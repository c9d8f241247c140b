"""Runs a graph's nodes as child processes, where `ros2 launch` is absent."""

import fcntl
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from typing import IO, Self

from aoi_bringup.graph import Graph, NodeSpec
from aoi_core.clock import Deadline
from aoi_core.errors import AoiError
from aoi_core.pulse import FOLDER_VARIABLE, HUNG_S, PARENT_VARIABLE, Pulse
from aoi_core.transport import PORT_OFFSET_VARIABLE, SPARE_PORT_OFFSETS

_STOP_S = 12
HUNG_AT_START_S = 180
UNHEARD_S = 10
"""Now and then, Fast DDS never connects a node that was started again to one of the others."""
RETRY_S = 3
"""The least time between two starts of one node."""


class NodeProcess:
    def __init__(
        self, spec: NodeSpec, graph: Graph, scratch: Path, log: IO[str], port_offset: int | None
    ) -> None:
        self.name, self.spec = spec.name, spec
        arguments = ["-r", f"__ns:=/{graph.ros.namespace}", "--disable-external-lib-logs"]
        arguments += ["--params-file", str(spec.parameters_file(scratch))]
        self._pulse, self.may_be_replaced = Pulse(spec.name, scratch), Deadline(RETRY_S)
        self._beat, self._left_s = self._pulse.last(), float(HUNG_AT_START_S)
        self._missed, self.started_s = Pulse.of_missing(spec.name, scratch), time.monotonic()
        self._last_missed = self._missed.last()
        self._complaint_ends, self._unheard_s = Deadline(0), 0.0
        own = {FOLDER_VARIABLE: str(scratch), PARENT_VARIABLE: str(os.getpid())}
        if port_offset:
            own[PORT_OFFSET_VARIABLE] = str(port_offset)
        self.process = subprocess.Popen(
            [*spec.command, "--ros-args", *arguments],
            cwd=graph.folder,
            env=os.environ | graph.environment | own,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            # Ctrl-C reaches only the supervisor.
            start_new_session=True,
        )
        self._last_line: deque[str] = deque(maxlen=1)
        self._reader = threading.Thread(target=self._copy_output, args=(log,), daemon=True)
        self._reader.start()

    def hangs(self, elapsed_s: float) -> bool:
        if (beat := self._pulse.last()) != self._beat:
            self._beat, self._left_s = beat, HUNG_S
        self._left_s -= elapsed_s
        return self._left_s < 0

    def goes_unheard(self, elapsed_s: float) -> bool:
        """By the cell, although it lives."""
        if (missed := self._missed.last()) != self._last_missed:
            self._last_missed, self._complaint_ends = missed, Deadline(2)
        is_unheard = HUNG_S - 2 < self._left_s <= HUNG_S and not self._complaint_ends.passed
        self._unheard_s = self._unheard_s + elapsed_s if is_unheard else 0
        if is_due := self._unheard_s > UNHEARD_S:
            self._unheard_s = 0
        return is_due

    def cause_of_death(self) -> str | None:
        if (status := self.process.poll()) is None:
            return None
        self._reader.join(1)
        if status == 2 and self._last_line:
            return self._last_line[0]
        names = {-each.value: each.name for each in signal.Signals}
        how = f"was killed by {names[status]}" if status in names else f"ended ({status})"
        return f"the {self.name} node {how}" + "".join(
            f": {each}" for each in self._last_line if status == 1
        )

    def wait(self) -> None:
        try:
            self.process.wait(_STOP_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        if self._reader.is_alive():
            self._reader.join(1)

    def _copy_output(self, log: IO[str]) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                self._last_line.append(line.strip())
                with suppress(OSError, ValueError):
                    print(line, end="", file=log, flush=True)


class Supervisor:
    """Starts the nodes on entry. On exit, however that comes, none is left."""

    def __init__(self, graph: Graph, log: IO[str] = sys.stderr) -> None:
        self._graph, self._log = graph, log
        self.nodes: dict[str, NodeProcess] = {}
        self._mended_s, self._port_offsets = time.monotonic(), cycle(SPARE_PORT_OFFSETS)

    def __enter__(self) -> Self:
        self._scratch = tempfile.TemporaryDirectory(prefix="aoi-parameters-")
        try:
            for spec in self._graph.nodes:
                self._start(spec)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        # A second Ctrl-C must not cut the stopping short.
        handlers = {n: signal.signal(n, signal.SIG_IGN) for n in (signal.SIGINT, signal.SIGTERM)}
        try:
            # The emulated controllers go last, so that the drivers can still make them safe.
            for emulators in (False, True):
                wave = [n for n in self.nodes.values() if (n.name == "virtual_cell") == emulators]
                for node in wave:
                    node.process.terminate()
                    node.process.send_signal(signal.SIGCONT)
                for node in wave:
                    node.wait()
            if any(node.process.returncode not in (0, 2) for node in self.nodes.values()):
                _free_abandoned_shared_memory()
            self._scratch.cleanup()
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)

    def check(self, *names: str) -> None:
        """Raise with the cause if one of these nodes, or with no names any node, has ended."""
        for name in names or self.nodes:
            if cause := self.nodes[name].cause_of_death():
                raise AoiError(cause)

    def mend(self) -> list[str]:
        """Start again the nodes that have ended or hang, and say why. Call it often.

        A node ends with the thread that started it.
        """
        now_s, causes = time.monotonic(), []
        # If the whole PC stood still, the nodes are not to blame.
        elapsed_s, self._mended_s = min(now_s - self._mended_s, 1), now_s
        if "virtual_cell" in self.nodes:
            self.check("virtual_cell")
        for node in list(self.nodes.values()):
            cause = node.cause_of_death()
            if not cause and node.hangs(elapsed_s):
                cause = f"the {node.name} node hung"
            elif not cause and node.goes_unheard(elapsed_s):
                cause = f"the cell does not hear the {node.name} node"
                node = max(node, self.nodes.get("cell", node), key=lambda each: each.started_s)
            if cause and node.may_be_replaced.passed:
                node.process.kill()
                node.process.wait()
                _free_abandoned_shared_memory()
                self._start(node.spec, next(self._port_offsets))
                causes.append(cause)
        return causes

    def _start(self, spec: NodeSpec, port_offset: int | None = None) -> None:
        # Systems clear old files out of their temporary folder.
        if not spec.parameters_file(scratch := Path(self._scratch.name)).exists():
            try:
                scratch.mkdir(mode=0o700, exist_ok=True)
                spec.write_parameters(scratch)
            except OSError:
                # On a full disk, a running cell keeps trying.
                spec.parameters_file(scratch).unlink(missing_ok=True)
                if not port_offset:
                    raise
        self.nodes[spec.name] = NodeProcess(spec, self._graph, scratch, self._log, port_offset)


def _free_abandoned_shared_memory() -> None:
    """A killed node leaves its Fast DDS segment behind. A living owner keeps `NAME_el` locked."""
    for lock in Path("/dev/shm").glob("fastrtps_" + "[0-9a-f]" * 16 + "_el"):
        with suppress(OSError), lock.open() as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            lock.with_name(lock.name.removesuffix("_el")).unlink(missing_ok=True)
            lock.unlink()
