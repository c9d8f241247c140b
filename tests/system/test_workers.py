"""Two cells share inference workers across a network that fails."""

import shutil

import pytest

from aoi_core.images import read_image
from aoi_inference.siamese.model import SHIPPED
from aoi_inspection.pictures import PictureInspector
from tests.support.asker import Asker, start_service
from tests.support.hosts import Network, can_make_hosts

if not can_make_hosts():
    pytest.skip("needs root, iproute2 and nftables", allow_module_level=True)


def test_no_verdict_changes_with_lost_frames_a_partition_or_a_killed_worker(
    recipe, recipe_folder, model, pictures, tmp_path
):
    board = recipe_folder, pictures[1]
    truth = repr(PictureInspector(recipe, model).inspect("board", read_image(pictures[1])))
    other = shutil.copytree(SHIPPED, tmp_path / "other")
    with (other / "manifest.yaml").open("a") as manifest:
        manifest.write("change: is another\n")
    with Network() as network:
        line_1, line_2, server_1, server_2 = (network.host() for _ in range(4))
        start_service(server_1, tmp_path, model=other)
        first = start_service(server_1, tmp_path)
        cell, neighbour = Asker(line_1, tmp_path, "one"), Asker(line_2, tmp_path, "two")
        assert cell("wait_for", 1, 1) and neighbour("wait_for", 1, 1)

        neighbour.order("inspect", *board)
        assert cell("inspect", *board) == neighbour.answer() == truth
        (answered, redone), theirs = cell("counts"), neighbour("counts")
        assert answered and theirs[0] and redone == theirs[1] == 0

        network.lose(3)
        assert cell("inspect", *board) == truth
        network.lose(0)
        assert cell("counts")[0] > answered and cell("counts")[1] == 0

        assert cell("inspect", *board, ["sh", "-c", f"kill -9 {first.pid}"]) == truth
        assert (redone := cell("counts")[1])

        start_service(server_2, tmp_path)
        assert cell("wait_for", 1, 1)
        assert cell("inspect", *board, network.cutting_off(server_2)) == truth
        assert cell("counts")[1] > redone
        assert cell("wait_for", 0, 1)
        network.join(server_2)
        assert neighbour("wait_for", 1, 1)
        assert neighbour("inspect", *board) == truth
        assert neighbour("counts")[0] > theirs[0]
