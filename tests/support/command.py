"""Runs the `aoi` command as a user does."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

AOI = str(Path(sys.executable).with_name("aoi"))


@dataclass(frozen=True)
class Run:
    status: int
    stdout: str
    stderr: str

    @property
    def results(self):
        return [json.loads(line) for line in self.stdout.splitlines()]

    @property
    def verdicts(self):
        return [result["verdict"] for result in self.results]


def aoi(*arguments, timeout_s=600, host=None):
    command = host.command(AOI, *arguments) if host else [AOI, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout_s)
    assert "Traceback" not in done.stderr, done.stderr
    return Run(done.returncode, done.stdout, done.stderr)


def boxes_of(result):
    return [defect["box"] for defect in result["defects"]]
