"""A virtual cell that fits a recipe: `recipe:=FOLDER board:=IMAGE`."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, OpaqueFunction

from aoi_bringup.cell_file import RosSettings, VirtualSettings
from aoi_bringup.graph import cell_graph
from aoi_bringup.ros.launching import node_actions
from aoi_bringup.virtual import virtual_cell_for
from aoi_core.schema import write_yaml
from aoi_recipe.store import load_recipe
from launch import LaunchContext, LaunchDescription


def nodes(context: LaunchContext) -> list[object]:
    given = context.launch_configurations
    recipe, folder = Path(given["recipe"]).absolute(), Path(given["folder"])
    board = Path(given["board"]).absolute() if given["board"] else None
    cell = virtual_cell_for(load_recipe(recipe), recipe).model_copy(
        update={
            "ros": RosSettings(namespace=given["namespace"]),
            "virtual": VirtualSettings(seed=int(given["seed"]), board=board),
        }
    )
    folder.mkdir(parents=True, exist_ok=True)
    write_yaml(folder / "virtual_cell.yaml", cell)
    record = Path(given["record"]) if given["record"] else None
    return node_actions(cell_graph(cell, folder, record=record))


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("recipe", description="A folder made by `aoi teach`"),
            DeclareLaunchArgument("board", default_value="", description="A picture to lay"),
            DeclareLaunchArgument("seed", default_value="0", description="Fixes the cell's errors"),
            DeclareLaunchArgument("namespace", default_value="aoi", description="The nodes'"),
            DeclareLaunchArgument("folder", default_value="aoi-virtual", description="For results"),
            DeclareLaunchArgument("record", default_value="", description="A new bag's folder"),
            OpaqueFunction(function=nodes),
        ]
    )
