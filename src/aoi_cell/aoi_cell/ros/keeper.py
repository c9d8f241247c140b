"""The cell's records and the room for them. No verdict is told before it is stored."""

import threading
from pathlib import Path
from typing import Any

import numpy as np
from aoi_interfaces.msg import BoardRecord, BoardResult, DefectPosition, Fault
from aoi_interfaces.srv import ReadRecords
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup

from aoi_cell.config import KeeperConfig
from aoi_cell.records import feed, storage
from aoi_cell.records.store import Provenance, Record, Records, product_of
from aoi_cell.ros.judge import result_message
from aoi_core.errors import AoiError, NotReady
from aoi_core.geometry import Box, apply, scale_of
from aoi_core.results import Result
from aoi_core.ros.messages import fault_from
from aoi_core.ros.node import CellNode

BYTES_A_PIXEL = 10
"""That a board can take on disk: its frames, its tiles and its picture."""


class Keeper:
    _records: Records | None = None

    def __init__(self, node: CellNode[Any], config: KeeperConfig) -> None:
        self._node, self._config = node, config
        # Readers follow the records by number, so those must be committed in order.
        self._adding = threading.Lock()
        self._pixels, self.trouble = 0, ""
        """Why a result could not be stored now."""
        # Not through `serve`: a reader's success must not clear the cell's last fault.
        group = MutuallyExclusiveCallbackGroup()
        node.create_service(ReadRecords, "read_records", self._read, callback_group=group)

    def open(self) -> None:
        name = self._config.name_in(self._node.get_namespace())
        self._records = Records(self._config.records, cell=name)

    def close(self) -> None:
        records, self._records = self._records, None
        if records:
            records.close()

    @property
    def folder(self) -> Path:
        file = self._opened().file
        return (file.parent if file else Path()).absolute()

    def make_room(self, pixels: int) -> None:
        config, records, self._pixels = self._config, self._opened(), pixels
        try:
            if config.keep_days:
                storage.expire(records, config.keep_days)
            storage.make_room(
                config.cache,
                [Path(), config.archive, *config.bag_folders, *filter(None, [records.file])],
                cache_bytes=config.cache_gb * storage.GB,
                free=config.reserve_gb * storage.GB + BYTES_A_PIXEL * pixels,
            )
        except NotReady as error:
            self.trouble = str(error)
            raise

    def look_again(self) -> None:
        if self.trouble:
            try:
                self.make_room(self._pixels)
                with self._opened().writing():
                    self.trouble = ""
            except (AoiError, OSError) as error:
                self.trouble = str(error)

    def store(self, result: Result, provenance: Provenance, fault: Fault) -> BoardResult:
        """What to tell: the result, or an `error` if it could not be stored."""
        provenance.fault_code = fault.code
        try:
            with self._adding:
                self._opened().add(Record(result, provenance))
        except Exception as error:
            fault = self._node.report(error)
            self.trouble = fault.reason
            result = Result.error(result.board, f"the result was not stored: {fault.reason}")
            fault.reason = result.reason
        if provenance.picture and result.verdict in self._config.archive_verdicts:
            try:
                storage.archive(self._opened(), provenance.scan_id, self._config.archive)
            except AoiError as error:
                self._node.report(error)
        return result_message(result, provenance, fault)

    def add_picture(self, scan_id: str, path: str, picture_from_board: list[list[float]]) -> None:
        self._opened().add_picture(scan_id, path, picture_from_board)

    def _opened(self) -> Records:
        if not (records := self._records):
            raise NotReady("cell: not configured, so it has no records")
        return records

    def _read(self, request: Any, reply: Any) -> Any:
        try:
            records = self._opened()
            if request.reviewed:
                scan_ids = feed.reviewed(records, request.reviewed)
            else:
                scan_ids = feed.after(records, request.after, request.since_s)
            for scan_id in scan_ids:
                if record := records.get(scan_id, with_crops=False):
                    reply.records.append(_record_message(record, feed.decisions(records, scan_id)))
        except Exception as error:
            reply.fault = fault_from(error)
        return reply


def _record_message(record: Record, decisions: list[str]) -> BoardRecord:
    result, provenance = record.result, record.provenance
    fault = Fault(code=provenance.fault_code or 0, reason=result.reason or "")
    message = result_message(result, provenance, fault)
    began_s = provenance.inspected_at.timestamp()
    return BoardRecord(
        result=message,
        line_id=provenance.line_id or "",
        product=product_of(provenance.recipe),
        unit_serials=provenance.unit_serials or [],
        began_s=began_s,
        ended_s=began_s + (provenance.seconds or 0.0),
        positions=positions_of(message, provenance),
        decisions=decisions,
    )


def positions_of(result: BoardResult, provenance: Provenance) -> list[DefectPosition]:
    if not provenance.stage_from_board:
        return []
    stage_from_board = np.array(provenance.stage_from_board)
    mm_per_px = scale_of(stage_from_board)
    return [
        DefectPosition(
            cell_mm=apply(stage_from_board, Box(*defect.box.tolist()).centre),
            board_mm=defect.box * mm_per_px,
        )
        for defect in result.defects
    ]
