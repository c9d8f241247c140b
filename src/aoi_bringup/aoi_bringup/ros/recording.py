"""Finds the boards in a bag, and whether each is whole."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from aoi_interfaces.msg import ScanPlan

from aoi_bringup.bags.reading import Bag, Entry
from aoi_bringup.bags.topics import FRAME, RESULT, SCAN, TAG, TYPES
from aoi_bringup.ros.bag_messages import message_from
from aoi_core.errors import BadInput
from aoi_core.images import LIGHTS
from aoi_core.results import Result
from aoi_core.ros import images
from aoi_core.ros.messages import result_from

Stamp = tuple[int, int]


@dataclass
class RecordedBoard:
    scan_id: str
    name: str
    windows: int = 0
    """That were planned; 0 if the bag does not show its scan begin."""
    is_closed: bool = False
    model_revision: str = ""
    result: Result | None = None
    whole_windows: set[int] = field(default_factory=set)

    @property
    def unplayable(self) -> str | None:
        """A board that ended as an error is played as far as it got."""
        reason = self.result and self.result.reason
        if reason:
            return None if self.windows and self.is_closed else reason
        if not self.windows:
            return "the bag begins after this board does"
        if not self.is_closed:
            return "the bag ends before this board does"
        if missing := self.windows - len(self.whole_windows):
            return f"the bag lacks frames of {missing} of this board's {self.windows} windows"
        return None


class Recording:
    """Reads the bag once through, and keeps no pictures."""

    def __init__(self, bag: Bag) -> None:
        self.bag, self._boards = bag, dict[str, RecordedBoard]()
        self.frames = dict[Stamp, tuple[str, int]]()
        """By stamp, each tag's scan and window."""
        namespaces, others = set[str](), set[str]()
        lights, stamps = dict[Stamp, str](), set[Stamp]()
        self._malformed = dict[str, str]()
        for entry in bag.entries():
            others.add(entry.topic)
            if entry.kind == TYPES[FRAME]:
                stamps |= self._checked(entry)
            elif _is(entry, SCAN):
                namespaces.add(entry.topic.removesuffix(SCAN))
                self._note_scan(message_from(entry))
            elif _is(entry, TAG):
                tag = message_from(entry)
                self.frames[stamp(tag.stamp)] = tag.scan_id, tag.window
                lights[stamp(tag.stamp)] = tag.light
            elif _is(entry, RESULT):
                result = message_from(entry)
                self._board(result.scan_id, result.board).result = result_from(result)
        self._check(namespaces, others)
        [self.prefix] = namespaces
        """Of the cell's topics, such as `/aoi/`."""
        seen = defaultdict[tuple[str, int], Counter[str]](Counter)
        for each in stamps & lights.keys():
            seen[self.frames[each]][lights[each]] += 1
        for (scan_id, window), shot in seen.items():
            if scan_id in self._boards and len(shot) == len(LIGHTS):
                self._boards[scan_id].whole_windows.add(window)

    @property
    def boards(self) -> list[RecordedBoard]:
        return list(self._boards.values())

    @property
    def warnings(self) -> list[str]:
        damaged = (
            f"{path} is cut short or damaged: {why}" for path, why in self.bag.damage.items()
        )
        return [*damaged, *self._malformed.values()]

    def messages(self) -> Iterator[tuple[str, int, Any]]:
        """The scans' events, tags and frames, each with its topic and time."""
        for entry in self.bag.entries():
            if (topic := entry.topic.removeprefix(self.prefix)) in (SCAN, TAG, FRAME):
                try:
                    yield topic, entry.time_ns, message_from(entry)
                except BadInput:
                    continue

    def _board(self, scan_id: str, name: str) -> RecordedBoard:
        return self._boards.setdefault(scan_id, RecordedBoard(scan_id, name))

    def _note_scan(self, event: Any) -> None:
        if (plan := event.plan).purpose == ScanPlan.INSPECT and plan.recipe_revision:
            board = self._board(plan.scan_id, plan.board)
            if event.closed:
                board.is_closed = True
            else:
                board.windows, board.model_revision = len(plan.windows), plan.model_revision

    def _checked(self, entry: Entry) -> set[Stamp]:
        try:
            image = message_from(entry)
            if entry.topic.endswith(f"/{FRAME}"):
                images.from_message(image)
                return {stamp(image.header.stamp)}
            images.check_length(image)
        except BadInput as error:
            self._malformed.setdefault(entry.topic, f"{entry.topic} has a malformed image: {error}")
        return set()

    def _check(self, namespaces: set[str], topics: set[str]) -> None:
        if len(namespaces) > 1:
            cells = " and ".join(sorted(namespaces))
            raise BadInput(f"{self.bag.path}: it mixes the cells {cells}; record each apart")
        if not namespaces:
            some = ", ".join(sorted(topics)[:5]) + ", ..." * (len(topics) > 5)
            problem = f"it has no cell topics, such as NAMESPACE/{SCAN}, but {some or 'no message'}"
            raise BadInput(f"{self.bag.path}: {'; '.join([problem, *self.warnings])}")
        if not self._boards:
            raise BadInput(f"{self.bag.path}: {'; '.join(['it shows no board', *self.warnings])}")


def stamp(time: Any) -> Stamp:
    return time.sec, time.nanosec


def _is(entry: Entry, topic: str) -> bool:
    return entry.kind == TYPES[topic] and entry.topic.endswith(f"/{topic}")
