"""Runs a graph's nodes as child processes, where `ros2 launch` is absent."""

import ctypes
import fcntl
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

from aoi_bringup.graph import Graph, NodeSpec
from aoi_core.errors import AoiError

_PR_SET_PDEATHSIG = 1
_STOP_S = 12


class NodeProcess:
    def __init__(self, spec: NodeSpec, graph: Graph, scratch: Path, log: IO[str]) -> None:
        self.name = spec.name
        arguments = ["-r", f"__ns:=/{graph.ros.namespace}", "--disable-external-lib-logs"]
        arguments += ["--params-file", str(spec.write_parameters(scratch))]
        prctl = ctypes.CDLL(None).prctl
        self.process = subprocess.Popen(
            [*spec.command, "--ros-args", *arguments],
            cwd=graph.folder,
            env=os.environ | graph.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            # Ctrl-C reaches only the supervisor; should that be killed, the kernel tells the nodes.
            start_new_session=True,
            preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
        )
        self._last_line: deque[str] = deque(maxlen=1)
        self._reader = threading.Thread(target=self._copy_output, args=(log,), daemon=True)

    def follow_output(self) -> None:
        self._reader.start()

    def cause_of_death(self) -> str | None:
        if (status := self.process.poll()) is None:
            return None
        self._reader.join(1)
        if status == 2 and self._last_line:
            return self._last_line[0]
        how = f"was killed by {signal.Signals(-status).name}" if status < 0 else f"ended ({status})"
        return f"the {self.name} node {how}" + (f": {self._last_line[0]}" if status == 1 else "")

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

    def __enter__(self) -> Self:
        self._scratch = tempfile.TemporaryDirectory(prefix="aoi-parameters-")
        try:
            for spec in self._graph.nodes:
                self.nodes[spec.name] = NodeProcess(
                    spec, self._graph, Path(self._scratch.name), self._log
                )
            # Threads only now: forking is not safe beside them.
            for node in self.nodes.values():
                node.follow_output()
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


def _free_abandoned_shared_memory() -> None:
    """A killed node leaves its Fast DDS segment behind. A living owner keeps `NAME_el` locked."""
    for lock in Path("/dev/shm").glob("fastrtps_" + "[0-9a-f]" * 16 + "_el"):
        with suppress(OSError), lock.open() as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            lock.with_name(lock.name.removesuffix("_el")).unlink(missing_ok=True)
            lock.unlink()
