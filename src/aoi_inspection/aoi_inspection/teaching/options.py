"""What teaching is told besides the pictures, and how it reports back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from aoi_core.errors import BadInput
from aoi_core.geometry import Array, Box
from aoi_inference.backbone import backbone_from, fetch_weights
from aoi_inference.siamese.model import SiameseModel
from aoi_inspection.board.marks import MarkHint
from aoi_recipe.cad.files import Cad
from aoi_recipe.part import Part
from aoi_recipe.recipe import MAX_UM_PER_PX, MIN_UM_PER_PX, Recipe

MAX_BOARDS = 50


@dataclass(frozen=True)
class TeachOptions:
    """Boxes and points are in pixels of the first picture."""

    um_per_px: float | None = None
    marks: Sequence[MarkHint] = ()
    cad: Cad | None = None
    parts: Sequence[Part] = ()
    """From a part list, where there is no CAD data."""
    excluded_parts: Sequence[str] = ()
    """The names of parts that need not be covered."""
    outline: Array | None = None
    """The board's corners, where a person has drawn them."""
    ignored: Sequence[Box] = ()
    sub_board: Box | None = None
    bad_mark: Box | None = None
    whole_picture: bool = False
    serials: bool = True
    model: SiameseModel | None = None
    backbone: Path | None = None
    seed: int = 0
    like: Recipe | None = None
    """The pictures are in this recipe's pixels, so what it knows of places still holds."""


@dataclass(frozen=True)
class Listener:
    say: Callable[[str], object] = lambda _: None
    counter: Callable[[str, int], Callable[[], object]] = lambda *_: lambda: None
    """Begins a phase of so many steps, and returns what counts them."""
    may_download: bool = True

    def backbone(self, options: TeachOptions) -> bytes:
        say = self.say if self.may_download else None
        return backbone_from(options.backbone or fetch_weights(say))


def check_options(options: TeachOptions, boards: int) -> None:
    if not 1 <= boards <= MAX_BOARDS:
        raise BadInput(f"teaching takes 1 to {MAX_BOARDS} images, not {boards}")
    if options.um_per_px is not None and not MIN_UM_PER_PX <= options.um_per_px <= MAX_UM_PER_PX:
        raise BadInput(f"--um-per-px must be from {MIN_UM_PER_PX} to {MAX_UM_PER_PX}")
    if options.bad_mark and not options.sub_board:
        raise BadInput("--bad-mark needs --sub-board")
    if options.parts and options.cad:
        raise BadInput("give --parts or CAD data, not both")
    if options.outline is not None and options.whole_picture:
        raise BadInput("give --outline or --whole-picture, not both")
