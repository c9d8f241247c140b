"""Masks from the JSON files of COCO and LabelMe."""

import base64
import json
import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from aoi_core.errors import BadInput, check_is_file
from aoi_core.geometry import Array, Box
from aoi_core.images import decode_image

MAX_BYTES = 200_000_000
LINE_PX, POINT_PX = 10, 5
"""As LabelMe exports them."""
Size = tuple[int, int]


class _Shape(NamedTuple):
    picture: str
    file: str
    size: Size | None
    """That the file declares for the picture."""
    label: str
    draw: Callable[[Size], Array]


def read_drawings(
    folder: Path, sizes: Mapping[str, Size], label: str | None
) -> dict[str, tuple[Path, Array]]:
    """By the stems in `sizes`, the file that has a picture's shapes, and their mask."""
    files = sorted(
        path for at in ("", "[!.]*/") for path in folder.glob(f"{at}[!.]*.[jJ][sS][oO][nN]")
    )
    shapes = [(path, shape) for path in files for shape in _read(path) if shape.picture in sizes]
    labels = {shape.label.casefold(): shape.label for _, shape in shapes}
    if shapes and (label.casefold() not in labels if label else len(labels) > 1):
        names = ", ".join(sorted(labels.values()))
        raise BadInput(f"{folder}: its shapes are of {names}; choose one with --label")
    masks, names_of = dict[str, tuple[Path, Array]](), dict[str, str]()
    for path, shape in shapes:
        if (first := names_of.setdefault(shape.picture, shape.file)) != shape.file:
            raise BadInput(f"{path}: {first} and {shape.file} have one name; keep one's shapes")
        size = sizes[shape.picture]
        if shape.size not in (None, size):
            raise BadInput(
                f"{path}: its shapes are for a size of {shape.size}, but {shape.picture} is {size}"
            )
        _, mask = masks.setdefault(shape.picture, (path, np.zeros(size[::-1], bool)))
        try:
            if not label or shape.label.casefold() == label.casefold():
                mask |= shape.draw(size)
        except (ValueError, TypeError, KeyError, OverflowError, BadInput) as error:
            raise BadInput(f"{path}: a shape of {shape.picture} is malformed ({error})") from None
    return masks


def _read(path: Path) -> list[_Shape]:
    check_is_file(path)
    if path.stat().st_size > MAX_BYTES:
        raise BadInput(f"{path}: over the limit of {MAX_BYTES // 10**6} MB")
    try:
        document = json.loads(path.read_bytes())
        if not isinstance(document, dict):
            return []
        if "shapes" in document:
            return list(_labelme(document, path.stem))
        return list(_coco(document)) if {"annotations", "categories"} <= document.keys() else []
    except (
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise BadInput(f"{path}: not a valid COCO or LabelMe file ({error!r})") from None


def _declared(width: Any, height: Any) -> Size | None:
    return (int(width), int(height)) if width and height else None


def _labelme(document: Any, picture: str) -> Iterator[_Shape]:
    size = _declared(document.get("imageWidth"), document.get("imageHeight"))
    for shape in document["shapes"]:
        yield _Shape(
            picture, picture, size, str(shape["label"]).strip(), partial(_labelme_mask, shape)
        )


def _labelme_mask(shape: Any, size: Size) -> Array:
    canvas, kind = Image.new("1", size), shape.get("shape_type") or "polygon"
    pen, points = ImageDraw.Draw(canvas), _points(shape["points"])
    low, high = (tuple(extreme(points, axis=0).tolist()) for extreme in (np.min, np.max))
    if kind in ("polygon", "oriented_rectangle"):
        pen.polygon(points, fill=1)
    elif kind == "rectangle":
        pen.rectangle((*low, *high), fill=1)
    elif kind in ("line", "linestrip"):
        pen.line(points, fill=1, width=LINE_PX)
    elif kind in ("circle", "point"):
        (x, y), radius = points[0], math.dist(*points) if kind == "circle" else POINT_PX
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), fill=1)
    elif kind == "mask":
        patch = decode_image(base64.b64decode(shape["mask"])).max(axis=2) > 0
        canvas.paste(Image.fromarray(patch), (int(low[0]), int(low[1])))
    else:
        raise ValueError(f"unknown shape_type {kind}")
    return np.array(canvas)


def _points(values: Any) -> list[tuple[float, float]]:
    points = np.array(values, float).reshape(-1, 2)
    if not (np.abs(points) < 100_000).all():
        raise ValueError("a point is far outside the picture")
    return [(x, y) for x, y in points.tolist()]


def _coco(document: Any) -> Iterator[_Shape]:
    names = {each["id"]: str(each["name"]).strip() for each in document["categories"]}
    pictures = {each["id"]: each for each in document["images"]}
    for each in document["annotations"]:
        picture = pictures[each["image_id"]]
        yield _Shape(
            PureWindowsPath(picture["file_name"]).stem,
            picture["file_name"],
            _declared(picture.get("width"), picture.get("height")),
            names[each["category_id"]],
            partial(_coco_mask, each),
        )


def _coco_mask(annotation: Any, size: Size) -> Array:
    from pycocotools import mask as coco

    width, height = size
    if not (drawn := annotation.get("segmentation")):
        raise ValueError("it has a box but no segmentation")
    if isinstance(drawn, list):
        polygons = [np.ravel(_points(polygon)).tolist() for polygon in drawn]
        if not (polygons := [polygon for polygon in polygons if len(polygon) >= 6]):
            raise ValueError("its polygons have fewer than three points")
        return coco.decode(coco.frPyObjects(polygons, height, width)).max(axis=2) > 0
    if Box(0, 0, *drawn["size"][::-1]).size != size:
        raise ValueError(f"its size is not {width}x{height} px")
    if isinstance(runs := drawn["counts"], list):
        drawn = coco.frPyObjects(drawn, height, width)
    mask = coco.decode(drawn) > 0
    if sum(runs) != mask.size if isinstance(runs, list) else coco.area(drawn) != mask.sum():
        raise ValueError("its runs do not add up to the picture")
    return mask
