"""Against a real RabbitMQ."""

import json
import os
import secrets
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
import rclpy
import yaml
from aoi_interfaces.msg import BoardRecord, BoardResult, CellState, Defect, DefectPosition
from aoi_interfaces.srv import ReadRecords
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor

from aoi_core.errors import AoiError
from aoi_core.ros import qos
from aoi_core.ros.calls import wait_until
from aoi_core.transport import configure_transport
from aoi_line.cfx import sender as sending
from aoi_line.cfx.boards import InspectedBoard, work_messages
from aoi_line.cfx.config import CfxConfig
from aoi_line.cfx.link import probe
from aoi_line.cfx.outbox import Outbox
from tests.support.rabbitmq import PASSWORD, VIRTUAL_HOST, rabbitmq_broker

HANDLE, DOMAIN = "Acme.AOI.1", 87
BOARD = InspectedBoard(scan_id="5ca9", name="基板 1", verdict="pass", began_s=86400, ended_s=86412)


@pytest.fixture(scope="module")
def broker():
    with rabbitmq_broker() as broker:
        yield broker


@pytest.fixture
def configure(broker, monkeypatch):
    monkeypatch.setenv("AOI_CFX_PASSWORD", PASSWORD)
    broker.drain()
    values = {"url": broker.url, "address": "/queues/cfx", "handle": HANDLE}
    return lambda **changes: CfxConfig(**values | changes)


@pytest.fixture
def outbox(tmp_path):
    with closing(Outbox(tmp_path / "outbox.sqlite", handle=HANDLE)) as outbox:
        yield outbox


@pytest.fixture
def start_sender(configure, outbox, monkeypatch):
    monkeypatch.setattr(sending, "RETRY_S", 0.2)
    with ExitStack() as stack:

        def start(**changes):
            sender = sending.Sender(configure(**changes), outbox)
            stack.callback(sender.stop)
            return sender

        yield start


def work_in(envelopes):
    """Each message about a board once, as a consumer that goes by the ID has them."""
    by_id = {}
    for envelope in envelopes:
        if envelope["MessageName"].startswith("CFX.Production"):
            assert by_id.setdefault(envelope["UniqueID"], envelope) == envelope
    return list(by_id.values())


def test_messages_go_over_tls_as_the_sdk_sends_them(broker, outbox, start_sender):
    outbox.add_boards([BOARD])
    sender = start_sender(
        url=f"amqps://aoi@localhost:{broker.tls_port}",
        ca_file=str(broker.certificate),
        virtual_host=VIRTUAL_HOST,
        heartbeat_s=1,
    )
    got = {}

    def has_come(name):
        got.update((each.subject, each) for each in broker.drain(virtual_host=VIRTUAL_HOST))
        return f"{HANDLE}.{name}" in got

    assert wait_until(lambda: not outbox.waiting() and has_come("CFX.Heartbeat"), 30)
    sender.stop()
    assert wait_until(lambda: has_come("CFX.EndpointShuttingDown"), 30)
    assert next(iter(got)) == f"{HANDLE}.CFX.EndpointConnected"
    assert json.loads(bytes(got[f"{HANDLE}.CFX.Heartbeat"].body))["MessageBody"] == {
        "$type": "CFX.Heartbeat, CFX",
        "CFXHandle": HANDLE,
        "HeartbeatFrequency": "00:00:01",
    }
    message = got[f"{HANDLE}.CFX.Production.WorkStarted"]
    envelope = json.loads(bytes(message.body))
    assert envelope["MessageBody"]["PrimaryIdentifier"] == "基板 1"
    assert message.durable and message.inferred
    assert (message.id, message.reply_to) == (envelope["UniqueID"], HANDLE)
    assert message.creation_time == 86400
    assert message.content_type == 'application/json; charset="utf-8"'
    assert message.properties == {
        "cfx-topic": "CFX.Production",
        "cfx-message": "CFX.Production.WorkStarted",
        "cfx-handle": HANDLE,
        "cfx-target": None,
    }


def test_a_probe_sends_nothing_and_names_the_remedy(broker, configure, monkeypatch):
    def complaint(**changes):
        with pytest.raises(AoiError) as raised:
            probe(configure(**changes))
        return str(raised.value)

    probe(configure())
    assert broker.drain() == []
    assert "check cfx.address" in complaint(address="/queues/absent")
    # The broker takes seconds over a refusal.
    with ThreadPoolExecutor() as pool:
        host = pool.submit(complaint, virtual_host="absent")
        user = pool.submit(complaint, url=broker.url.replace("aoi@", "nobody@"))
    assert "check cfx.virtual_host" in host.result()
    assert "check the user in cfx.url, and AOI_CFX_PASSWORD" in user.result()
    assert "cfx.url" in complaint(url=f"amqp://aoi@127.0.0.1:{broker.tls_port}")
    named, unnamed = (f"amqps://aoi@{h}:{broker.tls_port}" for h in ("localhost", "127.0.0.1"))
    assert "not trusted (self" in complaint(url=named)
    assert "mismatch" in complaint(url=unnamed, ca_file=str(broker.certificate))
    assert "name a PEM file" in complaint(url=named, ca_file=__file__)
    monkeypatch.delenv("AOI_CFX_PASSWORD")
    assert "no password; set AOI_CFX_PASSWORD" in complaint()


def test_what_no_queue_takes_is_kept(outbox, start_sender):
    outbox.add_boards([BOARD])
    sender = start_sender(address="/exchanges/amq.fanout")
    assert wait_until(lambda: "leads to no queue" in str(sender.trouble), 30), sender.trouble
    assert sender.connected and outbox.waiting() == 3


def test_a_frozen_broker_is_given_up_and_tried_again(broker, outbox, start_sender):
    sender = start_sender(timeout_s=1)
    assert wait_until(lambda: sender.connected, 30)
    broker.send_signal(signal.SIGSTOP)
    try:
        outbox.add_boards([BOARD])
        assert wait_until(lambda: "no answer within 1 s" in str(sender.trouble), 30)
        assert outbox.waiting() == 3
    finally:
        broker.send_signal(signal.SIGCONT)
    assert wait_until(lambda: not outbox.waiting() and not sender.trouble, 30)
    expected = [json.loads(each.envelope(HANDLE)) for each in work_messages(BOARD, handle=HANDLE)]
    assert work_in(broker.envelopes()) == expected


class Cell:
    """Serves records and a state, and watches the diagnostics."""

    def __init__(self, node):
        self.namespace, self.records, self.status = node.get_namespace(), [], {}
        node.create_service(ReadRecords, "read_records", self._read)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._note, 10)
        state = node.create_publisher(CellState, "state", qos.LATCHED)
        node.create_timer(0.2, lambda: state.publish(CellState(ready=True)))

    def store(self, name, *, is_good=True):
        defects = [] if is_good else [Defect(defect_class="missing", score=0.9, part="R5")]
        verdict = "pass" if is_good else "fail"
        self.records.append(
            BoardRecord(
                result=BoardResult(scan_id=name, board=name, verdict=verdict, defects=defects),
                began_s=time.time(),
                ended_s=time.time(),
                positions=[DefectPosition(board_mm=[1.0, 2.0, 4.0, 3.0]) for _ in defects],
                decisions=["" for _ in defects],
            )
        )

    def shows(self, **values):
        return wait_until(lambda: values.items() <= self.status.items(), 60)

    def _read(self, request, reply):
        scans = [record.result.scan_id for record in self.records]
        if request.reviewed:
            found = [
                r for r in self.records if r.result.scan_id in request.reviewed and all(r.decisions)
            ]
        elif request.after in scans:
            found = self.records[scans.index(request.after) + 1 :]
        else:
            found = [record for record in self.records if record.ended_s >= request.since_s]
        reply.records = found[:20]
        return reply

    def _note(self, array):
        for status in array.status:
            if status.hardware_id == self.namespace:
                self.status = {v.key: v.value for v in status.values} | {"says": status.message}


@pytest.fixture
def cell():
    configure_transport("localhost")
    context = rclpy.Context()
    rclpy.init(
        args=["--ros-args", "--disable-external-lib-logs"], context=context, domain_id=DOMAIN
    )
    node = rclpy.create_node("cell", namespace=f"test_{secrets.token_hex(4)}", context=context)
    cell, executor, done = Cell(node), SingleThreadedExecutor(context=context), threading.Event()
    executor.add_node(node)

    def spin():
        while not done.is_set():
            executor.spin_once(0.05)

    spinner = threading.Thread(target=spin)
    spinner.start()
    yield cell
    done.set()
    spinner.join()
    executor.shutdown()
    node.destroy_node()
    context.shutdown()


@pytest.fixture
def start_node(cell, configure, tmp_path):
    parameters = {"/**": {"ros__parameters": configure().model_dump(exclude_defaults=True)}}
    (tmp_path / "cfx.yaml").write_text(yaml.safe_dump(parameters))
    command = [sys.executable, "-m", "aoi_line.ros.cfx_node", "--ros-args", "--params-file"]
    command += ["cfx.yaml", "-r", f"__ns:={cell.namespace}", "--disable-external-lib-logs"]
    environment = os.environ | {"ROS_DOMAIN_ID": str(DOMAIN)}
    with ExitStack() as stack:

        def start():
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, env=environment))
            stack.callback(process.kill)
            return process

        yield start


def test_every_result_arrives_in_order_after_the_broker_and_the_node_are_killed(
    broker, cell, start_node
):
    names, got = [f"board {number}" for number in range(30)], []

    def have_come(count):
        got.extend(broker.envelopes())
        return len(work_in(got)) >= count

    cell.store("history")
    node = start_node()
    assert cell.shows(connected="True", waiting="0")
    broker.stop()
    cell.store(names[0], is_good=False)
    for name in names[1:25]:
        cell.store(name)
    assert wait_until(lambda: int(cell.status["waiting"]) >= 75, 60)
    assert wait_until(lambda: "check that the broker is running" in cell.status["says"], 60)
    assert cell.status["connected"] == "False"
    node.kill()
    node.wait()
    for name in names[25:]:
        cell.store(name)
    node = start_node()
    broker.start()
    assert wait_until(lambda: have_come(90), 60)
    cell.records[1].decisions = ["cleared"]
    assert wait_until(lambda: have_come(91), 60)
    assert cell.shows(connected="True", waiting="0", says="active")
    node.terminate()
    assert node.wait(30) == 0
    got += broker.envelopes()

    *work, review = [each["MessageBody"] for each in got if "Production" in each["MessageName"]]
    assert [body["$type"].split(".")[-1] for body in work] == 30 * [
        f"{name}, CFX" for name in ("WorkStarted", "UnitsInspected", "WorkCompleted")
    ]
    assert [body["PrimaryIdentifier"] for body in work[::3]] == names
    assert review["TransactionId"] == work[0]["TransactionID"]
    [defect] = review["InspectedUnits"][0]["Inspections"][0]["DefectsFound"]
    assert defect["Verification"] == "DefectRejected"
    assert defect["RegionOfInterest"]["StartPointY"] == 2
    states = [each["MessageBody"].get("NewState") for each in got]
    assert "2202" in states and [*filter(None, states)][-1] == "6500"
