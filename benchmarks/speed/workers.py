"""The throughput of one single-core worker and of two, beside the cell and on other hosts."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from subprocess import Popen

import numpy as np

from aoi_core.images import read_image
from aoi_inference.siamese.model import SiameseModel
from aoi_inspection.pictures import PictureInspector
from aoi_recipe.store import load_recipe
from benchmarks.speed.boards import Board
from tests.support.asker import Asker, start_service
from tests.support.hosts import Host, Network

SECONDS = 8


@dataclass(frozen=True)
class Sharing:
    crops_a_board: int
    crops_a_second: dict[str, dict[str, float]]
    is_unchanged_by_a_kill: bool


def sharing(board: Board) -> Sharing:
    model, asked = SiameseModel(), []
    compare = model.compare

    def noting(golden, found, rim_px):
        asked.append((golden, found))
        return compare(golden, found, rim_px)

    model.compare = noting
    inspector = PictureInspector(load_recipe(board.recipe), model)
    truth = repr(inspector.inspect("board", read_image(board.picture)))
    pairs = [pair for pair in asked if pair[0].shape[1:3] == (96, 96)]
    crops = np.stack([np.concatenate(side) for side in zip(*pairs, strict=True)])
    rates, loss = {}, "2, with 1% of frames lost"
    with tempfile.TemporaryDirectory(prefix="aoi-benchmark-") as scratch:
        np.save(file := Path(scratch, "crops.npy"), crops.take(range(1024), axis=1, mode="wrap"))
        with Network() as network:
            host = network.host()
            *_, rates["on one host"] = _rates(lambda: host, file, "localhost")
        with Network() as network:
            cell, worker, across = _rates(network.host, file, "subnet")
            network.lose(1)
            rates["on hosts of their own"] = across | {loss: cell("compare", file, SECONDS)}
            network.lose(0)
            assert cell("counts")[1] == 0, "a request was redone, so a rate is not the workers'"
            kill = ["sh", "-c", f"kill -9 {worker.pid}"]
            is_same = cell("inspect", board.recipe, board.picture, kill) == truth
            assert cell("counts")[1], "the killed worker had no work"
    return Sharing(round(sum(g[..., 0].size for g, _ in asked) / 96**2), rates, is_same)


def _rates(
    next_host: Callable[[], Host], file: Path, network: str
) -> tuple[Asker, Popen, dict[str, float]]:
    """The cell, its second worker, and the crops a second with one and with both."""
    cores, folder, rates = sorted(os.sched_getaffinity(0)), file.parent / network, {}
    cell = Asker(next_host(), folder, "cell", network)
    for count in (1, 2):
        worker = start_service(next_host(), folder, core=cores[-count], network=network)
        assert cell("wait_for", count)
        cell("compare", file, 1)
        rates[f"{count}"] = cell("compare", file, SECONDS)
    assert cell("counts")[1] == 0, "a request was redone, so a rate is not the workers'"
    return cell, worker, rates
