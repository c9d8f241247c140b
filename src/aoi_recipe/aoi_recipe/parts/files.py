"""The files in which a revision keeps its parts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter
from safetensors.numpy import load_file, save

from aoi_core.geometry import Array, Box
from aoi_core.schema import Schema
from aoi_recipe.part import Part, Rectangle
from aoi_recipe.parts.known import KnownPart, Limits, Specimen

PARTS, PICTURES = "parts.json", "parts.safetensors"
_PICTURES_OF_0_1 = "learned.safetensors"


class _StoredSpecimen(Schema):
    box: tuple[int, int, int, int]
    body: tuple[tuple[float, float], ...]
    accepted: bool = False


class _StoredPart(Schema):
    part: Part
    max_offset_px: float
    max_rotation_deg: float
    hidden: Rectangle | None = None
    limits: Limits | None = None
    specimens: tuple[_StoredSpecimen, ...] = ()
    mask_colour: tuple[int, int, int] | None = None
    seems_absent: bool = False


_PART_LIST = TypeAdapter(list[_StoredPart])


def write_parts(parts: Sequence[KnownPart], revision: Path) -> None:
    if not parts:
        return
    stored = [_StoredPart.model_validate(known, from_attributes=True) for known in parts]
    (revision / PARTS).write_bytes(_PART_LIST.dump_json(stored))
    arrays = dict[str, Array]()
    for n, known in enumerate(parts):
        if known.spread is not None:
            arrays[f"part/{n}"] = np.ascontiguousarray(np.stack([known.spread, *known.looks]))
        if known.surroundings:
            arrays[f"surroundings/{n}"] = np.frombuffer(known.surroundings, np.uint8)
        for m, specimen in enumerate(known.specimens):
            arrays[f"specimen/{n}/{m}"] = np.frombuffer(specimen.jpeg, np.uint8)
    (revision / PICTURES).write_bytes(save(arrays))


def read_parts(revision: Path, *, pictures: bool = True) -> tuple[KnownPart, ...]:
    """Without `pictures`, their places and tolerances alone."""
    if not (revision / PARTS).is_file():
        return ()
    name = PICTURES if (revision / PICTURES).is_file() else _PICTURES_OF_0_1
    arrays, parts = load_file(revision / name) if pictures else {}, []
    for n, stored in enumerate(_PART_LIST.validate_json((revision / PARTS).read_bytes())):
        stack = tuple(arrays.get(f"part/{n}", ()))
        specimens = tuple(
            Specimen(
                Box(*each.box), arrays[f"specimen/{n}/{m}"].tobytes(), each.body, each.accepted
            )
            for m, each in enumerate(stored.specimens if pictures else ())
        )
        surroundings = bytes(arrays.get(f"surroundings/{n}", b""))
        fields = dict[str, Any](stored, specimens=specimens, surroundings=surroundings)
        parts.append(KnownPart(**fields, looks=stack[1:], spread=stack[0] if stack else None))
    return tuple(parts)
