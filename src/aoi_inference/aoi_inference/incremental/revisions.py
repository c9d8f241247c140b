"""A classifier's folder, which holds numbered, immutable revisions."""

from pathlib import Path
from typing import Literal

from aoi_core.errors import BadInput
from aoi_core.revisions import all_revisions, digest
from aoi_core.schema import Schema, read_versioned
from aoi_inference.runtime import MANIFEST, current_model

SHIPPED = Path(__file__).with_name("weights")
WEIGHTS, CLASSES, MEMORY = FILES = "weights.safetensors", "classes.safetensors", "memory.jpg"


class Manifest(Schema):
    format: int = 1
    kind: Literal["classifier"] = "classifier"
    change: str
    classes: tuple[str, ...]
    began_from: str
    """The revision before, or the pretrained network."""
    crops: dict[str, int]
    """How many of each class this revision was given."""
    unlabelled: int
    data_digest: str
    seed: int
    scores: dict[str, tuple[int, int]]
    """By class, so many named rightly of so many that were never trained on."""
    files_digest: str = ""


def current_revision(folder: Path | None) -> Path:
    """The newest revision. One's own folder stands for itself, and `shipped` for that model."""
    if folder is None or (str(folder) == "shipped" and not folder.exists()):
        return SHIPPED
    return current_model(folder, what="classifier", command="learn")


def revision_in_force(folder: Path, wanted: str = "") -> Path:
    """In a cell, where a folder with no revision stands for the shipped model."""
    revisions = [SHIPPED, *([folder] if (folder / MANIFEST).is_file() else all_revisions(folder))]
    for revision in reversed(revisions):
        # A bag's copy has another number.
        if wanted.rpartition("-")[2] in ("", digest([revision / MANIFEST])):
            return revision
    raise BadInput(f"{folder}: no revision {wanted} here")


def revision_id(revision: Path) -> str:
    return f"{'shipped' if revision == SHIPPED else revision.name}-{digest([revision / MANIFEST])}"


def read_manifest(revision: Path) -> Manifest:
    return read_versioned(Manifest, revision / MANIFEST, format_version=1)


def checked_manifest(revision: Path) -> Manifest:
    manifest = read_manifest(revision)
    if digest(revision / name for name in FILES) != manifest.files_digest:
        raise BadInput(f"{revision}: its files are damaged or were edited; restore or roll back")
    return manifest
