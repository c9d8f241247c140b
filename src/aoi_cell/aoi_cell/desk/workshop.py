"""The engineer's orders on recipes: scan, teach, edit, try, release and roll back."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from aoi_cell.desk import building
from aoi_cell.desk.config import DeskNodeConfig
from aoi_cell.desk.draft import Draft, in_words, products
from aoi_cell.desk.tiles import Tiles
from aoi_cell.desk.trial import try_draft
from aoi_cell.desk.worker import Worker
from aoi_cell.records.store import Records, product_of
from aoi_core.desk import recipes as orders
from aoi_core.desk.recipes import Accept, DrawnPart, Ignore, Masks, RecipeSheet, Tolerance
from aoi_core.errors import BadInput
from aoi_core.files import as_file_name
from aoi_core.geometry import Box
from aoi_core.results import check_class_name
from aoi_core.revisions import all_revisions, newest_revision
from aoi_inspection.parts.editing import parts_named
from aoi_inspection.teaching.options import MAX_BOARDS
from aoi_inspection.teaching.page import save_with_page
from aoi_recipe import store
from aoi_recipe.parts.known import KnownPart

Photograph = Callable[[str, Sequence[float]], tuple[Path, float]]
"""Takes a recipe's folder, or else a size in mm. Gives the picture and its µm a pixel."""
LOG_SHOWN = 30


class Workshop:
    def __init__(
        self,
        config: DeskNodeConfig,
        records: Callable[[], Records],
        tiles: Tiles,
        worker: Worker,
        photograph: Photograph,
    ) -> None:
        self._config, self._records, self._tiles = config, records, tiles
        self._worker, self._photograph = worker, photograph

    def released(self) -> dict[str, Path]:
        return products(self._config.recipes, self._config.cell.recipe)

    def sheet(self, request: orders.GetRecipe) -> RecipeSheet:
        draft = self._draft(request)
        state, base, current = draft.state, draft.base, draft.current
        manifest = store.read_manifest(base) if base else None
        ignored = [Box(*edges) for edges in manifest.ignored] if manifest else []
        for edit in state.edits_of(Ignore):
            ignored = [box for box in ignored if box != edit.box] + [edit.box] * (not edit.again)
        parts = store.load_parts(base) if base else ()
        drawn = [_drawn(known, manifest.um_per_px if manifest else None) for known in parts]
        for limit in state.edits_of(Tolerance):
            update = limit.model_dump(include={"offset_mm", "rotation_deg"})
            chosen = parts_named(drawn, limit.name)
            drawn = [p.model_copy(update=update) if p.name in chosen else p for p in drawn]
        shown = base or newest_revision(draft.finder)
        return RecipeSheet(
            product=draft.product,
            revision=draft.revision,
            log=[
                f"{int(each.name)}: {store.read_manifest(each).change}"
                for each in all_revisions(current.parent if current else draft.recipe)[-LOG_SHOWN:]
            ],
            picture=self._tiles.of_golden(shown / store.GOLDEN) if shown else None,
            parts=drawn,
            ignored=ignored,
            draft=state.words,
            trial=draft.trial,
            good_boards=len(state.good_boards),
        )

    def add_edit(self, order: orders.AddEdit) -> None:
        """What can be told quickly is refused now, and the rest by the trial."""
        draft, edit, place = self._draft(order), order.edit, ""
        with self._worker:
            if not draft.base:
                raise BadInput(f"{order.product} has no recipe yet; scan good boards, and teach")
            sheet = self.sheet(orders.GetRecipe(product=order.product))
            scans = {each.scan_id for each in edit.strokes} if isinstance(edit, Masks) else set()
            match edit:
                case Ignore(box=box) if not box.area or edit.again != (box in sheet.ignored):
                    raise BadInput(f"{tuple(box)} is empty, or already as you ask")
                case Tolerance() if not parts_named(sheet.parts, edit.name):
                    raise BadInput(f"the recipe has no part or package '{edit.name}'")
                case Masks():
                    check_class_name(edit.name)
                case Accept():
                    call = building.cleared_call(self._records(), edit.call)
                    scans, where = {call.scan_id}, call.part or tuple(call.box)
                    place = f"at {where}, as on {call.board}"
            for scan_id in scans:
                provenance = self._records().provenance(scan_id)
                if product_of(provenance.recipe) != draft.product:
                    raise BadInput(f"that board is not a {order.product}")
                draft.hold(provenance)
            if edit not in [each for _, each in draft.state.edits][-1:]:
                draft.change(edits=(*draft.state.edits, (in_words(edit, place), edit)))

    def drop_edit(self, order: orders.DropEdit) -> None:
        with self._worker:
            (draft := self._draft(order)).change(edits=draft.state.edits[:-1])

    def discard(self, order: orders.Discard) -> None:
        with self._worker:
            for picture in (draft := self._draft(order)).state.good_boards:
                picture.unlink(missing_ok=True)
            draft.discard()

    def scan(self, order: orders.ScanGoodBoard, check: Callable[[], None]) -> None:
        draft = self._draft(order)
        if len(draft.state.good_boards) >= MAX_BOARDS:
            raise BadInput(f"teaching takes up to {MAX_BOARDS} boards")
        if not (draft.current or newest_revision(draft.finder) or order.size_mm):
            raise BadInput(f"{order.product} is new, so give the board's size")

        def work() -> list[str]:
            if not (draft.current or newest_revision(draft.finder)):
                first = self._photograph("", order.size_mm or ())
                self._worker.apart(partial(building.teach_finder, draft, *first))
            check()
            path, um_per_px = self._photograph(str(draft.current or draft.finder), (0, 0))
            draft.change(good_boards=(*draft.state.good_boards, path), um_per_px=um_per_px)
            return []

        self._worker.start(f"Scanning good board {len(draft.state.good_boards) + 1}", work)

    def teach(self, order: orders.Teach) -> None:
        draft = self._draft(order)
        if not (count := len(draft.state.good_boards)):
            raise BadInput("scan some good boards first; five are usual")

        def work() -> list[str]:
            notes = self._worker.apart(partial(building.teach_draft, self._config, draft, order))
            draft.change(taught=f"is taught from {count} scanned board(s)")
            return notes

        self._worker.start(f"Teaching {order.product}", work)

    def try_out(self, order: orders.Try) -> None:
        draft, cell = self._draft(order), self._records().cell
        if not draft.state.words:
            raise BadInput("the draft has no changes to try")

        def work() -> list[str]:
            draft.change()
            revision = draft.revision
            trial = self._worker.apart(partial(try_draft, self._config, cell, draft, order.boards))
            draft.change(trial=trial, tried_against=revision)
            return []

        self._worker.start(f"Trying the draft of {order.product}", work)

    def release(self, order: orders.Release, engineer: str) -> None:
        draft = self._draft(order)
        with self._worker:
            if not (trial := draft.trial) or trial.id != order.trial:
                raise BadInput("the draft or the recipe has changed since that trial; try it again")
            if trial.warning and not order.despite_losses:
                raise BadInput(f"not released: {trial.warning}")
            for accepted in draft.state.edits_of(Accept):
                building.cleared_call(self._records(), accepted.call)
            change = f"{'; '.join(draft.state.words)}; released by {engineer}"
            save_with_page(replace(store.load_recipe(draft.tried), change=change), draft.recipe)
            draft.discard()

    def roll_back(self, order: orders.RollBack) -> None:
        recipe = self._draft(order).recipe
        with self._worker:
            save_with_page(store.rolled_back(recipe), recipe)

    def drafted(self) -> list[str]:
        return sorted(unquote(path.name) for path in self._config.drafts.glob("[!.]*"))

    def _draft(self, about: orders.OfProduct) -> Draft:
        new = self._config.recipes / as_file_name(about.product)
        return Draft(about.product, self.released().get(about.product, new), self._config.drafts)


def _drawn(known: KnownPart, um_per_px: float | None) -> DrawnPart:
    part, (x, y) = known.part, (side / 2 for side in known.part.size_px)
    return DrawnPart(
        name=part.name,
        package=part.package,
        value=part.value,
        is_fitted=part.fitted,
        body=part.corners((-x, -y, x, y)).round(1).tolist(),
        pads=[part.corners(pad).round(1).tolist() for pad in part.pads],
        offset_mm=round(known.max_offset_px * um_per_px / 1000, 4) if um_per_px else None,
        rotation_deg=known.max_rotation_deg,
    )
