"""The commands that run a graph, as processes."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psutil
from aoi_interfaces.msg import FrameTag

from aoi_bringup.cell_file import read_cell_file
from aoi_bringup.ros.client import CellClient
from aoi_core.images import write_image
from aoi_core.ros.calls import wait_until
from tests.support.command import AOI, aoi
from tests.support.graph import is_still_and_dark, listening


@contextmanager
def started(log, *arguments):
    with log.open("w") as file:
        process = subprocess.Popen([AOI, *map(str, arguments)], stdout=file, stderr=file)
    try:
        yield process
    finally:
        process.terminate()
        process.wait(60)


def alive(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


def shared_memory(processes):
    """Their own, each with a lock file open: another cell's may be mapped too."""
    links = (
        link.readlink()
        for each in processes
        for link in Path(f"/proc/{each.pid}/fd").iterdir()
        if link.exists()
    )
    locks = [path for path in links if path.match("/dev/shm/fastrtps_" + "?" * 16 + "_el")]
    return [path.with_name(path.name.removesuffix("_el")) for path in locks]


def frames_after_interrupting(ros, folder, *arguments):
    frames = []
    with CellClient(ros) as client, listening(client, FrameTag, "camera/tag", frames.append):
        with started(folder / "interrupted", *arguments) as command:
            assert wait_until(lambda: frames, 60)
            command.send_signal(signal.SIGINT)
            assert command.wait(60) == 130
        before = len(frames)
        assert is_still_and_dark(client)
        wait_until(lambda: len(frames) > before + 1, 2)
    return len(frames) - before


def test_the_demo_finds_what_it_drew_and_reports_it(tmp_path):
    run = aoi("demo", "--boards", 2, "--out", tmp_path / "演示", "--json")
    assert (run.status, run.verdicts) == (0, ["fail", "pass"])
    assert "Found 4 of the 4 defects drawn, with 0 false calls" in run.stderr
    page = (tmp_path / "演示" / "report.html").read_text(encoding="utf-8")
    assert page.count("data:image/jpeg") == 2
    assert page.count("data:image/png") == 4 * len(run.results[0]["defects"])


def test_simulate_goes_on_past_bad_pictures(recipe_folder, pictures, good_board, tmp_path):
    partial, latin_1 = tmp_path / "partial.png", tmp_path / os.fsdecode(b"caf\xe9 100%41.png")
    write_image(partial, good_board.image[:, :-40])
    write_image(turned := tmp_path / "turned.png", good_board.image[::-1, ::-1].copy())
    write_image(latin_1, good_board.image)
    run = aoi(
        "simulate", recipe_folder, pictures[1], "absent.png", partial, latin_1, turned, "--json"
    )
    assert (run.status, run.verdicts) == (2, ["fail", "error", "error", "pass", "error"])
    assert "loaded backwards" in run.results[4]["reason"]
    assert "only part of the board" in run.results[2]["reason"]


def stopped_mid_scan(recipe_folder, picture, folder, stop):
    """The command's status, its nodes, and the shared memory that they had."""
    frames, log = [], folder / "log"
    with started(log, "simulate", recipe_folder, *[picture] * 20, "--out", folder) as run:
        assert wait_until(lambda: "pass" in log.read_text(), 120)
        nodes = psutil.Process(run.pid).children(recursive=True)
        segments = shared_memory(nodes)
        assert len(nodes) == 13 and segments
        with (
            CellClient(read_cell_file(folder / "virtual_cell.yaml").ros) as client,
            listening(client, FrameTag, "camera/tag", frames.append),
        ):
            assert wait_until(lambda: len(frames) > 9 and frames[-1].light == "red", 60)
            run.send_signal(stop)
        return run.wait(60), nodes, segments


def test_ctrl_c_mid_scan_leaves_nothing_moving_lit_or_running(recipe_folder, pictures, tmp_path):
    status, nodes, segments = stopped_mid_scan(recipe_folder, pictures[0], tmp_path, signal.SIGINT)
    assert (status, alive(nodes)) == (130, [])
    assert not any(path.exists() for path in segments)
    assert "stage still, lights off" in (tmp_path / "nodes.log").read_text()
    assert "Traceback" not in (tmp_path / "log").read_text()


def test_the_nodes_of_a_killed_command_shut_down_in_good_order(recipe_folder, pictures, tmp_path):
    _, nodes, segments = stopped_mid_scan(recipe_folder, pictures[0], tmp_path, signal.SIGKILL)
    assert wait_until(lambda: not alive(nodes), 40)
    # A node frees its segment last of all, after making its device safe. The command cannot.
    assert sum(path.exists() for path in segments) <= 1


def test_a_cell_and_its_inference_run_apart_and_nothing_moves_before_a_reset(
    describe, pictures, tmp_path
):
    describe(tmp_path, cell={"on_start": "wait"}, ros={"elsewhere": ["siamese"]})
    file, log = tmp_path / "cell.yaml", tmp_path / "log"
    with (
        started(tmp_path / "inference", "up", file, "--inference"),
        started(log, "up", file) as cell,
    ):
        assert wait_until(lambda: "Nothing moves" in log.read_text(), 120)
        early = aoi("scan", file, "SN-1", "--lay", pictures[0], "--json")
        assert early.status == 2 and "not calibrated" in early.results[0]["reason"]
        assert frames_after_interrupting(read_cell_file(file).ros, tmp_path, "calibrate", file) <= 1
        assert aoi("calibrate", file).status == aoi("reset", file).status == 0
        assert aoi("scan", file, "SN-1", "--json").verdicts == ["pass"]
        (tmp_path / "other").mkdir()
        other = shutil.copy(file, tmp_path / "other")
        assert "was not started from" in aoi("scan", other, "SN-2", "--json").results[0]["reason"]
        assert "already running" in aoi("up", other, timeout_s=60).stderr
    assert cell.returncode == 0


def test_an_absent_device_stops_the_cell_with_its_name(describe, tmp_path):
    describe(tmp_path, camera={"serial": "40012345"})
    run = aoi("up", tmp_path / "cell.yaml", timeout_s=120)
    assert run.status == 2
    assert run.stderr.splitlines()[-1].startswith("aoi: camera (40012345): not found")
