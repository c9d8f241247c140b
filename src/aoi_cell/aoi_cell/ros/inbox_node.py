"""The foreign-matter station: has each cube of a folder inspected, and stores its result."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from aoi_interfaces.msg import BoardResult
from aoi_interfaces.srv import FindMatter

from aoi_cell.config import MatterNodeConfig
from aoi_cell.inbox import Inbox
from aoi_cell.records.store import Provenance
from aoi_cell.ros.station import StationNode
from aoi_core.errors import BadInput, Cancelled, NotReady
from aoi_core.results import Crops, Result
from aoi_core.ros.calls import Remote
from aoi_core.ros.messages import result_from
from aoi_core.ros.node import run
from aoi_inference.foreign_matter.cubes import references_of


class InboxNode(StationNode[MatterNodeConfig]):
    def __init__(self) -> None:
        super().__init__(MatterNodeConfig)
        self._find = Remote(self, FindMatter, "foreign_matter/find", owner="foreign_matter")
        self._stored: BoardResult | None = None

    def open(self) -> None:
        super().open()
        self._inbox = Inbox(self.config.matter)

    def work(self) -> None:
        # A cube that cannot be moved must not be stored again and again.
        if told := self._stored:
            self._inbox.put_away(told.scan_id, has_passed=told.verdict == "pass")
            self._stored = None
        if self.trouble() or not (cube := self._inbox.take()):
            time.sleep(0.2)
            return
        self.keeper.make_room(0)
        name, put_off_by = cube.name.encode(errors="replace").decode(), (Cancelled, NotReady)
        judge = partial(self._judged, cube, name)
        with suppress(*put_off_by):
            told = self.inspect(name, self.config.matter.model, judge, put_off_by=put_off_by)
            self._stored = None if self.keeper.trouble else told

    def _judged(self, cube: Path, name: str, provenance: Provenance) -> Result:
        def check() -> None:
            self.check_running()
            if reason := self.trouble():
                raise NotReady(reason)

        if name != cube.name:
            raise BadInput(f"{name}: its name is not UTF-8; rename it")
        found = references_of(cube, self.config.matter.inbox)
        reply = self._find(
            **{kind: str(path.absolute()) for kind, path in found.items()},
            cube=str(cube.absolute()),
            timeout_s=self.config.matter.timeout_s,
            check=check,
        )
        provenance.model_revision, provenance.board_px = reply.revision, reply.size.tolist()
        provenance.overview = bytes(reply.overview.data)
        result = result_from(
            BoardResult(board=name, verdict="fail", score=reply.score, defects=reply.defects)
        )
        crops = [
            Crops(*(bytes(each.data) for each in (crop.golden, crop.found, mask)))
            for crop, mask in zip(reply.crops, reply.masks, strict=True)
        ]
        pictured = [replace(d, crops=own) for d, own in zip(result.defects, crops, strict=False)]
        return replace(result, defects=(*pictured, *result.defects[len(crops) :]))


def main() -> None:
    run(InboxNode)


if __name__ == "__main__":
    main()
