"""Stands in for the cell node while a bag plays. It follows the topics, and commands nothing."""

import queue
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from aoi_interfaces.msg import BoardResult, Fault, ScanPlan, WindowAck

from aoi_cell.config import MODEL_NODES, ReplayConfig
from aoi_cell.records.store import Provenance, Record, Records
from aoi_cell.replaying import differences, recorded_recipe, replanned
from aoi_cell.ros.comparing import SHARED_MEMORY_MB
from aoi_cell.ros.judge import Judge, result_message
from aoi_core.errors import BadInput
from aoi_core.geometry import Array
from aoi_core.results import Result
from aoi_core.ros import qos
from aoi_core.ros.calls import Peer
from aoi_core.ros.messages import result_from, window_from
from aoi_core.ros.node import CellNode, run
from aoi_core.ros.scan_feed import ScanFeed
from aoi_core.scan import Window
from aoi_recipe.recipe import Recipe
from aoi_recipe.store import current_revision, load_recipe

START_S = 120


class ReplayNode(CellNode[ReplayConfig]):
    _records: Records | None = None

    def __init__(self) -> None:
        super().__init__("cell", ReplayConfig)
        self._judge, self._feed = Judge(self, self.config), ScanFeed(self, on_open=self._on_open)
        self._peers = [Peer(self, name) for name in ("composer", "stitcher", *MODEL_NODES)]
        self._acks = self.create_publisher(WindowAck, "window/ack", qos.EVENTS)
        self._results = self.create_publisher(BoardResult, "replayed", qos.EVENTS)
        self._due = queue.SimpleQueue[Callable[[], None]]()
        self.create_subscription(
            BoardResult, "result", lambda m: self._due.put(partial(self._compare, m)), qos.EVENTS
        )
        threading.Thread(target=self._work, daemon=True).start()

    def open(self) -> None:
        self._records = Records(self.config.records)
        if self.config.recipe:
            self._judge.recipe(self.config.recipe)

    def start(self) -> None:
        for peer in self._peers:
            peer.wait_until_active(START_S, self.check_running)
        self.get_logger().info("ready; play the bag")

    def close(self) -> None:
        if self._records:
            self._records.close()

    def _on_open(self, plan: ScanPlan) -> None:
        if plan.purpose == ScanPlan.INSPECT and plan.recipe_revision:
            self._due.put(partial(self._replay, plan))
        else:
            self._feed.drop(plan.scan_id)

    def _work(self) -> None:
        while True:
            self.attempt(self._due.get())

    def _replay(self, plan: ScanPlan) -> None:
        provenance, fault = Provenance(plan.scan_id), Fault()
        provenance.calibration_revision = plan.calibration.revision
        try:
            result = self._inspect(plan, provenance)
        except Exception as error:
            self._feed.drop(plan.scan_id)
            fault = self.report(error)
            result = Result.error(plan.board, fault.reason)
        assert self._records, "a bag is played once the node is active"
        self._records.add(Record(result, provenance))
        self._results.publish(result_message(result, provenance, fault))

    def _inspect(self, plan: ScanPlan, provenance: Provenance) -> Result:
        config, windows = self.config, list(map(window_from, plan.windows))
        recorded = partial(recorded_recipe, config.bag, plan.recipe, plan.recipe_revision)
        revision = current_revision(config.recipe) if config.recipe else recorded()
        provenance.recipe = str(revision)
        classifier = plan.classifier_revision if config.recorded_classifier else ""
        attempt = self._judge.begin(revision, provenance, self.check_running, classifier=classifier)
        if attempt.recipe.revision != plan.recipe_revision:
            windows = _for_another(windows, recorded, attempt.recipe)

        def scan(on_window: Callable[[int, Array], None]) -> dict[str, float]:
            arriving = self._feed.windows(
                plan, timeout_s=config.window_timeout_s, check=self.check_running
            )
            for index, image in arriving:
                on_window(index, image)
                self._acks.publish(WindowAck(scan_id=plan.scan_id, window=index, node="cell"))
            return {}

        # A fast player begins the next board before the stitcher has written this one.
        return self._judge.verdict(attempt, plan, windows, scan, dispensable=(Fault.CANCELLED,))

    def _compare(self, message: BoardResult) -> None:
        assert self._records, "a bag is played once the node is active"
        recorded, stored = result_from(message), self._records.get(message.scan_id)
        now = stored.result if stored else replace(recorded, reason="it was not scanned")
        changes = "; ".join(differences(recorded, now)) or "as recorded"
        self.get_logger().info(f"{recorded.board!r}: {now.verdict}, {changes}")


_loaded = lru_cache(maxsize=1)(load_recipe)


def _for_another(windows: list[Window], recorded: Callable[[], Path], new: Recipe) -> list[Window]:
    try:
        return replanned(windows, _loaded(recorded()), new)
    except BadInput:
        # Without the recorded recipe, one of the same pixels still fits; any other is an error.
        return windows


def main() -> None:
    run(ReplayNode, shared_memory_mb=SHARED_MEMORY_MB)


if __name__ == "__main__":
    main()
