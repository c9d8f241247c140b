"""Teaches the classifier from a station: groups of unknown crops, and the crops people judged."""

import shutil
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from aoi_cell.desk.config import DeskNodeConfig
from aoi_cell.records.review import confirmed_calls
from aoi_cell.records.store import Records
from aoi_core.background import Progress
from aoi_core.desk.recipes import Group, Groups, NameGroup
from aoi_core.errors import BadInput
from aoi_core.images import pictures_in
from aoi_core.results import check_class_name
from aoi_inference import jobs
from aoi_inference.incremental.classifier import Classifier
from aoi_inference.incremental.crops import Crop, read_crop
from aoi_inference.incremental.revisions import revision_id, revision_in_force
from aoi_inference.incremental.store import load_knowledge
from aoi_inference.open_set.grouping import group_unknowns, write_groups

GROUPS_SHOWN, CROPS_SHOWN, JUDGED, LEAST_CROPS = 20, 40, 5000, 5


def _folder(config: DeskNodeConfig) -> Path:
    return config.drafts / ".groups"


def _groups(config: DeskNodeConfig) -> dict[str, list[Path]]:
    groups = {path.name: pictures_in(path) for path in _folder(config).glob("group_*")}
    return dict(sorted(groups.items(), key=lambda item: (-len(item[1]), item[0]))[:GROUPS_SHOWN])


def shown_groups(config: DeskNodeConfig) -> Groups:
    return Groups(
        groups=[
            Group(name=name, size=len(files), crops=[f.read_bytes() for f in files[:CROPS_SHOWN]])
            for name, files in _groups(config).items()
        ]
    )


def regroup(config: DeskNodeConfig, progress: Progress) -> list[str]:
    progress("Grouping", 0)
    knowledge = load_knowledge(revision_in_force(config.learning.classifier))
    with jobs.snapshot(config.learning.unlabelled) as files:
        groups = group_unknowns(Classifier(knowledge, threads=1), files)
        shutil.rmtree(_folder(config), ignore_errors=True)
        write_groups(groups, _folder(config))
    return [f"{sum(map(len, groups))} unknown crops make {len(groups)} group(s)."]


def name_group(config: DeskNodeConfig, order: NameGroup, progress: Progress) -> list[str]:
    if not (files := _groups(config).get(order.group)):
        raise BadInput("that group is no longer there; group the unknowns again")
    crops = [read_crop(file) for number, file in enumerate(files) if number not in order.without]
    notes = _learn(config, {check_class_name(order.name): crops}, progress)
    shutil.rmtree(files[0].parent)
    return notes


def learn_judged(config: DeskNodeConfig, cell: str, progress: Progress) -> list[str]:
    """Confirmed crops of the classes that the classifier knows, or that a person has named."""
    progress("Reading the judged crops", 0)
    knowledge = load_knowledge(revision_in_force(config.learning.classifier), with_memory=True)
    known, seen = {name.casefold() for name in knowledge.classes}, {*knowledge.labels_by_digest()}
    classes, spellings = defaultdict[str, list[Crop]](list), dict[str, str]()
    with closing(Records(config.cell.records, cell=cell)) as records:
        for call in confirmed_calls(records, JUDGED):
            name = spellings.setdefault(call.judged_kind.casefold(), call.judged_kind)
            is_a_class = call.judged_kind != call.kind or name.casefold() in known
            if is_a_class and (files := records.crops(call.id)):
                crop = Crop.from_files(files.found, files.golden)
                classes[name] += [crop] * (crop.digest not in seen)
                seen.add(crop.digest)
    ready = {
        n: c for n, c in classes.items() if len(c) >= (1 if n.casefold() in known else LEAST_CROPS)
    }
    few = [
        f"{n} has {len(c)} of the {LEAST_CROPS} crops it needs."
        for n, c in classes.items()
        if c and n not in ready
    ]
    if not ready:
        raise BadInput(" ".join(["No newly confirmed crops are ready to learn from.", *few]))
    return [*_learn(config, ready, progress), *few]


def _learn(config: DeskNodeConfig, classes: dict[str, list[Crop]], progress: Progress) -> list[str]:
    from aoi_inference.incremental.release import ClassLesson, next_classifier

    unique = {name: list({c.digest: c for c in crops}.values()) for name, crops in classes.items()}
    with jobs.snapshot(config.learning.unlabelled) as files:
        lesson = ClassLesson(unlabelled=files, from_shipped=True, crops=unique)
        revision = next_classifier(config.learning.classifier, lesson, progress=progress)
    return [f"Classifier {revision_id(revision)} names {', '.join(classes)} from the next board."]
