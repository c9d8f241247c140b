"""The lifecycle node that all the cell's nodes derive from, and how one is run."""

import os
import secrets
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

import rclpy
from aoi_interfaces.msg import Fault
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import SetParametersResult
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks
from rclpy.executors import MultiThreadedExecutor
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.signals import SignalHandlerOptions

from aoi_core.errors import AoiError, Cancelled, NotReady
from aoi_core.process import tune_memory
from aoi_core.pulse import Pulse, end_with_supervisor
from aoi_core.ros.calls import wait_until
from aoi_core.ros.messages import fault_from
from aoi_core.schema import Schema, validate
from aoi_core.transport import NETWORK_VARIABLE, configure_transport

Config = TypeVar("Config", bound=Schema)
_ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "autostart")
_WIND_UP_S, _LEAVE_S = 8, 10


class CellNode(LifecycleNode, Generic[Config]):
    """Reads typed parameters, maps errors to faults, and publishes diagnostics.

    A subclass creates its topics and services in `__init__`, and fills in any of `open`,
    `start`, `make_safe` and `close`. Its services refuse work unless the node is active.
    """

    def __init__(self, name: str, schema: type[Config]) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.config: Config = validate(schema, self._nested_parameters(), source=name)
        self.add_on_set_parameters_callback(_refuse_change)
        self.active = False
        self.stopping = False
        self.last_fault = Fault()
        self.jobs: list[None] = []
        self._life, self.pulse = secrets.token_hex(4), Pulse(name)
        self.is_restart = self.pulse.last() is not None
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.create_timer(1.0, self._beat, MutuallyExclusiveCallbackGroup())

    # rclpy's default handlers of QoS events double what each wake-up of the executor costs.
    def create_publisher(self, *arguments: Any, **options: Any) -> Any:
        quiet = PublisherEventCallbacks(use_default_callbacks=False)
        return super().create_publisher(*arguments, **{"event_callbacks": quiet} | options)

    def create_subscription(self, *arguments: Any, **options: Any) -> Any:
        quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
        return super().create_subscription(*arguments, **{"event_callbacks": quiet} | options)

    def open(self) -> None:
        """On configure: take hold of devices and files."""

    def start(self) -> None:
        """On activate: get ready to work."""

    def make_safe(self) -> None:
        """On deactivate and shutdown: stop all motion and light."""

    def close(self) -> None:
        """On clean-up and shutdown: let go of whatever `open` got."""

    def details(self) -> dict[str, object]:
        """Values to show in the diagnostics."""
        return {}

    def check_running(self) -> None:
        if self.stopping:
            raise Cancelled(f"{self.get_name()}: shutting down")

    def check_active(self) -> None:
        self.check_running()
        if not self.active:
            raise NotReady(f"{self.get_name()}: not active; configure and activate it")

    def report(self, error: Exception) -> Fault:
        """Log an error, show it in the diagnostics, and give it as a fault."""
        self.last_fault = fault = fault_from(error)
        if not isinstance(error, AoiError):
            traceback.print_exception(error)
        if fault.code == Fault.CANCELLED:
            self.get_logger().info(fault.reason)
        else:
            self.get_logger().error(fault.reason)
        return fault

    @contextmanager
    def job(self) -> Iterator[None]:
        """Shutdown waits for this block."""
        self.jobs.append(None)
        try:
            yield
        finally:
            self.jobs.pop()

    def attempt(self, work: Callable[[], object]) -> Fault:
        """Run `work`; whatever it raises comes back as a fault, and the node lives on."""
        try:
            with self.job():
                work()
        except Exception as error:
            return self.report(error)
        self.last_fault = Fault()
        return Fault()

    def serve(self, service: type, name: str, handler: Callable[[Any, Any], object]) -> None:
        """Offer a service whose handler fills in the reply or raises."""

        def answer(request: Any, reply: Any) -> Any:
            def work() -> None:
                self.check_active()
                handler(request, reply)

            reply.fault = self.attempt(work)
            return reply

        self.create_service(service, name, answer, callback_group=MutuallyExclusiveCallbackGroup())

    def on_configure(self, state: Any) -> Any:
        return self._transition(self.open, undo=self.close)

    def on_activate(self, state: Any) -> Any:
        outcome = self._transition(self.start, undo=self.make_safe)
        self.active = outcome == TransitionCallbackReturn.SUCCESS
        self._beat()
        return outcome

    def on_deactivate(self, state: Any) -> Any:
        self.active = False
        self.attempt(self.make_safe)
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: Any) -> Any:
        self.attempt(self.close)
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: Any) -> Any:
        self.on_deactivate(state)
        return self.on_cleanup(state)

    def _transition(self, work: Callable[[], None], *, undo: Callable[[], None]) -> Any:
        fault = self.attempt(work)
        if fault.code == Fault.NONE:
            return TransitionCallbackReturn.SUCCESS
        self.attempt(undo)
        self.last_fault = fault
        return TransitionCallbackReturn.FAILURE

    def _nested_parameters(self) -> dict[str, Any]:
        nested: dict[str, Any] = {}
        for name, parameter in self.get_parameters_by_prefix("").items():
            if name not in _ROS_PARAMETERS and not name.startswith("qos_overrides."):
                *sections, key = name.split(".")
                level = nested
                for section in sections:
                    level = level.setdefault(section, {})
                level[key] = parameter.value
        return nested

    def _beat(self) -> None:
        self.pulse.note_work()
        self.publish_diagnostics()

    def publish_diagnostics(self) -> None:
        values = self.details() | {"active": self.active, "life": self._life}
        level, message = DiagnosticStatus.OK, "active"
        if self.last_fault.code not in (Fault.NONE, Fault.CANCELLED):
            level, message = DiagnosticStatus.ERROR, self.last_fault.reason
        elif not self.active:
            level, message = DiagnosticStatus.WARN, "not active"
        status = DiagnosticStatus(
            level=level,
            name=self.get_fully_qualified_name(),
            message=message,
            hardware_id=self.get_namespace(),
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(array)


def _refuse_change(parameters: object) -> SetParametersResult:
    return SetParametersResult(successful=False, reason="parameters are read once, at start-up")


def run(node_type: Callable[[], CellNode[Any]], *, shared_memory_mb: int = 8) -> None:
    """Run a node until SIGINT, SIGTERM or SIGHUP. If it cannot start, say why and exit with 2."""
    end_with_supervisor()
    tune_memory()
    configure_transport(os.environ.get(NETWORK_VARIABLE, ""), shared_memory_mb=shared_memory_mb)
    # rclpy's own handlers would end communication before the devices are made safe.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        _run(node_type())
    except AoiError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    finally:
        rclpy.try_shutdown()


def _run(node: CellNode[Any]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: setattr(node, "stopping", True))
    executor = MultiThreadedExecutor(num_threads=6)
    executor.add_node(node)
    spinner = threading.Thread(target=executor.spin, daemon=True)
    spinner.start()
    node.pulse.keep_beating()
    try:
        if node.get_parameter_or("autostart").value is not False:
            for transition in (node.trigger_configure, node.trigger_activate):
                if transition() != TransitionCallbackReturn.SUCCESS and not node.stopping:
                    raise AoiError(node.last_fault.reason)
                if node.stopping:
                    return
        while not node.stopping and spinner.is_alive():
            if node.pulse.stood_still:
                raise AoiError(
                    f"{node.get_name()}: stood still for so long that it must start anew"
                )
            time.sleep(0.05)
        if not node.stopping:
            raise AoiError(f"{node.get_name()}: stopped by the internal error above")
    finally:
        node.stopping, node.active = True, False
        node.attempt(node.make_safe)
        # Work in progress sees `stopping`; it needs the executor to wind up and to reply.
        wait_until(lambda: not node.jobs, _WIND_UP_S)
        time.sleep(0.1)
        executor.shutdown()
        spinner.join(1)
        node.attempt(node.close)
        # Fast DDS can spin for ever here, holding the GIL, if a peer leaves at the same moment.
        signal.alarm(_LEAVE_S)
        node.destroy_node()
