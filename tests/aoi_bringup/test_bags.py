import base64
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from aoi_interfaces.msg import BoardResult, FrameTag, PlannedWindow, ScanEvent, ScanPlan
from builtin_interfaces.msg import Time
from rclpy.serialization import serialize_message
from rosbags.rosbag2 import CompressionFormat, CompressionMode, Reader, Writer

from aoi_bringup.bags.config import RecorderConfig
from aoi_bringup.bags.reading import Bag, Entry
from aoi_bringup.bags.recorder import Recorder
from aoi_bringup.bags.topics import FRAME, RESULT, SCAN, TAG, TYPES
from aoi_bringup.ros.bag_messages import definitions, message_from
from aoi_bringup.ros.recording import Recording
from aoi_core.errors import BadInput
from aoi_core.geometry import Box
from aoi_core.images import LIGHTS
from aoi_core.results import Defect, PartResult, Result
from aoi_core.ros import images
from aoi_core.ros.messages import defect_messages, exclusion_message, result_from
from tests.support.records import EXCLUDED, HEAT_MAP, WHY, defect

DEFINITIONS = definitions()


def record(folder, count, **settings):
    """Each board is one window of 1.2 MB."""
    recorder = Recorder(RecorderConfig(folder=folder / "box", **settings), DEFINITIONS)
    for number in range(count):
        about = {"scan_id": f"{number:032x}", "board": f"b{number}"}
        plan = ScanPlan(**about, recipe_revision="0001-a", windows=[PlannedWindow()])
        messages = [(SCAN, ScanEvent(plan=plan))]
        for order, light in enumerate(LIGHTS):
            stamp = Time(sec=number, nanosec=order)
            messages += [(TAG, FrameTag(stamp=stamp, scan_id=plan.scan_id, light=light))]
            messages += [(FRAME, images.to_message(np.zeros((500, 800), "u1"), stamp))]
        messages += [(SCAN, ScanEvent(plan=plan, closed=True))]
        for topic, message in [*messages, (RESULT, BoardResult(**about, verdict="pass"))]:
            recorder.write(topic, serialize_message(message))
    return recorder


def whole_boards(path):
    return [board.name for board in Recording(Bag(path)).boards if not board.unplayable]


def converted(bag, folder, mode=CompressionMode.NONE):
    """To sqlite3, under a cell's own namespace, by another library."""
    writer = Writer(folder, version=9)
    writer.set_compression(mode, CompressionFormat.ZSTD)
    with Reader(bag) as reader, writer:
        links = {
            each.id: writer.add_connection(
                each.topic.replace("replay", "line/aoi"),
                each.msgtype,
                msgdef=each.msgdef.data,
                rihs01=each.digest,
            )
            for each in reader.connections
        }
        for link, time_ns, data in reader.messages():
            writer.write(links[link.id], time_ns, data)
    return folder


def test_a_recording_is_a_standard_split_bag_even_before_it_ends(tmp_path):
    record(tmp_path, 12, record=tmp_path / "bag")
    names = [f"b{n}" for n in range(12)]
    with Reader(tmp_path / "bag") as reader:
        assert reader.topics["/replay/camera/image_raw"].msgcount == 36
        assert "ScanPlan plan" in reader.topics["/replay/scan"].msgdef.data
    assert whole_boards(tmp_path / "bag") == names
    for mode in (CompressionMode.NONE, CompressionMode.FILE, CompressionMode.MESSAGE):
        other = converted(tmp_path / "bag", tmp_path / "other", mode)
        name = mode.name + " #?" * (mode == CompressionMode.NONE)
        assert whole_boards(other.rename(tmp_path / name)) == names
    with pytest.raises(BadInput, match="never overwritten"):
        record(tmp_path, 1, record=tmp_path / "bag")


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_a_bag_that_was_cut_short_gives_its_whole_boards_and_no_other(tmp_path, storage):
    record(tmp_path, 3, record=(bag := tmp_path / "bag"))
    bag = converted(bag, tmp_path / "sqlite3") if storage == "sqlite3" else bag
    (bag / "metadata.yaml").unlink()
    content = (last := max(bag.iterdir())).read_bytes()
    for lost in np.random.default_rng(0).integers(100_000, 1_100_000, 6):
        last.write_bytes(content[:-lost])
        assert whole_boards(bag) == ["b0", "b1"]
        assert "cut short" in Recording(Bag(bag)).warnings[0]


def test_the_black_box_is_bounded_and_so_are_the_copies_that_errors_save(tmp_path):
    recorder = record(tmp_path, 6, boards=2, errors_gb=0.006)
    asked = recorder.save(for_an_error=False)
    saved = [recorder.save(for_an_error=True) for _ in range(3)]
    assert [bag.exists() for bag in (asked, *saved)] == [True, False, True, True]
    assert whole_boards(asked) == whole_boards(tmp_path / "box/current") == ["b4", "b5"]
    record(tmp_path, 6, max_gb=0.002)
    assert whole_boards(tmp_path / "box/current") == ["b5"]
    assert whole_boards(tmp_path / "box/last_run") == ["b4", "b5"]


def test_a_message_of_another_release_is_read_by_its_own_definition():
    earlier = "uint32 window\nuint32 since_dropped\nstring light\n"
    data = b"\0\1\0\0" + np.array([7, 9, 4], "<u4").tobytes() + b"red\0"
    assert message_from(Entry("/tag", TYPES[TAG], earlier, 0, data)) == FrameTag(
        window=7, light="red"
    )


def test_a_result_that_was_recorded_before_calls_said_why_is_read_whole():
    old = json.loads(Path(__file__).with_name("result_without_reasons.json").read_text())
    entry = Entry("/result", TYPES[RESULT], old["definition"], 0, base64.b64decode(old["cdr"]))
    assert result_from(message_from(entry)) == Result(
        "b",
        0.9,
        (Defect(Box(1, 2, 3, 4), 0.9, "shifted", part="R1", region="part"),),
        parts=(
            PartResult("R1", True, (0.2, -0.01), 1.5, 0.175, 10, ("shifted",)),
            PartResult("R2", False, None, None, 0.175, 10, ("missing",)),
        ),
        serials=("SN-1",),
        sub_boards=("fail",),
    )


def test_a_recorded_result_keeps_its_reasons_and_exclusions():
    sent = BoardResult(verdict="fail", defects=defect_messages([defect()]), notes=["a note"])
    sent.not_inspected = list(map(exclusion_message, EXCLUDED))
    entry = Entry("/result", TYPES[RESULT], DEFINITIONS[RESULT].text, 0, serialize_message(sent))
    result = result_from(message_from(entry))
    assert (result.defects[0].why, result.defects[0].heat_map) == (WHY, HEAT_MAP)
    assert (result.not_inspected, result.notes) == (EXCLUDED, ("a note",))


def test_every_public_bag_is_read_to_its_end_and_refused_with_the_reason(data):
    counts = {"talker": 20, "wbag": 6074}
    folders = [path.parent for path in (data / "rosbags").rglob("metadata.yaml")]
    assert len(folders) == 7
    for folder in folders:
        bag = Bag(folder)
        with Reader(folder) as reader:
            expected = counts.get(folder.name, reader.message_count)
        assert (len(list(bag.entries())), bag.damage) == (expected, {})
        with pytest.raises(BadInput, match="no cell topics") as refusal:
            Recording(bag)
        assert ("malformed image" in str(refusal.value)) == ("rosbags_lib" in str(folder))


def test_what_is_no_bag_is_named(tmp_path):
    with pytest.raises(BadInput, match=r"no \.mcap or \.db3"):
        Bag(tmp_path)
    shutil.copy(__file__, tmp_path / "text.mcap")
    with pytest.raises(BadInput, match=r"text\.mcap is cut short or damaged"):
        Recording(Bag(tmp_path))
