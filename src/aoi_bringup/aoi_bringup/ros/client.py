"""Talks to a running cell."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from aoi_interfaces.action import Calibrate, InspectBoard, Photograph
from aoi_interfaces.msg import LineState
from aoi_interfaces.srv import Command, Focus, LineOrder, LoadBoard, SaveBag, Upset
from diagnostic_msgs.msg import DiagnosticArray

from aoi_bringup.cell_file import RosSettings
from aoi_camera.calibration.stored import Measurement
from aoi_core.clock import Deadline
from aoi_core.errors import AoiError, Overdue
from aoi_core.geometry import Transform
from aoi_core.results import Result
from aoi_core.ros.actions import BOARD_S, RESET_S, LockedActionClient, carry_out
from aoi_core.ros.calls import Check, Peer, Remote, carry_on, wait_until
from aoi_core.ros.levels import Level
from aoi_core.ros.messages import raise_fault, result_from
from aoi_core.ros.session import spinning_node
from aoi_core.scan import Progress
from aoi_core.transport import configure_transport

ANSWER_S, LOAD_S = 10, 60


class CellClient:
    def __init__(self, ros: RosSettings, check: Check = carry_on) -> None:
        self._ros, self.check = ros, check
        self._goal: Any = None

    def __enter__(self) -> Self:
        configure_transport(self._ros.network)
        self._exit = ExitStack()
        self.node = node = self._exit.enter_context(
            spinning_node("client", self._ros.namespace, self._ros.domain_id)
        )
        self._inspect = LockedActionClient(node, InspectBoard, "inspect_board")
        self._calibrate = LockedActionClient(node, Calibrate, "calibrate")
        self._photograph = LockedActionClient(node, Photograph, "photograph")
        self._focus = Remote(node, Focus, "focus", owner="cell")
        self._reset = Remote(node, Command, "reset", owner="cell")
        self._stop = Remote(node, Command, "stop", owner="cell")
        self._load = Remote(node, LoadBoard, "virtual_cell/load_board", owner="virtual cell")
        self._upset = Remote(node, Upset, "virtual_cell/upset", owner="virtual cell")
        self._line = Remote(node, LineOrder, "line/order", owner="conveyor")
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    def wait_until_active(self, name: str, timeout_s: float, check: Check = carry_on) -> None:
        Peer(self.node, name).wait_until_active(timeout_s, check)

    def running_identity(self, timeout_s: float) -> str | None:
        """The identity of the cell in this namespace; None if none is heard from in time."""
        heard: list[str] = []
        name = f"/{self._ros.namespace}/cell"

        def note(array: DiagnosticArray) -> None:
            values = [
                item for status in array.status if status.name == name for item in status.values
            ]
            heard.extend(item.value for item in values if item.key == "identity")

        subscription = self.node.create_subscription(DiagnosticArray, "/diagnostics", note, 50)
        wait_until(lambda: heard, timeout_s, self.check)
        self.node.destroy_subscription(subscription)
        return heard[0] if heard else None

    def reset(self) -> None:
        self._find_cell()
        with self._stopping_on_interrupt():
            self._reset(timeout_s=RESET_S, check=self._watching_the_cell())

    def load_board(
        self, image: Path, *, heights: Path | None = None, image_from_board: Transform | None = None
    ) -> None:
        fields: dict[str, Any] = {"image": quote(bytes(image.absolute()))}
        if heights:
            fields["heights"] = quote(bytes(heights.absolute()))
        if image_from_board is not None:
            fields["image_from_board"] = image_from_board.ravel()
        self._find_cell()
        self._load(timeout_s=LOAD_S, check=self.check, **fields)

    def inspect(
        self,
        board: str,
        *,
        recipe: str = "",
        skipped: Sequence[int] = (),
        progress: Progress = lambda *_: None,
    ) -> tuple[Result, str]:
        """The result, and the scan ID under which the cell has stored it."""

        def on_feedback(feedback: Any) -> None:
            progress(feedback.phase, feedback.windows_done, feedback.windows_total)

        goal = InspectBoard.Goal(board=board, recipe=recipe, skip=skipped)
        message = self._carry_out(self._inspect, goal, on_feedback).result
        return result_from(message), message.scan_id

    def photograph(
        self, *, recipe: str = "", size_mm: Sequence[float] = (0, 0), progress: Progress
    ) -> tuple[Path, float]:
        """A picture of the board on the stage, and its micrometres a pixel."""
        goal = Photograph.Goal(recipe=recipe, size_mm=list(map(float, size_mm)))
        reply = self._carry_out(
            self._photograph, goal, lambda s: progress(s.phase, s.done, s.total)
        )
        raise_fault(reply.fault)
        return Path(reply.path), reply.um_per_px

    def calibrate(self, progress: Progress = lambda *_: None) -> tuple[Path, list[Measurement]]:
        """The new revision's folder, and what was measured."""
        reply = self._carry_out(
            self._calibrate,
            Calibrate.Goal(),
            lambda step: progress(step.phase, step.done, step.total),
        )
        raise_fault(reply.fault)
        return Path(reply.path), [(m.name, m.value, m.unit) for m in reply.measurements]

    def focus(self) -> float:
        self._find_cell()
        with self._stopping_on_interrupt():
            return float(self._focus(timeout_s=RESET_S, check=self._watching_the_cell()).score)

    def save_black_box(self) -> str:
        save = Remote(self.node, SaveBag, "recorder/save", owner="recorder")
        return str(save(timeout_s=RESET_S, check=self.check).path)

    def watch_line(self) -> Level:
        return Level(self.node, LineState, "line/state")

    def direct_line(self, order: str) -> None:
        self._line(order=order, timeout_s=ANSWER_S, check=self.check)

    def upset(self, name: str, *, present: bool = True) -> None:
        self._upset(name=name, present=present, timeout_s=ANSWER_S, check=self.check)

    def cancel(self) -> None:
        """Call off the board in progress; it ends as `error`."""
        if self._goal:
            self._goal.cancel_goal_async()

    def _carry_out(self, action: Any, goal: Any, on_feedback: Callable[[Any], object]) -> Any:
        self._find_cell()
        with self._stopping_on_interrupt():
            return carry_out(
                action,
                goal,
                timeout_s=BOARD_S,
                check=self._watching_the_cell(),
                on_feedback=on_feedback,
                on_accepted=partial(setattr, self, "_goal"),
            )

    @contextmanager
    def _stopping_on_interrupt(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            with suppress(AoiError):
                self._stop(timeout_s=5, check=self.check)
            raise

    def _find_cell(self) -> None:
        if not wait_until(self._stop.is_ready, ANSWER_S, self.check):
            raise Overdue(f"no cell is running in /{self._ros.namespace}; start it with `aoi up`")

    def _watching_the_cell(self) -> Check:
        gone_for_good = Deadline(2)

        def check() -> None:
            nonlocal gone_for_good
            self.check()
            if self._stop.is_ready():
                gone_for_good = Deadline(2)
            elif gone_for_good.passed:
                raise Overdue("the cell went away before it answered")

        return check
