"""Plays a recording's boards into the graph, no faster than it can judge them."""

import time
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

from aoi_interfaces.msg import BoardResult, WindowAck

from aoi_bringup.bags.topics import FRAME, SCAN, TAG, TYPES
from aoi_bringup.ros.bag_messages import class_of
from aoi_bringup.ros.recording import RecordedBoard, Recording, stamp
from aoi_core.errors import Overdue
from aoi_core.results import Result
from aoi_core.ros import qos
from aoi_core.ros.calls import DISCOVERY_S, Check, wait_for_listeners, wait_until
from aoi_core.ros.messages import result_from

WINDOWS_IN_FLIGHT, BOARD_S = 2, 600
Timed = tuple[str, int, Any]


class Player:
    def __init__(self, node: Any, check: Check, *, rate: float) -> None:
        """A `rate` of 1 is as recorded, and 0 is as fast as can be."""
        self._check, self._rate = check, rate
        self._acked, self._results = set[tuple[str, int]](), dict[str, BoardResult]()
        self._publishers = {
            topic: node.create_publisher(class_of(TYPES[topic]), topic, profile)
            for topic, profile in ((SCAN, qos.EVENTS), (TAG, qos.EVENTS), (FRAME, qos.FRAMES))
        }
        heard = [
            node.create_subscription(WindowAck, "window/ack", self._on_ack, qos.EVENTS),
            node.create_subscription(BoardResult, "replayed", self._on_result, qos.EVENTS),
        ]
        for topic, publisher in self._publishers.items():
            listeners = ("composer", "stitcher", "cell") if topic == SCAN else ("composer",)
            wait_for_listeners(node, publisher, listeners, check)
        wait_until(lambda: all(each.get_publisher_count() for each in heard), DISCOVERY_S, check)

    def results(
        self, recording: Recording, before: Callable[[RecordedBoard], object]
    ) -> Iterator[tuple[RecordedBoard, Result]]:
        """One for each board, in order."""
        scans = _by_scan(recording)
        for board in recording.boards:
            before(board)
            if reason := board.unplayable:
                yield board, Result.error(board.name, reason)
            else:
                messages = next((own for key, own in scans if key == board.scan_id), iter(()))
                yield board, self._play(board, messages, recording)

    def _play(self, board: RecordedBoard, messages: Iterator[Timed], bag: Recording) -> Result:
        begun, closing, sent = None, None, list[int]()
        for topic, time_ns, message in messages:
            begun = begun or (time.monotonic(), time_ns)
            if self._rate:
                due_s = begun[0] + (time_ns - begun[1]) / 1e9 / self._rate
                wait_until(lambda: False, due_s - time.monotonic(), self._check)
            if topic == SCAN and message.closed:
                closing = message
                continue
            if (
                topic == FRAME
                and (window := bag.frames[stamp(message.header.stamp)][1]) not in sent
            ):
                self._wait_for(board, sent[: 1 - WINDOWS_IN_FLIGHT])
                sent.append(window)
            if board.scan_id not in self._results:
                self._publishers[topic].publish(message)
        # A fault in the closing event would hide what the windows before it show.
        self._wait_for(board, sent)
        if closing:
            self._publishers[SCAN].publish(closing)
        self._wait(lambda: board.scan_id in self._results)
        return result_from(self._results.pop(board.scan_id))

    def _wait_for(self, board: RecordedBoard, windows: list[int]) -> None:
        due = {(board.scan_id, window) for window in windows if window in board.whole_windows}
        self._wait(lambda: due <= self._acked or board.scan_id in self._results)

    def _wait(self, ready: Callable[[], bool]) -> None:
        if not wait_until(ready, BOARD_S, self._check):
            raise Overdue(f"cell: no progress within {BOARD_S} s; see nodes.log")

    def _on_ack(self, ack: WindowAck) -> None:
        self._acked.add((ack.scan_id, ack.window))

    def _on_result(self, result: BoardResult) -> None:
        self._results[result.scan_id] = result


def _by_scan(recording: Recording) -> Iterator[tuple[str, Iterator[Timed]]]:
    """Only boards' scans, so that a stray message of another does not split one."""
    wanted = {board.scan_id for board in recording.boards if not board.unplayable}

    def scan_of(timed: Timed) -> str:
        topic, _, message = timed
        if topic == FRAME:
            return recording.frames.get(stamp(message.header.stamp), ("", 0))[0]
        return message.scan_id if topic == TAG else message.plan.scan_id

    return groupby((each for each in recording.messages() if scan_of(each) in wanted), scan_of)
