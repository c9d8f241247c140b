"""A recipe: what a good board looks like. Its folder holds numbered, immutable revisions."""

from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import tifffile
from pydantic import Field

from aoi_core.errors import BadInput
from aoi_core.geometry import Array, Box
from aoi_core.revisions import digest, new_folder, newest_revision, next_revision
from aoi_core.schema import Schema, read_versioned, write_yaml
from aoi_stitching.marks.mark import Mark, MarkKind

MANIFEST, GOLDEN, SPREAD = "recipe.yaml", "golden.tif", "spread.tif"
MIN_UM_PER_PX, MAX_UM_PER_PX = 0.5, 1000


class Manifest(Schema):
    format: int = 1
    images_digest: str
    taught_from: list[str]
    um_per_px: float | None = Field(None, ge=MIN_UM_PER_PX, le=MAX_UM_PER_PX)
    outline: list[tuple[int, int]] = Field(min_length=3)
    anchors: list[tuple[int, int, int, int]]
    marks: list[tuple[MarkKind, tuple[float, float], float]]
    sure_deviation: float = Field(gt=0)


@dataclass(frozen=True)
class Recipe:
    golden: Array
    """The mean of the taught boards, in the pixels and the light of the first."""
    spread: Array
    """Per pixel and colour, the standard deviation among them."""
    outline: Array
    """A convex polygon round the board. All of it must be seen; what is outside is background."""
    anchors: tuple[Box, ...]
    sure_deviation: float
    """A place that deviates by this many tolerances is a defect, whatever the network says."""
    um_per_px: float | None = None
    taught_from: tuple[str, ...] = ()
    marks: tuple[Mark, ...] = ()
    """With these, a board is found by them and not by the anchors."""
    revision: str = ""

    @property
    def board(self) -> Box:
        return Box.of(self.golden)


def check_writable(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder}: is a file; name the recipe's folder first, then the images")


def save_recipe(recipe: Recipe, folder: Path) -> Path:
    """Add the recipe to `folder` as its next revision, which becomes the current one."""
    check_writable(folder)
    revision = next_revision(folder)
    with new_folder(revision) as draft:
        for name, image in ((GOLDEN, recipe.golden), (SPREAD, recipe.spread)):
            tifffile.imwrite(
                draft / name,
                image,
                photometric="rgb",
                tile=(512, 512),
                compression="zlib",
                compressionargs={"level": 1},
                predictor=True,
            )
        manifest = Manifest(
            images_digest=digest([draft / GOLDEN, draft / SPREAD]),
            taught_from=list(recipe.taught_from),
            um_per_px=recipe.um_per_px,
            outline=recipe.outline.tolist(),
            anchors=list(recipe.anchors),
            marks=[astuple(mark) for mark in recipe.marks],
            sure_deviation=recipe.sure_deviation,
        )
        write_yaml(draft / MANIFEST, manifest)
    return revision


def current_revision(folder: Path) -> Path:
    """The newest revision of a recipe folder; a revision's own folder stands for itself."""
    if (folder / MANIFEST).is_file():
        return folder
    if not (newest := newest_revision(folder)):
        raise BadInput(f"{folder}: no recipe here; make one with `aoi teach`")
    return newest


def revision_id(revision: Path) -> str:
    return f"{revision.name}-{digest([revision / MANIFEST])}"


def load_recipe(folder: Path) -> Recipe:
    revision = current_revision(folder)
    manifest = read_versioned(Manifest, revision / MANIFEST, format_version=1)
    if digest([revision / GOLDEN, revision / SPREAD]) != manifest.images_digest:
        raise BadInput(
            f"{revision}: its images are damaged or were edited; restore or teach it again"
        )
    return Recipe(
        golden=tifffile.imread(revision / GOLDEN),
        spread=tifffile.imread(revision / SPREAD),
        outline=np.array(manifest.outline),
        anchors=tuple(Box(*anchor) for anchor in manifest.anchors),
        sure_deviation=manifest.sure_deviation,
        um_per_px=manifest.um_per_px,
        taught_from=tuple(manifest.taught_from),
        marks=tuple(Mark(*mark) for mark in manifest.marks),
        revision=revision_id(revision),
    )
