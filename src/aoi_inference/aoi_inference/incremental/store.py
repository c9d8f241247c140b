"""What a classifier knows, to and from one revision's files."""

from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

import numpy as np
from PIL import Image
from safetensors.numpy import load_file, save

from aoi_core.geometry import Array
from aoi_core.images import decode_image
from aoi_core.revisions import digest, new_folder
from aoi_core.schema import write_yaml
from aoi_inference.incremental.classifier import Knowledge, View
from aoi_inference.incremental.crops import SIDE_PX, Crop
from aoi_inference.incremental.memory import Kept, Role
from aoi_inference.incremental.revisions import (
    CLASSES,
    FILES,
    MEMORY,
    WEIGHTS,
    Manifest,
    checked_manifest,
    revision_id,
)
from aoi_inference.incremental.statistics import Discriminant, Statistics
from aoi_inference.open_set.novelty import Judge, OutlierHead
from aoi_inference.runtime import MANIFEST

_ROLES, _PAIRS_A_ROW = get_args(Role), 10


def save_knowledge(knowledge: Knowledge, manifest: Manifest, revision: Path) -> None:
    memory = knowledge.memory
    arrays = {
        "memory": np.array(
            [(k.label, _ROLES.index(k.role), k.crop.golden is not None) for k in memory]
        )
    }
    arrays["digests"] = np.array([each.crop.digest for each in memory])
    arrays["seen"] = np.array([(digest, *about) for digest, about in knowledge.seen.items()])
    for number, view in enumerate(knowledge.views):
        for part in (view.statistics, view.discriminant, view.judge, view.judge.outliers):
            values = vars(part).items() if part else ()
            arrays |= {f"{number}/{n}": v for n, v in values if isinstance(v, np.ndarray)}
    pairs = np.zeros((-(-len(memory) // _PAIRS_A_ROW) * _PAIRS_A_ROW, SIDE_PX, 2, SIDE_PX, 3), "u1")
    for pair, crop in zip(pairs, (each.crop for each in memory), strict=False):
        pair[:, 0], pair[:, 1] = crop.found, 0 if crop.golden is None else crop.golden
    rows = pairs.reshape(-1, _PAIRS_A_ROW, SIDE_PX, 2 * SIDE_PX, 3).swapaxes(1, 2)
    with new_folder(revision) as draft:
        for name, tensors in ((WEIGHTS, knowledge.weights), (CLASSES, arrays)):
            (draft / name).write_bytes(
                save({n: np.ascontiguousarray(v) for n, v in tensors.items()})
            )
        sheet = Image.fromarray(rows.reshape(len(rows) * SIDE_PX, -1, 3))
        # Crops lie on JPEG's blocks, so saving them again and again loses next to nothing more.
        sheet.save(draft / MEMORY, quality=95, subsampling=0)
        files_digest = digest(draft / name for name in FILES)
        write_yaml(draft / MANIFEST, manifest.model_copy(update={"files_digest": files_digest}))


def load_knowledge(revision: Path, *, with_memory: bool = False) -> Knowledge:
    manifest, arrays = checked_manifest(revision), load_file(revision / CLASSES)

    def part(kind: type, number: int, **more: Any) -> Any:
        names = [each.name for each in fields(kind) if each.name not in more]
        return kind(**{name: arrays[f"{number}/{name}"] for name in names}, **more)

    views = tuple(
        View(
            part(Statistics, n),
            part(Discriminant, n),
            part(Judge, n, outliers=part(OutlierHead, n) if f"{n}/hidden" in arrays else None),
        )
        for n in (0, 1)
        if f"{n}/means" in arrays
    )
    memory = _memory(revision / MEMORY, arrays["memory"], arrays["digests"]) if with_memory else ()
    weights = load_file(revision / WEIGHTS)
    rows = arrays["seen"].tolist() if with_memory else ()
    seen = {digest: (label, bool(had_golden)) for digest, label, had_golden in rows}
    return Knowledge(weights, manifest.classes, views, memory, revision_id(revision), seen)


def _memory(sheet: Path, about: Array, digests: Array) -> tuple[Kept, ...]:
    rows = decode_image(sheet.read_bytes()).reshape(-1, SIDE_PX, 2 * _PAIRS_A_ROW, SIDE_PX, 3)
    pairs, memory = rows.swapaxes(1, 2).reshape(-1, 2, SIDE_PX, SIDE_PX, 3), []
    for n, (label, role, has_golden) in enumerate(about.tolist()):
        (found, golden), source = pairs[n], f"crop {n + 1} of {sheet}"
        crop = Crop(found, golden if has_golden else None, int(digests[n]), source)
        memory.append(Kept(crop, label, _ROLES[role]))
    return tuple(memory)
