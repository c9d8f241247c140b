"""What a draft would have done to stored boards.

A stored picture is blended from the windows that were judged, so the current recipe is run on it
too, and only what the two recipes do differently is shown.
"""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np
import tifffile

from aoi_cell.desk.building import build, stored_from
from aoi_cell.desk.config import DeskNodeConfig
from aoi_cell.desk.draft import Draft
from aoi_cell.records.pictures import has_picture, picture_file
from aoi_cell.records.review import calls_of
from aoi_cell.records.search import Filter, find_boards
from aoi_cell.records.store import Record, Records
from aoi_core.background import Progress
from aoi_core.desk.recipes import Change, Trial, TriedBoard
from aoi_core.desk.records import Board, Call
from aoi_core.errors import NotInspectable
from aoi_core.geometry import Array, Box, apply
from aoi_core.results import UNNAMED, Defect, Result
from aoi_inference.siamese.model import SiameseModel
from aoi_inspection.pictures import PictureInspector
from aoi_recipe.recipe import Recipe
from aoi_recipe.store import load_recipe

LOOKED_AT, NEAR_PX = 2000, 4


def try_draft(
    config: DeskNodeConfig, cell: str, draft: Draft, count: int, progress: Progress
) -> Trial:
    with closing(Records(config.cell.records, cell=cell)) as records:
        new = build(config, draft, records, progress)
        if not draft.current or not (boards := _chosen(records, draft.product, count)):
            return Trial(id=secrets.token_hex(8), boards=[])
        model, tried = SiameseModel(config.siamese.model, threads=1), list[TriedBoard]()
        before, after = (_Inspector(each, model) for each in (load_recipe(draft.current), new))
        for number, board in enumerate(boards):
            progress(f"Trying it on {board.board}", number / len(boards))
            record = records.get(board.scan_id, with_crops=False)
            if record and has_picture(record.provenance):
                image = tifffile.imread(picture_file(record.provenance))
                old, now = before.inspect(record, image), after.inspect(record, image)
                changes = compared(old, now, calls_of(records, board.scan_id))
                about = {"scan_id": board.scan_id, "board": board.board, "reason": now.reason or ""}
                tried.append(
                    TriedBoard(**about, before=old.verdict, after=now.verdict, changes=[*changes])
                )
    return Trial(id=secrets.token_hex(8), boards=tried)


def _chosen(records: Records, product: str, count: int) -> list[Board]:
    """Up to half have confirmed defects, however old they are. The rest are the newest."""
    recent = find_boards(records, Filter(product=product, cell=records.cell), newest=LOOKED_AT)
    kept = [
        board
        for board in reversed(list(recent))
        if board.verdict != "error" and has_picture(records.provenance(board.scan_id))
    ]
    bad = [board for board in kept if board.reviewed == "fail"][: (count + 1) // 2]
    return [*bad, *(board for board in kept if board not in bad)][:count]


class _Inspector:
    def __init__(self, recipe: Recipe, model: SiameseModel) -> None:
        self._pictures, self._stored_from = PictureInspector(recipe, model), stored_from(recipe)

    def inspect(self, record: Record, image: Array) -> Result:
        """Its boxes are in the stored board's pixels."""
        stored = record.result
        skipped = [n for n, state in enumerate(stored.sub_boards, start=1) if state == "skipped"]
        try:
            move = self._stored_from(record.provenance)
            result = self._pictures.inspect(
                stored.board,
                image,
                skipped=skipped,
                near=np.array(record.provenance.picture_from_board) @ move,
            )
        except NotInspectable as error:
            return Result.error(stored.board, str(error))
        moved = (replace(d, box=Box.around(apply(move, d.box.corners))) for d in result.defects)
        return replace(result, defects=tuple(moved))


def compared(old: Result, now: Result, calls: Sequence[Call]) -> Iterator[Change]:
    """A confirmed defect counts as lost whenever the draft does not call it."""
    if now.reason:
        return

    def at(box: Box, defects: Sequence[Defect]) -> list[Defect]:
        return [each for each in defects if each.box.overlaps(box.grown(NEAR_PX))]

    def told(part: str | None, kind: str) -> str:
        return " ".join(filter(None, (part, kind.replace("_", " "))))

    confirmed = [call for call in calls if call.decision == "confirmed"]
    for call in (call for call in confirmed if not at(call.box, now.defects)):
        also = "" if at(call.box, old.defects) else "; the current recipe misses it here too"
        text = f"{told(call.part, call.judged_kind)}, confirmed{also}"
        yield Change(what="lost", box=call.box, text=text)
    for defect in (each for each in old.defects if not at(each.box, now.defects)):
        known = [call for call in calls if at(call.box, [defect])]
        if not any(call in confirmed and not at(call.box, now.defects) for call in known):
            kind, state = (known[0].kind, known[0].decision) if known else (defect.kind, None)
            text = f"{told(defect.part, kind)}, {state or 'not reviewed'}"
            yield Change(what="gone", box=defect.box, text=text)
    for defect in now.defects:
        kinds = {each.kind for each in at(defect.box, old.defects)}
        if not kinds or defect.kind not in {*kinds, UNNAMED}:
            what = "renamed" if kinds else "new"
            yield Change(what=what, box=defect.box, text=told(defect.part, defect.kind))
