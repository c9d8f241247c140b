"""Two whole cells on hosts of their own, and a third host with a worker and the database."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from aoi_core.images import image_size
from aoi_core.ros.calls import wait_until
from tests.support.command import AOI, aoi
from tests.support.hosts import Network, can_make_hosts
from tests.support.postgres import postgres_server, programs

if not (can_make_hosts() and programs()):
    pytest.skip("needs root, iproute2, nftables and PostgreSQL", allow_module_level=True)

ANSWERED = """
import sys
from aoi_bringup.cell_file import RosSettings
from aoi_bringup.ros.client import CellClient
from tests.support.graph import diagnostics
with CellClient(RosSettings(namespace=sys.argv[1], network="subnet", domain_id=3)) as client:
    [cell] = diagnostics(client, "cell")
print(*(item.value for item in cell.values if item.key == "requests_to_workers"))
"""


def test_two_cells_share_a_worker_and_a_database(describe, pictures, tmp_path):
    with Network() as network, ExitStack() as stack:
        server, names = network.host(), ("line_1", "line_2")
        records = stack.enter_context(postgres_server(server)) + "postgres"
        hosts, files = {name: network.host() for name in names}, {}
        for name in names:
            (folder := tmp_path / name).mkdir()
            ros = {"namespace": name, "network": "subnet", "workers": "workers", "domain_id": 3}
            own = {"records": records, "name": name, "wait_for_picture_mpx": 0}
            describe(folder, ros=ros, cell=own)
            files[name] = folder / "cell.yaml"

        def up(host, *arguments):
            process = host.start(AOI, "up", *arguments, stderr=subprocess.PIPE, text=True)
            stack.callback(process.wait)
            stack.callback(process.terminate)
            return process

        started = [up(server, files["line_1"], "--inference")]
        for process in started + [up(hosts[name], files[name]) for name in names]:
            assert any(line.startswith("Running in") for line in process.stderr)

        def scan(name, picture):
            return aoi(
                "scan", files[name], picture.stem, "--lay", picture, "--json", host=hosts[name]
            )

        with ThreadPoolExecutor() as pool:
            assert [run.verdicts for run in pool.map(scan, names, pictures)] == [["pass"], ["fail"]]
        asking = hosts["line_2"].command(sys.executable, "-c", ANSWERED, "line_2")
        assert json.loads(subprocess.check_output(asking)) > 0

        def stored():
            return aoi("results", files["line_1"], "--json", host=hosts["line_1"]).results

        assert wait_until(lambda: all(row["picture"] for row in stored()), 60)
        rows = sorted(stored(), key=lambda row: row["cell"])
        assert [(row["cell"], row["verdict"]) for row in rows] == [
            ("line_1", "pass"),
            ("line_2", "fail"),
        ]
        for row in rows:
            assert image_size(tmp_path / row["cell"] / row["picture"]) > image_size(pictures[0])
