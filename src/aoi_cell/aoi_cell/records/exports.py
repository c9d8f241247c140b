"""Stored boards as JSON, as CSV, and as folders of pictures."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aoi_cell.records.pictures import has_picture, overview_of
from aoi_cell.records.review import calls_of, standing
from aoi_cell.records.store import Record, Records
from aoi_core.desk.records import Board, Call
from aoi_core.files import as_file_name
from aoi_core.geometry import Box
from aoi_core.revisions import new_file

_OF_A_BOARD = (
    *("inspected_at", "cell", "product", "board", "serials", "scan_id", "verdict", "reviewed"),
    *("reason", "seconds", "recipe_revision", "model_revision", "classifier_revision"),
    "calibration_revision",
)
_OF_A_CALL = ("class", "part", "score", *Box._fields, "decision", "judged_class", "by", "at")
_IN_WORDS = ("why", "not_inspected", "notes")
"""Last, so that the columns before them stay where users' sheets expect them."""


@dataclass(frozen=True)
class Reviewed:
    board: Board
    record: Record
    calls: Sequence[Call]
    """In the order of the result's defects."""


def in_full(records: Records, boards: Iterable[Board], *, crops: bool) -> Iterator[Reviewed]:
    for board in boards:
        if record := records.get(board.scan_id, with_crops=crops):
            yield Reviewed(board, record, calls_of(records, board.scan_id))


def as_json(stored: Reviewed) -> dict[str, Any]:
    line, provenance = stored.record.result.as_json(), stored.record.provenance
    for defect, call in zip(line["defects"], stored.calls, strict=True):
        shown = {"action", "kind", "person", "decided_at"}
        defect |= {"decision": call.decision, "judged_class": call.judged_kind}
        defect["history"] = [each.model_dump(mode="json", include=shown) for each in call.history]
    about = stored.board.model_dump(
        mode="json", include={*_OF_A_BOARD, "is_archived"} - {"serials"}
    )
    picture = provenance.picture if has_picture(provenance) else None
    return line | about | {"recipe": provenance.recipe, "picture": picture}


def write_csv(path: Path, boards: Iterable[Reviewed]) -> None:
    """A row per defect, and one for a board with none."""
    with new_file(path) as draft, draft.open("w", newline="", encoding="utf-8-sig") as file:
        rows = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        rows.writerow([*_OF_A_BOARD, *_OF_A_CALL, *_IN_WORDS])
        for stored in boards:
            about = stored.board.model_dump(mode="json")
            about["serials"] = " ".join(stored.board.serials)
            first = [about[name] for name in _OF_A_BOARD]
            last = _listed(stored.board.not_inspected), _listed(stored.board.notes)
            for cells in [*map(_cells, stored.calls)] or [[None] * (len(_OF_A_CALL) + 1)]:
                rows.writerow(map(_inert, [*first, *cells, *last]))


def _cells(call: Call) -> list[Any]:
    last = standing(call.history)[0]
    who = (last.person, f"{last.decided_at:%Y-%m-%dT%H:%M:%SZ}") if last else (None, None)
    judged = call.decision, call.judged_kind if call.decision == "confirmed" else None
    return [call.kind, call.part, round(call.score, 4), *call.box, *judged, *who, _listed(call.why)]


def _listed(items: Iterable[object]) -> str:
    return "; ".join(map(str, items))


def _inert(cell: Any) -> Any:
    """A spreadsheet would run such text as a formula."""
    is_live = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_live else cell


def write_pictures(folder: Path, stored: Reviewed) -> None:
    """The board's folder is named by its scan ID, and never by its own name."""
    (folder := folder / as_file_name(stored.board.scan_id)).mkdir(parents=True, exist_ok=True)
    (folder / "result.json").write_text(json.dumps(as_json(stored)), encoding="utf-8")
    if overview := overview_of(stored.record.provenance):
        (folder / "overview.jpg").write_bytes(overview)
    for number, defect in enumerate(stored.record.result.defects, start=1):
        for name, file in vars(defect.crops).items() if defect.crops else ():
            (folder / f"{number}_{name}.png").write_bytes(file)
        if defect.heat_map:
            (folder / f"{number}_heat_map.png").write_bytes(defect.heat_map.png)
