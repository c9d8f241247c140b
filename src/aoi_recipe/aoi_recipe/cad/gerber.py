"""Pads and the board's outline from Gerber files, in millimetres on their own axes."""

import io
import math
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from gerbonara import GerberFile
from gerbonara import graphic_primitives as shapes
from gerbonara.utils import MM

from aoi_core.errors import BadInput
from aoi_core.geometry import Array, apply, rotation
from aoi_core.sheets import read_bytes
from aoi_recipe.cad.placement import Side

MAX_LAYER_BYTES = 10_000_000
MAX_ARCHIVE_BYTES = 200_000_000
MAX_FILES = 500

_RASTER_PX, _FINEST_MM = 6000, 0.01
_TOP = r"(?<![a-z])(top|front|f(?=[._]))[a-z_]{0,10}[. -]?"
_BOTTOM = r"(?<![a-z])(bot|back|b(?=[._]))[a-z_]{0,10}[. -]?"
# Paste comes first, because EasyEDA calls it a "paste mask".
_LAYERS = {
    "top paste": rf"\.(gtp|crc|tsp|spt)$|{_TOP}(paste|cream)|paste\w*\W?top|tcream",
    "bottom paste": rf"\.(gbp|crs|bsp|spb)$|{_BOTTOM}(paste|cream)|paste\w*\W?bot|bcream",
    "top mask": rf"\.(gts|stc|tsm|smt)$|{_TOP}mask|mask\W?_?top",
    "bottom mask": rf"\.(gbs|sts|bsm|smb)$|{_BOTTOM}mask|mask\W?_?bot",
    "outline": r"edge.?cuts|profile|outline|\.(gml|dim)$",
    "keep-out": r"\.gko$",
    "mechanical": r"\.gm1?$",
}


@dataclass(frozen=True)
class Artwork:
    pads: dict[Side, list[Array]]
    """Convex polygons."""
    outline: Array | None


def read_gerbers(paths: Sequence[Path]) -> Artwork:
    """From files, folders and zip archives. Other layers among them are passed over."""
    layers: dict[str, tuple[str, str]] = {}
    for source, name, data in (file for path in paths for file in _files(path)):
        text = data.decode("latin-1")
        layer = _layer_of(name, text) if "%FS" in text else None
        if layer and layers.setdefault(layer, (source, text))[1] != text:
            raise BadInput(f"{source}: a second {layer} layer, after {layers[layer][0]}")
    if not layers:
        raise BadInput(
            f"{', '.join(map(str, paths))}: no Gerber (RS-274X) mask, paste or outline layer; "
            "keep the names that the CAD tool gave them"
        )
    pads: dict[Side, list[Array]] = {}
    for side in ("top", "bottom"):
        paste, mask = (
            [cv2.convexHull(blob)[:, 0] for blob in _blobs(*layers[name])] if name in layers else []
            for name in (f"{side} paste", f"{side} mask")
        )
        pads[side] = paste + _without_paste(mask, paste)
    edge = next((layers[n] for n in ("outline", "keep-out", "mechanical") if n in layers), None)
    return Artwork(pads, _outline(_blobs(*edge)) if edge else None)


def _files(path: Path) -> Iterator[tuple[str, str, bytes]]:
    """Each file that may be a layer that we use: where it is, its name and its content."""
    if path.is_dir():
        files = sorted(file for file in path.iterdir() if file.is_file())
        _check_count(path, len(files))
        for file in files:
            if _is_wanted(str(file), file.name, file.stat().st_size):
                yield str(file), file.name, read_bytes(file, MAX_LAYER_BYTES)
    elif path.suffix.lower() != ".zip":
        yield str(path), path.name, read_bytes(path, MAX_LAYER_BYTES)
    else:
        try:
            archive = zipfile.ZipFile(io.BytesIO(read_bytes(path, MAX_ARCHIVE_BYTES)))
            _check_count(path, len(archive.infolist()))
            for member in archive.infolist():
                source, name = f"{path}: {member.filename}", Path(member.filename).name
                if _is_wanted(source, name, member.file_size):
                    yield source, name, archive.read(member)
        except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
            raise BadInput(f"{path}: not a readable zip archive ({error})") from None


def _check_count(path: Path, count: int) -> None:
    if count > MAX_FILES:
        raise BadInput(f"{path}: over the limit of {MAX_FILES} files")


def _is_wanted(source: str, name: str, size: int) -> bool:
    if size > MAX_LAYER_BYTES and _layer_of(name, ""):
        raise BadInput(f"{source}: over the limit of {MAX_LAYER_BYTES // 10**6} MB")
    return size <= MAX_LAYER_BYTES and not name.startswith(".")


def _layer_of(name: str, text: str) -> str | None:
    if stated := re.search(r"TF\.FileFunction,(\w+)(?:,(Top|Bot))?", text[:4000], re.I):
        function = stated[1].lower()
        side = "top" if (stated[2] or "").lower() == "top" else "bottom"
        known = {"paste": f"{side} paste", "soldermask": f"{side} mask", "profile": "outline"}
        if function != "other":
            return known.get(function)
    # The ending counts for more than the project's name before it.
    for part in (Path(name).suffix, name):
        if found := [layer for layer, names in _LAYERS.items() if re.search(names, part, re.I)]:
            return found[0]
        if re.fullmatch(r"\.(g[tb][lo]|g\d+)", part, re.I):
            break
    return None


def _blobs(source: str, text: str) -> list[Array]:
    """The outer edges of what a layer draws. One pad is often drawn as many strokes."""
    try:
        with warnings.catch_warnings(action="ignore"):
            objects = GerberFile.from_string(text).objects
            drawn = [
                (*_path(shape), shape.polarity_dark)
                for o in objects
                for shape in o.to_primitives(MM)
            ]
    # The library meets damage with whatever error the line at fault happens to raise.
    except Exception as error:
        raise BadInput(f"{source}: not a readable Gerber file ({error})") from None
    if not re.search(r"M0?[02]\*", text[-200:]):
        raise BadInput(f"{source}: the Gerber file is cut short; copy or export it again")
    if not (drawn := [shape for shape in drawn if len(shape[0])]):
        return []
    points = np.concatenate([path for path, _, _ in drawn])
    margin = max(width or 0 for _, width, _ in drawn) + 1
    low, span = points.min(axis=0) - margin, np.ptp(points, axis=0) + 2 * margin
    step = max(span.max() / _RASTER_PX, _FINEST_MM)
    raster = np.zeros(np.ceil(span / step).astype(int)[::-1], np.uint8)
    for path, width, dark in drawn:
        fixed = [np.round((path - low) / step * 16).astype(np.int32)]
        if width is None:
            cv2.fillPoly(raster, fixed, int(dark), shift=4)
        else:
            cv2.polylines(raster, fixed, False, int(dark), max(round(width / step), 1), shift=4)
    edges, _ = cv2.findContours(raster, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [(edge[:, 0] * step + low).astype(np.float32) for edge in edges]


def _path(shape: Any) -> tuple[Array, float | None]:
    """Points, and the width of the stroke through them; None for a filled polygon."""
    if isinstance(shape, shapes.Circle):
        return np.array([(shape.x, shape.y)] * 2), 2 * shape.r
    if isinstance(shape, shapes.Rectangle):
        corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (shape.w / 2, shape.h / 2)
        turned = apply(rotation(math.degrees(shape.rotation)), corners)
        return turned + np.array([shape.x, shape.y]), None
    if isinstance(shape, shapes.ArcPoly):
        points = [
            point
            for start, end, (clockwise, centre) in (shape.segments if shape.outline else ())
            for point in ([start] if clockwise is None else _arc(start, end, centre, clockwise))
        ]
        return np.array(points), None
    ends = (shape.x1, shape.y1), (shape.x2, shape.y2)
    if isinstance(shape, shapes.Arc):
        return _arc(*ends, (shape.cx, shape.cy), shape.clockwise), shape.width
    return np.array(ends), shape.width


def _arc(start: Any, end: Any, centre: Any, clockwise: bool) -> Array:
    first, last = (math.atan2(y - centre[1], x - centre[0]) for x, y in (start, end))
    sense = -1 if clockwise else 1
    sweep = (sense * (last - first)) % math.tau or math.tau
    angles = first + sense * np.linspace(0, sweep, 3 + int(sweep * 8))
    return centre + math.dist(start, centre) * np.column_stack([np.cos(angles), np.sin(angles)])


def _without_paste(mask: list[Array], paste: list[Array]) -> list[Array]:
    """Paste shows a pad's size better than the mask does, but through-hole pads have none."""
    centres = np.array([pad.mean(axis=0) for pad in paste]).reshape(-1, 2)
    return [
        pad
        for pad in mask
        if not ((centres > pad.min(axis=0)) & (centres < pad.max(axis=0))).all(axis=1).any()
    ]


def _outline(blobs: list[Array]) -> Array | None:
    if not blobs:
        return None
    largest, hull = max(blobs, key=cv2.contourArea), cv2.convexHull(np.concatenate(blobs))
    # A line with a gap in it encloses nothing.
    closed = cv2.contourArea(largest) > 0.3 * cv2.contourArea(hull)
    return cv2.approxPolyDP(largest if closed else hull, 0.03, True)[:, 0].astype(float)
