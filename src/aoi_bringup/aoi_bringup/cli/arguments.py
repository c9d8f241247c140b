"""Arguments that several commands take, and how their text is read."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer.models import OptionInfo

from aoi_core.errors import BadInput

if TYPE_CHECKING:
    from aoi_core.geometry import Box

BOX = "X0,Y0,X1,Y1"
CellArgument = Annotated[Path, typer.Argument(metavar="CELL.yaml", help="The cell's file.")]
RecipeArgument = Annotated[Path, typer.Argument(help="The recipe's folder.", readable=False)]
ImagesArgument = Annotated[list[Path], typer.Argument(help="Pictures of boards.", readable=False)]
ModelOption = Annotated[Path | None, typer.Option(help="A model folder; else the shipped model.")]
BackboneOption = Annotated[
    Path | None, typer.Option(help="The pretrained weights' file or folder; else from the hub.")
]
ClassifierOption = Annotated[
    Path | None, typer.Option(help="A folder made by `aoi learn`; else the shipped classifier.")
]
SupportOption = Annotated[
    Path, typer.Option(help="A folder with images/, and masks/ or COCO or LabelMe files.")
]
LabelOption = Annotated[str | None, typer.Option(help="Chooses among COCO or LabelMe labels.")]
FewShotOption = Annotated[
    str, typer.Option(help="resnet18, or a folder made by `aoi train few-shot [--vgg16]`.")
]
RecordOption = Annotated[
    Path | None, typer.Option(metavar="BAG", help="Record to this new folder.")
]
ClassesArgument = Annotated[Path, typer.Argument(help="A folder with a folder of crops per class.")]
RevisionsArgument = Annotated[Path, typer.Argument(help="The folder to add a revision to.")]
StepsOption = Annotated[int, typer.Option(min=1, help="Batches to train on.")]
SeedOption = Annotated[int, typer.Option(min=0, max=2**32, help="Fixes all that is random.")]
RevisionArgument = Annotated[int | None, typer.Argument(help="A revision's number.")]
SkipOption = Annotated[
    str, typer.Option(metavar="N,N", help="Sub-boards of a panel to leave out, from 1.")
]


def in_panel(panel: str, text: str, *names: str, metavar: str | None = None) -> OptionInfo:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel)


def _numbers(text: str) -> list[int] | None:
    words = re.split(r"\s*[,\s]\s*", text.strip("[]() "))
    return list(map(int, words)) if all(re.fullmatch(r"[0-9]{1,5}", w) for w in words) else None


def box_from(text: str) -> "Box":
    from aoi_core.geometry import Box

    edges = _numbers(text) or []
    if len(edges) != 4 or not Box(*edges).area:
        raise BadInput(f"'{text}' is not a box; give {BOX} in pixels, such as 40,60,200,180")
    return Box(*edges)


def skipped_from(text: str) -> list[int]:
    numbers = _numbers(text) if text else []
    if numbers is None or max(numbers, default=0) > 9999:
        raise BadInput(f"--skip {text}: expected sub-boards' numbers, such as 2,5")
    return numbers


@contextmanager
def work_folder(out: Path | None) -> Iterator[Path]:
    if out is None:
        with tempfile.TemporaryDirectory(prefix="aoi-") as scratch:
            yield Path(scratch)
        return
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"{out}: cannot make this folder ({error.strerror})") from None
    yield out
