"""What the classifier's two actions for learning do in the background."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from aoi_core.background import Progress
from aoi_core.images import pictures_in
from aoi_inference.config import LearningConfig
from aoi_inference.incremental.classifier import Classifier
from aoi_inference.incremental.crops import GOLDEN
from aoi_inference.incremental.revisions import revision_id
from aoi_inference.incremental.store import load_knowledge
from aoi_inference.open_set.collection import time_stamp


def learn_classes(
    config: LearningConfig, folders: Sequence[Path], confirmed: Sequence[Path], progress: Progress
) -> dict[str, Any]:
    with _snapshot(config.unlabelled) as files:
        return {"revision": revision_id(_learn(config, folders, files, confirmed, progress))}


def learn_unknowns(config: LearningConfig, progress: Progress) -> dict[str, Any]:
    from aoi_inference.open_set.grouping import group_unknowns, write_groups

    with _snapshot(config.unlabelled) as files:
        revision = _learn(config, (), files, (), progress)
        progress("Grouping the unknown crops", 0)
        groups = group_unknowns(Classifier(load_knowledge(revision), threads=1), files)
        folders = write_groups(groups, config.unlabelled.absolute() / f"groups_{time_stamp()}")
    return {"revision": revision_id(revision), "groups": list(map(str, folders))}


def _learn(
    config: LearningConfig,
    folders: Sequence[Path],
    unlabelled: Sequence[Path],
    confirmed: Sequence[Path],
    progress: Progress,
) -> Path:
    from aoi_inference.incremental.release import ClassLesson, next_classifier

    lesson = ClassLesson(folders, unlabelled, confirmed, from_shipped=True)
    return next_classifier(config.classifier, lesson, progress=progress)


@contextmanager
def _snapshot(folder: Path) -> Iterator[list[Path]]:
    """Copies, because the cell goes on collecting, and deletes the oldest."""
    with tempfile.TemporaryDirectory(prefix="aoi-unlabelled-") as scratch:
        Path(scratch, GOLDEN).mkdir()
        for path in pictures_in(folder):
            for name in (Path(GOLDEN, path.name), Path(path.name)):
                with suppress(FileNotFoundError):
                    Path(scratch, name).write_bytes((folder / name).read_bytes())
        yield pictures_in(Path(scratch))
