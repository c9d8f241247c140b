"""A product's draft: the changes that wait for their trial and release. It is kept on disk."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from aoi_cell.records.pictures import picture_file
from aoi_cell.records.store import Provenance, product_of
from aoi_core.desk.recipes import Accept, Edit, Ignore, Tolerance, Trial
from aoi_core.desk.request import Message
from aoi_core.errors import BadInput
from aoi_core.files import as_file_name, link_or_copy
from aoi_core.revisions import all_revisions, new_file, newest_revision
from aoi_recipe.store import MANIFEST, revision_id

MAX_EDITS = 200
Kind = TypeVar("Kind")


class State(Message):
    format: int = 1
    edits: tuple[tuple[str, Edit], ...] = ()
    """Each with its words."""
    good_boards: tuple[Path, ...] = ()
    um_per_px: float | None = None
    taught: str = ""
    """In words, if the draft begins from a recipe that was taught anew."""
    trial: Trial | None = None
    tried_against: str = ""
    """The revision that was current then."""

    @property
    def words(self) -> list[str]:
        return [*filter(None, [self.taught]), *(words for words, _ in self.edits)]

    def edits_of(self, kind: type[Kind]) -> list[Kind]:
        return [edit for _, edit in self.edits if isinstance(edit, kind)]


def products(recipes: Path, own: Path | None) -> dict[str, Path]:
    """By name, the cell's own first."""
    found = sorted(path for path in recipes.glob("[!.]*") if all_revisions(path))
    first = {product_of(own): own} if own else {}
    return first | {product_of(path): path for path in found} | first


class Draft:
    def __init__(self, product: str, recipe: Path, drafts: Path) -> None:
        self.product, self.recipe = product, recipe.absolute()
        self.folder = drafts.absolute() / as_file_name(product)
        self.finder, self.taught, self.tried = (
            self.folder / name for name in ("finder", "taught", "tried")
        )

    @property
    def current(self) -> Path | None:
        """The released revision."""
        return self.recipe if (self.recipe / MANIFEST).exists() else newest_revision(self.recipe)

    @property
    def revision(self) -> str:
        """The ID of the released one; empty if there is none."""
        return revision_id(current) if (current := self.current) else ""

    @property
    def base(self) -> Path | None:
        """The revision that the edits are made to."""
        return newest_revision(self.taught) if self.state.taught else self.current

    @property
    def state(self) -> State:
        file = self.folder / "draft.json"
        return State.model_validate_json(file.read_bytes()) if file.exists() else State()

    @property
    def trial(self) -> Trial | None:
        """None once the draft or the released recipe has changed."""
        state = self.state
        return state.trial if state.tried_against == self.revision else None

    def change(self, **changes: object) -> None:
        """Any change outdates the trial."""
        state = self.state.model_copy(update={"trial": None} | changes)
        if len(state.edits) > MAX_EDITS:
            raise BadInput(f"a draft holds {MAX_EDITS} changes; release these first")
        self.folder.mkdir(parents=True, exist_ok=True)
        with new_file(self.folder / "draft.json") as draft:
            draft.write_text(state.model_dump_json(), encoding="utf-8")

    def hold(self, provenance: Provenance) -> None:
        """Keeps a board's picture that an edit needs, which the cache may drop before the trial."""
        if not (held := self._held(provenance)).exists():
            link_or_copy(picture_file(provenance), held)

    def held(self, provenance: Provenance) -> Provenance:
        return replace(provenance, picture=str(self._held(provenance)))

    def _held(self, provenance: Provenance) -> Path:
        return self.folder / "pictures" / f"{as_file_name(provenance.scan_id)}.tif"

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def in_words(edit: Edit, place: str = "") -> str:
    """`place` tells of an accepted call."""
    match edit:
        case Ignore(box=box, again=again):
            return f"inspects {tuple(box)} again" if again else f"ignores {tuple(box)}"
        case Tolerance():
            offset = "" if edit.offset_mm is None else f"±{edit.offset_mm:g} mm and "
            return f"lets {edit.name} lie {offset}±{edit.rotation_deg:g}° off"
        case Accept():
            return f"accepts a variant {place}"
    return f"learns {edit.name} from {len(edit.strokes)} painted stroke(s)"
