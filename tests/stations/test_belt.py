import json
from contextlib import closing

import cv2
import numpy as np
import pytest
import yaml
from aoi_interfaces.msg import BeltObjects

from aoi_bringup.ros.running import running_graph
from aoi_bringup.stations import graph_of, read_any_file
from aoi_cell.records.search import Filter, find_boards
from aoi_cell.records.store import Records
from aoi_core.ros.calls import wait_until
from aoi_inference.ensemble.flaws import GoodCrop
from aoi_inference.ensemble.model import vote_of
from tests.support.command import aoi
from tests.support.graph import listening
from tests.support.station import station_of, until


def test_a_split_vote_is_never_good():
    good, bad = [0.9, 0.1], [0.2, 0.8]
    votes = [
        vote_of(np.array([good] * (3 - n) + [bad] * n), ["good", "chip"], "good") for n in range(3)
    ]
    assert [(vote.is_good, vote.score < 0.5) for vote in votes] == [
        (True, True),
        *[(False, False)] * 2,
    ]
    assert [vote.defect_class for vote in votes[1:]] == ["split_vote", "chip"]
    assert [[(r.value, r.limit) for r in vote.why] for vote in votes] == [[], [(1, 1)], [(2, 1)]]


@pytest.mark.parametrize("contrast", [30, 150])
def test_an_invented_flaw_shows_where_it_is_said_to_and_on_the_object(contrast):
    crop = cv2.circle(np.full((64, 64, 3), 50, np.uint8), (32, 32), 20, (50 + contrast,) * 3, -1)
    good, rng = GoodCrop(crop), np.random.default_rng(0)
    flaws = [good.flawed(rng) for _ in range(50)]
    assert sum(where.any() for _, where in flaws) > 45
    for picture, where in flaws:
        assert (crop[where] > 50).all() and (np.abs(picture - crop)[where].max(axis=1) > 12).all()
        assert where.any() == (picture != crop).any()
    assert good.shows_an_object and not GoodCrop(crop * 0).shows_an_object


def test_a_video_is_tracked_judged_harvested_and_marked(belt_folder, tmp_path):
    given = (
        "--model",
        belt_folder / "model",
        "--crops",
        tmp_path / "crops",
        "--out",
        tmp_path / "a.mp4",
    )
    run = aoi("track", belt_folder / "belt.avi", *given, "--json")
    assert run.status == 1 and [each["id"] for each in run.results] == list(range(1, 51))
    good = {int(path.name[:5]) for path in (belt_folder / "crops/good").iterdir()}
    assert sum((each["verdict"] == "pass") == (each["id"] in good) for each in run.results) >= 42
    assert len(list((tmp_path / "crops").iterdir())) > 100
    videos = [
        cv2.VideoCapture(str(path)) for path in (tmp_path / "a.mp4", belt_folder / "belt.avi")
    ]
    assert len({video.get(cv2.CAP_PROP_FRAME_COUNT) for video in videos}) == 1


@pytest.mark.parametrize(("kept", "cause"), [(0, "not a video"), (0.02, "damaged")])
def test_an_unreadable_video_is_named(belt_folder, tmp_path, kept, cause):
    whole = (belt_folder / "belt.avi").read_bytes()
    (tmp_path / "cut.avi").write_bytes(whole[: int(kept * len(whole))])
    run = aoi("track", tmp_path / "cut.avi", "--out", tmp_path / "a.avi")
    assert run.status == 2 and f"cut.avi: {cause}" in run.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["cut.avi"]


def test_the_station_gates_as_it_judges_and_its_bag_tracks_again(belt_folder):
    file = read_any_file(belt_folder / "belt.yaml")
    file = file.model_copy(update={"virtual": file.virtual.model_copy(update={"count": 8})})
    ledger, seen = belt_folder / "truth.jsonl", []
    with running_graph(graph_of(file, belt_folder, record=belt_folder / "bag")) as cell:
        with listening(cell.client, BeltObjects, "belt/objects", seen.append):
            assert wait_until(lambda: ledger.exists() and ledger.read_text().count("\n") == 8, 120)
        with station_of(file.ros) as station:
            live = station.view("Live")
            until(lambda: station.session.status.frame and station.session.status.latest)
            assert live.start.isHidden()
    truth = [json.loads(line) for line in ledger.read_text().splitlines()]
    with closing(Records(belt_folder / "records.sqlite")) as records:
        verdicts = [board.verdict for board in find_boards(records, Filter())]
    flawed = [row["kind"] != "good" for row in truth]
    assert len(verdicts) == 8 and verdicts.count("fail") == sum(flawed) > 0
    assert all(row["rejected"] for row in truth if row["kind"] != "good")
    # On a busy machine, a gap in the frames rejects good ones too.
    assert not all(row["rejected"] for row in truth)
    assert 10 < max(each.velocity_mm_s[0] for each in seen) < 100
    assert len(aoi("track", belt_folder / "bag", "--json").results) == 8


def test_the_doctor_tries_a_stations_model_camera_and_gate(belt_folder, tmp_path):
    values = yaml.safe_load((belt_folder / "belt.yaml").read_text()) | {"virtual": None}
    values["camera"] |= {"emulated": False, "serial": "40012345"}
    values["belt"]["model"] = str(belt_folder / "model")
    (tmp_path / "belt.yaml").write_text(yaml.safe_dump(values))
    run = aoi("doctor", tmp_path / "belt.yaml", "--json")
    told = {row["check"]: row["detail"] for row in run.results if row["state"] != "ok"}
    assert (run.status, len(run.results), told.keys()) == (2, 5, {"camera", "gate"})
    assert "belt.gate.host" in told["gate"]
