"""Makes a classifier's next revision, and releases it only if it has forgotten nothing."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from aoi_core.background import Progress
from aoi_core.errors import BadInput
from aoi_core.revisions import learning_alone, newest_revision, next_revision
from aoi_inference.backbone import RESNET18, fetch_weights, read_weights
from aoi_inference.history import copy_revision
from aoi_inference.incremental.classifier import Classifier, Knowledge
from aoi_inference.incremental.crops import Crop, crop_files, read_classes, read_crop
from aoi_inference.incremental.learning import learn, sorted_out, untaught
from aoi_inference.incremental.memory import MAX_CONFIRMED, Kept
from aoi_inference.incremental.revisions import SHIPPED, Manifest
from aoi_inference.incremental.store import load_knowledge, save_knowledge
from aoi_inference.runtime import MANIFEST

FORGOTTEN_SHARE = 1 / 3
"""Of the stored crops of a class that were named rightly."""
Classes = Mapping[str, Sequence[Crop]]


@dataclass(frozen=True)
class ClassLesson:
    folders: Sequence[Path] = ()
    unlabelled: Sequence[Path] = ()
    """Files."""
    confirmed: Sequence[Path] = ()
    from_shipped: bool = False
    """What a folder with no revision begins from; else from the pretrained backbone."""
    backbone: Path | None = None
    seed: int = 0
    withdraw_confirmed: bool = False
    crops: Classes = field(default_factory=dict)
    """Classes that come in no folder."""


def next_classifier(
    folder: Path,
    lesson: ClassLesson,
    *,
    progress: Progress = lambda *_: None,
    say: Callable[[str], object] | None = None,
    before_release: Callable[[Knowledge], object] = lambda _: None,
) -> Path:
    """Nothing is written before the end, so the run may be killed at any time."""
    progress("Reading the crops", 0)
    _check_writable(folder, lesson)
    classes = {**read_classes(lesson.folders), **lesson.crops}
    confirmed = read_classes(lesson.confirmed)
    unlabelled = [read_crop(path) for path in lesson.unlabelled]
    first = None if newest_revision(folder) else _beginning(lesson, classes, say)
    folder.mkdir(parents=True, exist_ok=True)
    with learning_alone(folder):
        current = newest_revision(folder)
        old = load_knowledge(current, with_memory=True) if current else first
        assert old
        if lesson.withdraw_confirmed:
            old = replace(old, memory=tuple(k for k in old.memory if k.role != "confirmed"))
        known = _with_confirmed(old, classes, confirmed)
        new = learn(known, classes, unlabelled, seed=lesson.seed, progress=progress)
        progress("Checking what it remembers", 0)
        if old.classes:
            check_nothing_lost(known, new)
        before_release(new)
        if old.classes and not current:
            copy_revision(SHIPPED, folder, "is the shipped model")
        manifest = new_manifest(old, new, classes, len(unlabelled), lesson.seed)
        save_knowledge(new, manifest, revision := next_revision(folder))
    return revision


def _check_writable(folder: Path, lesson: ClassLesson) -> None:
    if folder.is_file() or (folder.is_dir() and not newest_revision(folder) and crop_files(folder)):
        raise BadInput(f"{folder}: not a model's folder; name that first, then the classes")
    if (folder / MANIFEST).exists():
        raise BadInput(f"{folder}: is one revision, which never changes; name the folder above it")
    if not lesson.folders and not (newest_revision(folder) or lesson.from_shipped):
        raise BadInput(f"{folder}: a new classifier needs classes' folders")
    given = lesson.folders, lesson.crops, lesson.unlabelled, lesson.confirmed
    if not (any(given) or lesson.withdraw_confirmed):
        raise BadInput("nothing to learn from; give classes' folders or unlabelled crops")


def _beginning(
    lesson: ClassLesson, classes: Classes, say: Callable[[str], object] | None
) -> Knowledge:
    """Classes that cannot be learned are refused before a folder is made or a backbone fetched."""
    if lesson.from_shipped:
        first = load_knowledge(SHIPPED, with_memory=True)
        sorted_out(first, classes)
        return first
    sorted_out(Knowledge({}), classes)
    return untaught(read_weights(lesson.backbone or fetch_weights(say)))


def _with_confirmed(old: Knowledge, classes: Classes, confirmed: Classes) -> Knowledge:
    names = [name.casefold() for name in sorted_out(old, classes)[0]]
    if strange := [name for name in confirmed if name.casefold() not in names]:
        raise BadInput(f"the confirmed class {strange[0]} is not one that the model learns")
    kept = old.labels_by_digest()
    kept |= {c.digest: names.index(n.casefold()) for n, crops in classes.items() for c in crops}
    more = [
        Kept(c, names.index(n.casefold()), "confirmed") for n, cs in confirmed.items() for c in cs
    ]
    if twice := [each for each in more if kept.get(each.crop.digest, each.label) != each.label]:
        raise BadInput(f"{twice[0].crop.source}: this picture has two labels; remove one")
    held = {each.crop.digest for each in old.memory if each.role == "confirmed"}
    more = [each for each in more if each.crop.digest not in held]
    if len(held) + len(more) > MAX_CONFIRMED:
        raise BadInput(f"a classifier keeps at most {MAX_CONFIRMED} confirmed crops")
    return replace(old, memory=(*old.memory, *more))


def _names(knowledge: Knowledge, memory: Sequence[Kept]) -> list[str]:
    """A confirmed crop must be called by name; the others are their own nearest neighbours."""
    names = Classifier(knowledge).name([each.crop for each in memory])
    return [
        n.kind if k.role == "confirmed" else n.nearest for k, n in zip(memory, names, strict=True)
    ]


def check_nothing_lost(old: Knowledge, new: Knowledge) -> None:
    before, after = _names(old, old.memory), _names(new, old.memory)
    for label, name in enumerate(old.classes):
        stored = zip(old.memory, before, after, strict=True)
        right = [(each, now) for each, was, now in stored if each.label == label and was == name]
        lost = [(each, now) for each, now in right if now != name]
        for each, now in lost:
            if each.role == "confirmed":
                raise BadInput(
                    f"not released: the confirmed {name}, {each.crop.source}, would be called {now}"
                )
        if len(lost) > max(FORGOTTEN_SHARE * len(right), len(right) > 2):
            others = [now for _, now in lost]
            raise BadInput(
                f"not released: it would forget {name}, of which {len(lost)} of {len(right)} "
                f"stored crops are lost, most to {max(others, key=others.count)}; check the labels"
            )


def new_manifest(
    old: Knowledge, new: Knowledge, classes: Classes, unlabelled: int, seed: int
) -> Manifest:
    unseen = [each for each in new.memory if each.role != "exemplar"]
    checks = list(zip((each.label for each in unseen), _names(new, unseen), strict=True))
    rights = {
        c: np.array([name == c for label, name in checks if label == n])
        for n, c in enumerate(new.classes)
    }
    data = repr(
        [(name, [crop.digest for crop in crops]) for name, crops in classes.items()]
    ).encode()
    return Manifest(
        change=f"learns {', '.join(classes) or 'from unlabelled or confirmed crops'}",
        classes=new.classes,
        began_from=old.revision or RESNET18.repository,
        crops={name: len(crops) for name, crops in classes.items()},
        unlabelled=unlabelled,
        data_digest=hashlib.sha256(data).hexdigest()[:12],
        seed=seed,
        scores={name: (int(right.sum()), len(right)) for name, right in rights.items()},
    )
