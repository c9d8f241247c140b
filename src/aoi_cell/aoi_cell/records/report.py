"""A self-contained HTML report of stored results."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from aoi_cell.records.exports import in_full
from aoi_cell.records.pictures import board_of, overview_of
from aoi_cell.records.store import Records
from aoi_core.desk.records import Board
from aoi_core.errors import BadInput
from aoi_core.heat_maps import coloured
from aoi_core.images import encode_image
from aoi_core.pages import page_template
from aoi_core.revisions import new_file

MAX_BOARDS = 1000


def write_report(path: Path, records: Records, boards: Sequence[Board]) -> None:
    if len(boards) > MAX_BOARDS:
        raise BadInput(f"a report holds up to {MAX_BOARDS} boards; filter them, or use --last")
    page = page_template("aoi_cell", "records/report.html").stream(
        boards=(
            (each, overview_of(each.record.provenance), board_of(each.record.provenance))
            for each in in_full(records, boards, crops=True)
        ),
        counts=Counter(board.verdict for board in boards),
        heat_picture=lambda defect: encode_image(coloured(defect.heat_map, defect.box)),
    )
    with new_file(path) as draft:
        page.dump(str(draft), encoding="utf-8")
