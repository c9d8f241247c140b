"""What the review view asks of the records."""

import threading
from collections.abc import Callable

from aoi_cell.desk.config import DeskNodeConfig
from aoi_cell.desk.tiles import Tiles
from aoi_cell.records import review
from aoi_cell.records.search import Filter, find_boards
from aoi_cell.records.store import Records
from aoi_core.clock import Deadline
from aoi_core.desk import records as asked
from aoi_core.desk.records import Boards, BoardSheet, CallPictures, Queue
from aoi_inference.incremental.revisions import read_manifest, revision_in_force

LEASE_S, BOARDS_SHOWN = 60, 100


class Reviewing:
    def __init__(
        self, config: DeskNodeConfig, records: Callable[[], Records], tiles: Tiles
    ) -> None:
        self._config, self._records, self._tiles = config, records, tiles
        self._leases, self._lock = dict[str, tuple[str, Deadline]](), threading.Lock()
        self._given, self.decided = dict[str, None](), 0

    def queue(self, request: asked.GetQueue) -> Queue:
        """Stations are led to different boards, but none is locked out of one."""
        with self._lock:
            leases = {s: each for s, each in self._leases.items() if not each[1].passed}
            taken = {scan for station, (scan, _) in leases.items() if station != request.station}
            calls = review.waiting(self._records(), last=taken)
            at = request.at or next((call.scan_id for call in calls), "")
            self._leases = leases | {request.station: (at, Deadline(LEASE_S))}
        known = read_manifest(revision_in_force(self._config.learning.classifier)).classes
        return Queue(calls=calls, classes=list(dict.fromkeys([*known, *self._given])))

    def decide(self, request: asked.Decide) -> asked.Call:
        call = review.decide(self._records(), request)
        if request.action == "rename":
            self._given[call.judged_kind] = None
        self.decided += 1
        return call

    def crops(self, request: asked.GetCrops) -> CallPictures:
        records = self._records()
        crops, heat_map = records.crops(request.call), records.heat_map(request.call)
        return CallPictures(**(vars(crops) if crops else {}), heat_map=heat_map)

    def boards(self, request: asked.FindBoards) -> Boards:
        records = self._records()
        cell = None if request.product is None else records.cell
        wanted = Filter(serial=request.serial, product=request.product, cell=cell)
        return Boards(boards=list(find_boards(records, wanted, newest=BOARDS_SHOWN))[::-1])

    def board(self, request: asked.GetBoard) -> BoardSheet:
        records = self._records()
        picture = self._tiles.of_board(records.provenance(request.scan_id))
        found = find_boards(records, Filter(serial=request.scan_id))
        [board] = (each for each in found if each.scan_id == request.scan_id)
        calls = review.calls_of(records, request.scan_id)
        return BoardSheet(board=board, calls=calls, picture=picture)
