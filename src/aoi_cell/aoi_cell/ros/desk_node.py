"""The desk: all that stations talk to, so that nothing they do can hold the cell up."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from aoi_interfaces.srv import Ask
from pydantic import ValidationError
from rclpy.callback_groups import ReentrantCallbackGroup

from aoi_cell.desk import lessons
from aoi_cell.desk.config import DeskNodeConfig
from aoi_cell.desk.engineers import Badges
from aoi_cell.desk.reviewing import Reviewing
from aoi_cell.desk.sums import Sums
from aoi_cell.desk.tiles import Tiles
from aoi_cell.desk.worker import Worker
from aoi_cell.desk.workshop import Workshop
from aoi_cell.records import storage
from aoi_cell.records.store import Records
from aoi_cell.records.trends import trends
from aoi_cell.ros.orders import Orders
from aoi_cell.ros.watch import Watch
from aoi_core.desk import live, recipes, records
from aoi_core.desk.request import MAX_REQUEST_BYTES, Done, Message, Request, SignIn
from aoi_core.desk.trends import GetTrends
from aoi_core.errors import AoiError, BadInput
from aoi_core.ros.messages import fault_from
from aoi_core.ros.node import CellNode, run


class DeskNode(CellNode[DeskNodeConfig]):
    _opened: Records | None = None

    def __init__(self) -> None:
        super().__init__("desk", DeskNodeConfig)
        config, self._opening = self.config, threading.Lock()
        self._badges = Badges(config.engineers, config.sign_out_s)
        self._worker = Worker(self.check_running, self._explain, config.learning.timeout_s)
        self._watch = Watch(self, ("cell", *config.cell.line_nodes, *config.cell.peers))
        self._orders = orders = Orders(self, self._worker.progress)
        tiles = Tiles(config.drafts / ".goldens")
        self._reviewing = reviewing = Reviewing(config, self._records, tiles)
        self._shop = shop = Workshop(config, self._records, tiles, self._worker, orders.photograph)
        self._sums = Sums(config.cell, self._records)
        handlers: dict[type[Request[Any]], Callable[..., Message | None]] = {
            SignIn: self._badges.sign_in,
            live.GetStatus: self._status,
            live.Start: self._start,
            live.Recover: lambda _: orders.recover(),
            live.DirectLine: orders.direct_line,
            live.Jog: orders.jog,
            live.SaveBlackBox: orders.save,
            records.GetQueue: reviewing.queue,
            records.Decide: reviewing.decide,
            records.GetCrops: reviewing.crops,
            records.FindBoards: reviewing.boards,
            records.GetBoard: reviewing.board,
            records.GetTile: tiles.tile,
            records.Archive: self._archive,
            GetTrends: lambda request: trends(self._records(), request),
            recipes.GetRecipe: shop.sheet,
            recipes.AddEdit: shop.add_edit,
            recipes.DropEdit: shop.drop_edit,
            recipes.Discard: shop.discard,
            recipes.ScanGoodBoard: lambda order: shop.scan(order, self._watch.until_stopped()),
            recipes.Teach: shop.teach,
            recipes.Try: shop.try_out,
            recipes.Release: shop.release,
            recipes.RollBack: shop.roll_back,
            recipes.GetGroups: lambda _: lessons.shown_groups(config),
            recipes.GroupUnknowns: lambda _: self._learn("Grouping the unknowns", lessons.regroup),
            recipes.NameGroup: lambda o: self._learn(f"Learning {o.name}", lessons.name_group, o),
            recipes.LearnJudged: lambda _: self._learn(
                "Learning from the review", lessons.learn_judged, self._records().cell
            ),
        }
        self._handlers = {kind.__name__: (kind, handler) for kind, handler in handlers.items()}
        self.create_service(Ask, "desk/ask", self._answer, callback_group=ReentrantCallbackGroup())

    def close(self) -> None:
        if self._opened:
            self._opened.close()
        self._opened = None

    def _records(self) -> Records:
        """Not at start-up, when the cell may be bringing them up to date."""
        with self._opening:
            if not self._opened:
                cell = self.config.cell
                self._opened = Records(cell.records, cell=cell.name_in(self.get_namespace()))
            return self._opened

    def _explain(self, error: Exception) -> str:
        """A station's mistake is no fault of this node."""
        return str(error) if isinstance(error, AoiError) else self.report(error).reason

    def _answer(self, ask: Any, reply: Any) -> Any:
        try:
            with self.job():
                self.check_active()
                reply.body = (self._handle(ask) or Done()).model_dump_json()
        except Exception as error:
            self._explain(error)
            reply.fault = fault_from(error)
        return reply

    def _handle(self, ask: Any) -> Message | None:
        if ask.kind not in self._handlers or len(ask.body) > MAX_REQUEST_BYTES:
            limit = f"{MAX_REQUEST_BYTES // 10**6} MB"
            raise BadInput(f"desk: no request '{ask.kind[:60]}', or it is over {limit}")
        kind, handler = self._handlers[ask.kind]
        engineer = self._badges.engineer(ask.token) if kind.for_engineers else ""
        try:
            request = kind.model_validate_json(ask.body or "{}")
        except ValidationError as error:
            [first, *_] = error.errors()
            raise BadInput(f"desk: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
        return handler(request, engineer) if kind is recipes.Release else handler(request)

    def _status(self, request: live.GetStatus) -> live.Status:
        changes = self._watch.results + self._reviewing.decided + self._worker.finished
        self._sums.refresh(changes)
        return live.Status(
            **self._watch.status(request),
            disk=self._sums.disk,
            waiting=self._sums.waiting,
            changes=changes,
            products=list(self._shop.released()),
            drafted=self._shop.drafted(),
            job=self._worker.job,
            trouble=self._orders.trouble or self._sums.trouble,
        )

    def _start(self, order: live.Start) -> None:
        if not (recipe := self._shop.released().get(order.product)):
            raise BadInput(f"no recipe for '{order.product}' is released; teach one")
        self._orders.start(order.board, recipe)

    def _archive(self, order: records.Archive) -> None:
        storage.archive(self._records(), order.scan_id, self.config.cell.archive)

    def _learn(self, title: str, work: Callable[..., list[str]], *arguments: object) -> None:
        job = partial(work, self.config, *arguments)
        self._worker.start(title, lambda: self._worker.apart(job))


def main() -> None:
    run(DeskNode)


if __name__ == "__main__":
    main()
