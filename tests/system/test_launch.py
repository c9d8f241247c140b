import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from signal import SIGINT

import pytest

from aoi_bringup.cell_file import RosSettings
from aoi_bringup.ros.client import CellClient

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


def test_the_virtual_cell_launches(recipe_folder, pictures, tmp_path):
    ros = RosSettings(namespace=f"launch_{id(tmp_path)}")
    given = {"recipe": recipe_folder, "board": pictures[1], "namespace": ros.namespace}
    with launched("virtual_cell.launch.py", folder=tmp_path, **given):
        assert verdict(ros) == "fail"


def test_a_cell_file_and_inference_launch_apart(describe, pictures, tmp_path):
    apart = {"elsewhere": ["siamese"], "domain_id": None}
    ros = describe(tmp_path, ros=apart, virtual={"board": pictures[0]}).ros
    with (
        launched("cell.launch.py", config=tmp_path / "cell.yaml"),
        launched("inference.launch.py", namespace=ros.namespace),
    ):
        assert verdict(ros) == "pass"
