"""One running cell, taken through what it must survive."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import psutil
import pytest
import tifffile
from aoi_interfaces.msg import BoardResult, Layout
from aoi_interfaces.srv import ComparePairs, MoveStage
from diagnostic_msgs.msg import DiagnosticStatus
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState

from aoi_bringup.ros.client import CellClient
from aoi_bringup.ros.running import running_cell
from aoi_core.errors import BadInput
from aoi_core.geometry import apply
from aoi_core.images import write_image
from aoi_core.ros import images
from aoi_core.ros.calls import Remote, wait_until
from tests.support.edits import missed, stray
from tests.support.graph import diagnostics, is_still_and_dark, listening, mid_scan, stored
from tests.support.scenes import speckle


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("车间 one")


@pytest.fixture(scope="module")
def file(describe, folder):
    return describe(folder, light={"protocol": "opt"})


@pytest.fixture(scope="module")
def cell(file, folder):
    with running_cell(file, folder) as cell:
        yield cell


@pytest.fixture
def client(cell, pictures):
    cell.client.load_board(pictures[0])
    return cell.client


def change_state(client, node, *transitions):
    change = Remote(client.node, ChangeState, f"{node}/change_state", owner=node)
    for transition in transitions:
        assert change(transition=Transition(id=transition), timeout_s=20).success


def test_every_node_is_a_process_of_its_own_and_reports_healthy(cell):
    nodes = cell.supervisor.nodes
    assert len({node.process.pid for node in nodes.values()}) == 13
    assert {status.level for status in diagnostics(cell.client, *nodes)} == {DiagnosticStatus.OK}


def test_nothing_listens_beyond_loopback(cell):
    processes = [psutil.Process(node.process.pid) for node in cell.supervisor.nodes.values()]
    addresses = {link.laddr.ip for process in processes for link in process.net_connections()}
    assert addresses == {"127.0.0.1"}


def test_a_good_board_passes_with_feedback_and_is_stored_before_it_is_published(client, folder):
    heard, steps = [], []

    def on_result(message):
        heard.append(stored(folder, message.scan_id))

    with listening(client, BoardResult, "result", on_result):
        result, _ = client.inspect("../=1+1 板", progress=lambda *step: steps.append(step))
        assert wait_until(lambda: heard, 10)
    assert (result.verdict, heard[0].result) == ("pass", result)
    assert result.board == "../=1+1 板"
    made_with = heard[0].provenance
    assert made_with.recipe_revision and made_with.calibration_revision and made_with.model_revision
    assert [done for phase, done, _ in steps if phase == "scanning"] == list(range(10))
    assert is_still_and_dark(client)


def test_defects_are_found_and_the_stitched_board_shows_them(client, folder, pictures, bad_board):
    layouts = []
    client.load_board(pictures[1], heights=pictures[1].with_suffix(".heights.png"))
    with listening(client, Layout, "layout", layouts.append):
        result, scan_id = client.inspect("bad")
        assert wait_until(lambda: layouts, 10)
    truth, calls = [d.box for d in bad_board.defects], [d.box for d in result.defects]
    assert (missed(truth, calls), stray(truth, calls)) == ([], [])
    assert [tile.measured for tile in layouts[0].tiles] == [True] * 9
    provenance = stored(folder, scan_id).provenance
    picture = tifffile.imread(provenance.picture)
    for box in truth:
        x, y = map(round, box.centre)
        u, v = apply(np.array(provenance.picture_from_board), (x, y)).round().astype(int)
        seen, drawn = (
            picture[v - 12 : v + 12, u - 12 : u + 12],
            bad_board.image[y - 12 : y + 12, x - 12 : x + 12],
        )
        assert seen.mean(axis=(0, 1)) == pytest.approx(drawn.mean(axis=(0, 1)), abs=8)


def test_a_cancelled_board_is_an_error_and_the_next_passes(client, folder):
    result, scan_id = client.inspect("b", progress=mid_scan(client.cancel))
    assert (result.verdict, result.reason) == ("error", "cancelled on request")
    assert stored(folder, scan_id).result == result
    assert is_still_and_dark(client)
    assert client.inspect("b")[0].verdict == "pass"


def test_a_second_board_is_refused_while_one_is_scanned(client, file):
    with CellClient(file.ros) as other, ThreadPoolExecutor() as pool:
        other.wait_until_active("cell", 30)
        second = []
        ask = mid_scan(lambda: second.append(pool.submit(other.inspect, "second")))
        assert client.inspect("first", progress=ask)[0].verdict == "pass"
        assert "busy" in second[0].result()[0].reason


def test_a_foreign_board_and_a_missing_recipe_are_errors(client, tmp_path):
    assert "no recipe here" in client.inspect("b", recipe=str(tmp_path))[0].reason
    write_image(tmp_path / "foreign.png", speckle(1280, 1040))
    client.load_board(tmp_path / "foreign.png")
    assert "no board found" in client.inspect("b")[0].reason


def test_a_reply_that_overtakes_its_own_request_is_not_lost(client, tmp_path, monkeypatch):
    class SlowToNote(dict):
        def __setitem__(self, key, value):
            time.sleep(0.5)
            super().__setitem__(key, value)

    monkeypatch.setattr(client._inspect, "_pending_goal_requests", SlowToNote())
    assert "no recipe here" in client.inspect("b", recipe=str(tmp_path))[0].reason


def test_a_verdict_that_cannot_be_stored_is_an_error(client, folder):
    with closing(sqlite3.connect(folder / "records.sqlite")) as other_writer:
        other_writer.execute("BEGIN IMMEDIATE")
        result, _ = client.inspect("b")
    assert result.verdict == "error" and "not stored" in result.reason


def test_an_inactive_camera_fails_the_board_and_works_again_once_reconfigured(client):
    change_state(client, "camera", Transition.TRANSITION_DEACTIVATE, Transition.TRANSITION_CLEANUP)
    assert "camera: not active" in client.inspect("b")[0].reason
    assert is_still_and_dark(client)
    change_state(client, "camera", Transition.TRANSITION_CONFIGURE, Transition.TRANSITION_ACTIVATE)
    assert client.inspect("b")[0].verdict == "pass"


def test_services_refuse_bad_requests_and_live_on(client):
    move = Remote(client.node, MoveStage, "stage/move", owner="stage")
    with pytest.raises(BadInput, match="outside its travel"):
        move(target_mm=[5.0, 5.0], timeout_s=20)
    compare = Remote(client.node, ComparePairs, "siamese/compare", owner="siamese")
    crop, other = (images.to_message(speckle(side, side)) for side in (64, 32))
    with pytest.raises(BadInput, match="equal stacks"):
        compare(golden=crop, found=other, timeout_s=20)
    assert compare(golden=crop, found=crop, timeout_s=20).log_odds.height == 64
    assert compare(golden=crop, found=crop, rim_px=16, timeout_s=20).log_odds.height == 32
    with pytest.raises(BadInput, match="rim"):
        compare(golden=crop, found=crop, rim_px=32, timeout_s=20)
