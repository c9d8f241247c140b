import secrets
import threading
from contextlib import ExitStack

import pytest
import rclpy
from aoi_interfaces.msg import WindowAck
from rclpy.executors import SingleThreadedExecutor

from aoi_core.errors import Overdue
from aoi_core.ros import calls, qos
from aoi_core.transport import configure_transport


@pytest.fixture
def start_node():
    """Each node is a participant of its own, as if in its own process."""
    configure_transport("localhost")
    namespace = f"test_{secrets.token_hex(4)}"
    with ExitStack() as stack:

        def start(name):
            context = rclpy.Context()
            rclpy.init(
                args=["--ros-args", "--disable-external-lib-logs"], context=context, domain_id=86
            )
            stack.callback(context.shutdown)
            node = rclpy.create_node(name, namespace=namespace, context=context)
            stack.callback(node.destroy_node)
            return node

        yield start


def test_a_message_reaches_a_listener_that_is_discovered_late(start_node):
    speaker, stranger, late = map(start_node, ("speaker", "stranger", "late"))
    publisher, heard = speaker.create_publisher(WindowAck, "acks", qos.EVENTS), []
    stranger.create_subscription(WindowAck, "acks", lambda _: None, qos.EVENTS)
    joining = threading.Timer(
        1, late.create_subscription, (WindowAck, "acks", heard.append, qos.EVENTS)
    )
    joining.start()
    calls.wait_for_listeners(speaker, publisher, ["late"])
    publisher.publish(WindowAck(window=7))
    joining.join()
    executor = SingleThreadedExecutor(context=late.context)
    executor.add_node(late)
    assert calls.wait_until(lambda: executor.spin_once(0.1) or heard, 10)
    executor.shutdown()
    assert [ack.window for ack in heard] == [7]


def test_a_listener_that_never_comes_is_named(start_node, monkeypatch):
    monkeypatch.setattr(calls, "DISCOVERY_S", 0.2)
    speaker = start_node("speaker")
    with pytest.raises(Overdue, match=r"composer: not listening to .*/acks"):
        calls.wait_for_listeners(
            speaker, speaker.create_publisher(WindowAck, "acks", qos.EVENTS), ["composer"]
        )
