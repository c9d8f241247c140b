"""Immutable folders: written whole or not at all, and named by their content."""

import fcntl
import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from aoi_core.errors import BadInput, NotReady

KEPT = Path("revisions")
"""A bag's folder of what its boards were inspected with."""


def kept_recipe(revision: str) -> Path:
    """Within a bag. A revision's ID begins with its folder's name."""
    number, _, content = revision.rpartition("-")
    return KEPT / "recipes" / Path(content).name / Path(number).name


def all_revisions(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[0-9]" * 4) if path.is_dir())


def newest_revision(folder: Path) -> Path | None:
    return max(all_revisions(folder), default=None)


def next_revision(folder: Path) -> Path:
    newest = newest_revision(folder)
    return folder / f"{int(newest.name) + 1 if newest else 1:04d}"


def numbered(folder: Path, number: int | None, *, default: int = -1) -> Path:
    """Without a number, the revision at the index `default`."""
    revisions = all_revisions(folder)
    if number is None and len(revisions) < -default:
        raise BadInput(f"{folder}: it has {'only one' if revisions else 'no'} revision")
    if number is None:
        return revisions[default]
    if (named := folder / f"{number:04d}") not in revisions:
        raise BadInput(f"{folder}: no revision {number}; it has 1 to {len(revisions)}")
    return named


def going_back(folder: Path, to: int | None, change_of: Callable[[Path], str]) -> tuple[Path, str]:
    """The revision to restore, by default one step further back, and the change that says so."""
    if to is None:
        original = numbered(folder, None)
        while restored := re.fullmatch(r"goes back to (\d+)", change_of(original)):
            original = numbered(folder, int(restored[1]))
        if not (to := int(original.name) - 1):
            raise BadInput(f"{folder}: it is as in its first revision, so there is no way back")
    earlier = numbered(folder, to)
    return earlier, f"goes back to {int(earlier.name)}"


@contextmanager
def learning_alone(folder: Path) -> Iterator[None]:
    """Two runs that began from one revision would each lose what the other learned."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise NotReady(f"{folder}: another run is learning; wait for it to end") from None
        yield
    finally:
        os.close(descriptor)


@contextmanager
def new_folder(destination: Path) -> Iterator[Path]:
    """Yield a draft folder that becomes `destination` once it is complete and on disk."""
    draft = destination.with_name(f".draft-{uuid.uuid4().hex}")
    try:
        draft.mkdir(parents=True)
        yield draft
        for path in [*draft.iterdir(), draft]:
            flush(path)
        draft.rename(destination)
        flush(destination.parent)
    except OSError as error:
        raise BadInput(f"{destination}: cannot write it ({error.strerror})") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def new_file(destination: Path) -> Iterator[Path]:
    """Yield a draft that replaces `destination` once it is complete and on disk."""
    draft = destination.with_name(f".draft-{uuid.uuid4().hex}")
    try:
        yield draft
        flush(draft)
        draft.replace(destination)
    except OSError as error:
        raise BadInput(f"{destination}: cannot write it ({error.strerror or error})") from None
    finally:
        draft.unlink(missing_ok=True)


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def digest(paths: Iterable[Path]) -> str:
    """A short hash of the files' contents."""
    total = hashlib.sha256()
    for path in paths:
        try:
            with path.open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise BadInput(f"{path}: cannot read it ({error.strerror})") from None
    return total.hexdigest()[:12]
