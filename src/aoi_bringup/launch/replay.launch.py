"""The nodes after the camera, for `ros2 bag play`: `bag:=FOLDER`."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, OpaqueFunction

from aoi_bringup.bags.topics import NAMESPACE
from aoi_bringup.cell_file import RosSettings
from aoi_bringup.graph import replay_graph
from aoi_bringup.ros.launching import node_actions
from aoi_inference.open_set.collection import time_stamp
from launch import LaunchContext, LaunchDescription


def nodes(context: LaunchContext) -> list[object]:
    given = context.launch_configurations
    (folder := Path(given["folder"], time_stamp())).mkdir(parents=True)
    ros = RosSettings(namespace=given["namespace"])
    others = (Path(given[key]) if given[key] else None for key in ("recipe", "model", "classifier"))
    return node_actions(replay_graph(ros, Path(given["bag"]), folder, *others))


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="The folder that will be played"),
            *(
                DeclareLaunchArgument(key, default_value="", description="Else the recorded one")
                for key in ("recipe", "model", "classifier")
            ),
            DeclareLaunchArgument("namespace", default_value=NAMESPACE, description="The topics'"),
            DeclareLaunchArgument("folder", default_value="aoi-replay", description="For results"),
            OpaqueFunction(function=nodes),
        ]
    )
