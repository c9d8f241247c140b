"""Immutable folders: written whole or not at all, and named by their content."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from aoi_core.errors import BadInput


def all_revisions(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[0-9]" * 4) if path.is_dir())


def newest_revision(folder: Path) -> Path | None:
    return max(all_revisions(folder), default=None)


def next_revision(folder: Path) -> Path:
    newest = newest_revision(folder)
    return folder / f"{int(newest.name) + 1 if newest else 1:04d}"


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
