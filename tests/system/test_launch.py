import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from signal import SIGINT

import pytest
from aoi_interfaces.msg import BoardResult
from rosbags.rosbag2 import Reader

from aoi_bringup.cell_file import RosSettings
from aoi_bringup.ros.bag_messages import class_of
from aoi_bringup.ros.client import CellClient
from aoi_core.ros.calls import wait_until
from aoi_core.ros.messages import result_from
from tests.support.graph import listening, stored

pytest.importorskip("launch_ros", reason="needs ROS 2's launch_ros")

FILES = Path(__file__).parents[2] / "src" / "aoi_bringup" / "launch"
LAUNCH = """
import sys, launch
from launch.launch_description_sources import AnyLaunchDescriptionSource as Source
arguments = [argument.split(":=") for argument in sys.argv[2:]]
include = launch.actions.IncludeLaunchDescription(Source(sys.argv[1]), launch_arguments=arguments)
service = launch.LaunchService(noninteractive=True)
service.include_launch_description(launch.LaunchDescription([include]))
sys.exit(service.run())
"""


@contextmanager
def launched(name, **arguments):
    given = [f"{key}:={value}" for key, value in arguments.items()]
    process = subprocess.Popen([sys.executable, "-c", LAUNCH, FILES / name, *given])
    try:
        yield
    finally:
        process.send_signal(SIGINT)
        assert process.wait(60) == 0


def verdict(ros):
    with CellClient(ros) as client:
        client.wait_until_active("cell", 120)
        return client.inspect("b")[0].verdict


def test_a_launched_recording_plays_into_the_replay_launch_file(recipe_folder, pictures, tmp_path):
    """Played by the clock, with no heed of the nodes, as `ros2 bag play` does."""
    ros, bag = RosSettings(namespace=f"launch_{id(tmp_path)}"), tmp_path / "bag"
    given = {"recipe": recipe_folder, "board": pictures[1], "namespace": ros.namespace}
    with launched("virtual_cell.launch.py", folder=tmp_path, record=bag, **given):
        assert verdict(ros) == "fail"
    heard = []
    with (
        launched("replay.launch.py", bag=bag, folder=tmp_path / "again"),
        CellClient(RosSettings(namespace="replay")) as client,
        Reader(bag) as reader,
    ):
        client.wait_until_active("cell", 120)
        publishers = {
            each.id: client.node.create_publisher(class_of(each.msgtype), each.topic, 10)
            for each in reader.connections
        }
        with listening(client, BoardResult, "replayed", heard.append):
            time.sleep(2)
            late_ns = time.time_ns() - reader.start_time
            for link, time_ns, data in reader.messages():
                time.sleep(max(time_ns + late_ns - time.time_ns(), 0) / 1e9)
                publishers[link.id].publish(bytes(data))
            assert wait_until(lambda: heard, 60)
    assert [d.box for d in result_from(heard[0]).defects] == [
        d.box for d in stored(tmp_path, heard[0].scan_id).result.defects
    ]


def test_a_cell_file_and_inference_launch_apart(describe, pictures, tmp_path):
    apart = {"elsewhere": ["siamese"], "domain_id": None}
    ros = describe(tmp_path, ros=apart, virtual={"board": pictures[0]}).ros
    with (
        launched("cell.launch.py", config=tmp_path / "cell.yaml"),
        launched("inference.launch.py", namespace=ros.namespace),
    ):
        assert verdict(ros) == "pass"
