"""A cell's side of the shared workers, without its devices, for a host of `hosts`.

As a program it takes orders on stdin, and answers each with a line of JSON.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from aoi_bringup.cell_file import RosSettings
from aoi_bringup.graph import inference_graph
from aoi_cell.ros.comparing import Comparers
from aoi_cell.ros.remote_model import RemoteModel
from aoi_core.errors import AoiError
from aoi_core.images import read_image
from aoi_core.ros.calls import carry_on, wait_until
from aoi_core.ros.session import spinning_node
from aoi_core.transport import configure_transport
from aoi_inference.config import SiameseConfig
from aoi_inference.siamese.asking import CONTEXT_PX
from aoi_inspection.pictures import PictureInspector
from aoi_recipe.store import load_recipe

POOL = "workers"


def start_service(
    host, folder, *, cell=None, model=None, core=None, network="subnet", domain_id=None
):
    """That cell's own, or else a shared worker."""
    ros = RosSettings(
        namespace=cell or "aoi",
        network=network,
        workers=None if cell else POOL,
        domain_id=domain_id,
    )
    graph = inference_graph(ros, SiameseConfig(model=model, threads=1), folder)
    (own := folder / graph.ros.namespace).mkdir(parents=True)
    [node] = graph.nodes
    arguments = "-r", f"__ns:=/{graph.ros.namespace}", "--params-file", node.write_parameters(own)
    command = [*node.command, "--ros-args", "--disable-external-lib-logs", *arguments]
    pinned = [] if core is None else ["taskset", "-c", core]
    return host.start(*pinned, *command, env=os.environ | graph.environment)


class Asker:
    def __init__(self, host, folder, cell, network="subnet"):
        start_service(host, folder, cell=cell, network=network)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._process = host.start(sys.executable, "-m", __spec__.name, cell, network, **pipes)

    def order(self, name, *arguments):
        print(json.dumps([name, *arguments], default=str), file=self._process.stdin, flush=True)

    def answer(self):
        return json.loads(self._process.stdout.readline())

    def __call__(self, name, *arguments):
        self.order(name, *arguments)
        return self.answer()


def main(cell, network):
    configure_transport(network)
    with spinning_node("cell", cell, None) as node:
        comparers = Comparers(node, POOL)
        assert wait_until(lambda: is_active(comparers), 120)
        model, workers = RemoteModel(comparers, timeout_s=10, check=carry_on), comparers.workers

        def wait_for(right, others=0):
            wanted = right, right + others
            return wait_until(
                lambda: (len(workers.living(model.revision)), len(workers.living())) == wanted, 90
            )

        def inspect(recipe, picture, *mishaps):
            """A mishap is a command, run just before the first crops are sent."""
            pending = list(mishaps)

            def with_mishaps(model):
                def compare(*crops, **more):
                    with suppress(IndexError):
                        subprocess.run(pending.pop(), check=True)
                    return model.compare(*crops, **more)

                def tuned(network):
                    return with_mishaps(model.tuned(network))

                return SimpleNamespace(**vars(model), compare=compare, tuned=tuned)

            same = with_mishaps(model)
            inspector = PictureInspector(load_recipe(Path(recipe)), same)
            return repr(inspector.inspect("board", read_image(Path(picture))))

        def compare(file, seconds):
            """How many of these crops it has compared a second."""
            golden, found = np.load(file)
            start, done = time.monotonic(), 0
            while time.monotonic() - start < seconds:
                done += len(model.compare(golden, found, CONTEXT_PX).log_odds)
            return done / (time.monotonic() - start)

        def counts():
            return workers.answered, workers.redone

        orders = {each.__name__: each for each in (wait_for, inspect, compare, counts)}
        for line in sys.stdin:
            name, *arguments = json.loads(line)
            print(json.dumps(orders[name](*arguments)), flush=True)


def is_active(comparers):
    try:
        return comparers.own(timeout_s=2)
    except AoiError:
        return False


if __name__ == "__main__":
    main(*sys.argv[1:])
