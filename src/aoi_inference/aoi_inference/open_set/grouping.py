"""Sorts the unknown crops into groups that look alike, for a person to name."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist

from aoi_core.errors import BadInput
from aoi_core.geometry import Array
from aoi_inference.incremental.classifier import Classifier, Knowledge
from aoi_inference.incremental.crops import GOLDEN, read_crop
from aoi_inference.open_set.novelty import Judge

MAX_UNKNOWNS, LOOSENESS = 5000, 1.4
"""A group may be this many times as wide as the typical known class."""


def group_unknowns(classifier: Classifier, files: Sequence[Path]) -> list[list[Path]]:
    """The largest group first."""
    if not files:
        return []
    _, vectors, paired = classifier.nearest([read_crop(path) for path in files])
    return [[files[n] for n in group] for group in grouped(classifier.knowledge, vectors, paired)]


def grouped(knowledge: Knowledge, vectors: Array, paired: Array) -> list[Array]:
    unknown = np.flatnonzero(knowledge.novelty(vectors, paired) > 0)[-MAX_UNKNOWNS:]
    groups = [
        group
        for number, view in enumerate(knowledge.views)
        for group in _groups(vectors, unknown[paired[unknown] == number], view.judge)
    ]
    return sorted(groups, key=len, reverse=True)


def _groups(vectors: Array, chosen: Array, judge: Judge) -> list[Array]:
    if len(chosen) < 2:
        return [chosen] * len(chosen)
    widths = [pdist(judge.references[judge.labels == n]) for n in np.unique(judge.labels)]
    width = np.median([each.mean() for each in widths if len(each)] or [0.5])
    tree = linkage(vectors[chosen, -judge.references.shape[1] :], "average")
    numbers = fcluster(tree, LOOSENESS * width, "distance")
    return [chosen[numbers == number] for number in np.unique(numbers)]


def write_groups(groups: Sequence[Sequence[Path]], out: Path) -> list[Path]:
    """Copies each into a folder that `aoi learn` takes as a class."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise BadInput(f"{out}: not empty; name a new folder for the groups")
    folders = [out / f"group_{number + 1}" for number in range(len(groups))]
    for folder, group in zip(folders, groups, strict=True):
        for path in group:
            for within in (Path(path.name), Path(GOLDEN, path.name)):
                if (path.parent / within).exists():
                    (folder / within).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(path.parent / within, folder / within)
    return folders
