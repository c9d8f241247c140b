"""A recipe's own network, on a cell's Siamese node and on a worker that has no recipe."""

import os
import secrets
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest
from aoi_interfaces.msg import WorkerState
from aoi_interfaces.srv import ComparePairs
from onnx import TensorProto, helper

from aoi_cell.ros.comparing import Comparers
from aoi_cell.ros.remote_model import RemoteModel
from aoi_core.errors import BadInput
from aoi_core.ros import images, qos
from aoi_core.ros.calls import carry_on, wait_until
from aoi_core.ros.session import spinning_node
from aoi_core.transport import configure_transport
from aoi_inference.tuned_models import KEPT, MAX_NETWORK_BYTES, TunedModels, sha256_of
from tests.support.asker import POOL, is_active, start_service

DOMAIN = 87
GOLDEN, FOUND, VARIATION = np.random.default_rng(0).integers(0, 255, (3, 5, 320, 288, 3), np.uint8)


def network_adding(bias, padding=0):
    """Its log-odds are the variation's mean over the colours, and `bias`."""
    nodes = [
        helper.make_node("Cast", ["variation"], ["levels"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMean", ["levels"], ["mean"], axes=[3], keepdims=0),
        helper.make_node("Constant", [], ["shares"], value_float=float(bias)),
        helper.make_node("Add", ["mean", "shares"], ["log_odds"]),
    ]
    given = [helper.make_tensor_value_info("variation", TensorProto.UINT8, [None] * 4)]
    answers = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
        for name in ("log_odds", "shares")
    ]
    graph = helper.make_graph(nodes, "tuned", given, answers)
    about = {"opset_imports": [helper.make_opsetid("", 13)], "doc_string": " " * padding}
    return helper.make_model(graph, ir_version=8, **about).SerializeToString()


def is_answer_of(bias, tuned):
    log_odds = tuned.compare(GOLDEN, FOUND, 8, VARIATION).log_odds
    return np.allclose(log_odds, VARIATION.mean(axis=3)[:, 8:-8, 8:-8] + bias, atol=1e-3)


def test_the_network_that_was_used_longest_ago_gives_way(model):
    kept, files = TunedModels(model), [network_adding(n) for n in range(KEPT + 1)]
    for file in files:
        kept.get(sha256_of(file), file)
        assert kept.get(sha256_of(files[0]))
    assert len(kept) == KEPT and kept.get(sha256_of(files[1])) is None
    assert is_answer_of(2, kept.get(sha256_of(files[2])))


def test_a_file_that_is_damaged_too_large_or_no_network_is_not_kept(model):
    kept, large = TunedModels(model), network_adding(1, MAX_NETWORK_BYTES)
    for name, file, cause in (
        (sha256_of(network_adding(1)), network_adding(2), "does not match"),
        (sha256_of(large), large, "the limit is 4 MB"),
        (sha256_of(b"text"), b"text", "cannot run"),
    ):
        with pytest.raises(BadInput, match=cause):
            kept.get(name, file)
        assert kept.get(name) is None


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    folder, name = tmp_path_factory.mktemp("services"), f"cell_{secrets.token_hex(4)}"
    configure_transport("localhost", shared_memory_mb=32)
    with ExitStack() as stack:

        def start(*command, env):
            process = stack.enter_context(subprocess.Popen(list(map(os.fspath, command)), env=env))
            stack.callback(process.terminate)

        def serve(**whose):
            start_service(
                SimpleNamespace(start=start), folder, network="localhost", domain_id=DOMAIN, **whose
            )

        serve(cell=name)
        node = stack.enter_context(spinning_node("cell", name, DOMAIN))
        comparers = Comparers(node, POOL)
        assert wait_until(lambda: is_active(comparers), 120)
        remote = RemoteModel(comparers, timeout_s=30, check=carry_on)
        yield SimpleNamespace(node=node, comparers=comparers, model=remote, serve=serve)


def test_a_service_is_sent_each_network_once_and_keeps_its_own(cell, model, monkeypatch):
    own, sent = cell.comparers.own, []
    monkeypatch.setattr(
        cell.comparers, "own", lambda **fields: sent.append("network" in fields) or own(**fields)
    )
    one, other = (cell.model.tuned(network_adding(bias, 2_000_000)) for bias in (1, 2))
    assert is_answer_of(1, one) and is_answer_of(2, other) and is_answer_of(1, one)
    assert (sum(sent), one.revision) == (2, model.revision)
    crops = GOLDEN[:1, :64, :64], FOUND[:1, :64, :64]
    assert np.allclose(
        cell.model.compare(*crops).log_odds, model.compare(*crops).log_odds, atol=1e-3
    )


def test_a_request_with_only_the_crops_is_answered_and_a_wrong_variation_is_refused(cell):
    crop = images.to_message(GOLDEN[0, :64, :64])
    assert cell.comparers.own(golden=crop, found=crop, timeout_s=30).log_odds.height == 64
    with pytest.raises(BadInput, match="equal stacks"):
        variation = images.to_message(GOLDEN[0])
        cell.comparers.own(golden=crop, found=crop, variation=variation, timeout_s=30)


def test_a_worker_runs_the_network_and_one_that_cannot_prove_that_is_shunned(cell):
    def with_its_own_network(request, reply):
        size = request.golden.height // 320 * 304, request.golden.width - 16
        reply.log_odds = images.to_message(np.zeros(size, np.float32))
        reply.model_revision = revision
        return reply

    workers, revision = cell.comparers.workers, cell.model.revision
    old = WorkerState(service=f"/{POOL}/old_{secrets.token_hex(4)}", model_revision=revision)
    cell.node.create_service(ComparePairs, old.service, with_its_own_network)
    states = cell.node.create_publisher(WorkerState, f"/{POOL}/state", qos.BEATS)
    assert wait_until(lambda: states.publish(old) or workers.living(revision), 30)
    assert is_answer_of(3, tuned := cell.model.tuned(network_adding(3)))
    assert workers.redone and not workers.answered
    cell.serve()
    assert wait_until(lambda: set(workers.living(revision)) - {old.service}, 120)
    assert is_answer_of(3, tuned) and workers.answered == 2
