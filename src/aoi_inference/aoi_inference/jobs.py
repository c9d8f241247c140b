"""What the classifier's two actions for learning do in the background."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from aoi_core.background import Progress
from aoi_core.images import pictures_in
from aoi_inference.config import LearningConfig
from aoi_inference.incremental.classifier import Classifier, Knowledge
from aoi_inference.incremental.crops import GOLDEN
from aoi_inference.incremental.revisions import revision_id
from aoi_inference.open_set.collection import time_stamp


def learn_classes(
    config: LearningConfig, folders: Sequence[Path], confirmed: Sequence[Path], progress: Progress
) -> dict[str, Any]:
    from aoi_inference.incremental.release import ClassLesson, next_classifier

    with snapshot(config.unlabelled) as files:
        lesson = ClassLesson(folders, files, confirmed, from_shipped=True)
        revision = next_classifier(config.classifier, lesson, progress=progress)
    return {"revision": revision_id(revision)}


def learn_unknowns(config: LearningConfig, progress: Progress) -> dict[str, Any]:
    """The revision is released last, so that a cancelled run leaves none."""
    from aoi_inference.incremental.release import ClassLesson, next_classifier
    from aoi_inference.open_set.grouping import group_unknowns, write_groups

    folders = list[Path]()

    def group(new: Knowledge) -> None:
        progress("Grouping the unknown crops", 0)
        groups = group_unknowns(Classifier(new, threads=1), files)
        folders.extend(
            write_groups(groups, config.unlabelled.absolute() / f"groups_{time_stamp()}")
        )

    with snapshot(config.unlabelled) as files:
        lesson = ClassLesson((), files, from_shipped=True)
        revision = next_classifier(
            config.classifier, lesson, progress=progress, before_release=group
        )
    return {"revision": revision_id(revision), "groups": list(map(str, folders))}


@contextmanager
def snapshot(folder: Path) -> Iterator[list[Path]]:
    """Copies, because the cell goes on collecting, and deletes the oldest."""
    with tempfile.TemporaryDirectory(prefix="aoi-unlabelled-") as scratch:
        Path(scratch, GOLDEN).mkdir()
        for path in pictures_in(folder):
            for name in (Path(GOLDEN, path.name), Path(path.name)):
                with suppress(FileNotFoundError):
                    Path(scratch, name).write_bytes((folder / name).read_bytes())
        yield pictures_in(Path(scratch))
