"""A recipe's folder, which holds numbered, immutable revisions."""

import shutil
from contextlib import suppress
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from pydantic import Field
from safetensors.numpy import load_file, save

from aoi_core.errors import BadInput
from aoi_core.geometry import Array, Box
from aoi_core.images import write_image
from aoi_core.revisions import all_revisions, digest, going_back, new_folder, next_revision
from aoi_core.schema import Schema, read_versioned, write_yaml
from aoi_inference.few_shot.taught import About, TaughtClasses
from aoi_inference.foreign_matter.model import MatterFiles
from aoi_inference.runtime import NETWORK
from aoi_recipe.appearance.model import Appearance, Level
from aoi_recipe.cad.overlay import draw_overlay
from aoi_recipe.panel import SubBoard
from aoi_recipe.parts.files import read_parts, write_parts
from aoi_recipe.parts.known import KnownPart
from aoi_recipe.proof import Proof
from aoi_recipe.recipe import MAX_UM_PER_PX, MIN_UM_PER_PX, Recipe, Variant
from aoi_recipe.regions import draw_regions
from aoi_recipe.sensitivity import Sensitivity
from aoi_stitching.marks.mark import Mark, MarkKind

FORMAT = 2
MANIFEST, GOLDEN, SPREAD, REGIONS = "recipe.yaml", "golden.tif", "spread.tif", "regions.tif"
ARRAYS, BACKBONE, PROOF = "learned.safetensors", "backbone.onnx", "proof.json"
CLASSES, MATTER, BOARD, PICTURE = "classes.safetensors", "matter-", "board-", "taught-"
OVERLAY, REGION_PICTURE = "overlay.jpg", "regions.jpg"
_OF_THE_SURFACE = ("limits", "play_px", "mask_colour")

Edges = tuple[int, int, int, int]
Polygon = list[tuple[int, int]]


class Manifest(Schema):
    format: int = FORMAT
    change: str = "taught"
    taught_from: list[str]
    files: list[str] = Field([GOLDEN, SPREAD])
    images_digest: str
    """Of `files`."""
    um_per_px: float | None = Field(None, ge=MIN_UM_PER_PX, le=MAX_UM_PER_PX)
    outline: Polygon = Field(min_length=3)
    anchors: list[Edges]
    marks: list[tuple[MarkKind, tuple[float, float], float]]
    max_blur_px: float = Field(1.7, gt=0)
    sensitivity: Sensitivity = Field(default_factory=Sensitivity)
    model_revision: str = ""
    is_loose: bool = False
    appearance_radii: tuple[int, ...] = ()
    classes: tuple[About, ...] = ()
    variants: tuple[Edges, ...] = ()
    ignored: tuple[Edges, ...] = ()
    serials: tuple[Edges, ...] = ()
    sub_boards: tuple[tuple[Edges, Edges | None], ...] = ()


def _upgraded(values: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept no boards, so its golden image and spread stand in for them."""
    if values.get("format") != "1":
        return values
    gone = ("framed", "sure_deviation", "model_revision")
    values = {key: value for key, value in values.items() if key not in gone}
    if values.get("appearance_radii"):
        values["max_blur_px"] = 3.4
    return values | {"format": str(FORMAT)}


def check_writable(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder}: is a file; name the recipe's folder first, then the images")
    if (folder / MANIFEST).exists():
        raise BadInput(f"{folder}: is one revision, which never changes; name the folder above it")


def save_recipe(recipe: Recipe, folder: Path) -> Path:
    """Add the recipe to `folder` as its next revision, which becomes the current one."""
    check_writable(folder)
    revision = next_revision(folder)
    with new_folder(revision) as draft:
        _write_files(recipe, draft)
        files = sorted(path.name for path in draft.iterdir())
        plain = ["change", "taught_from", "um_per_px", "anchors", "max_blur_px", "sensitivity"]
        plain += ["model_revision", "is_loose", "ignored", "serials"]
        manifest = Manifest(
            **{name: getattr(recipe, name) for name in plain},
            files=files,
            images_digest=digest(draft / name for name in files),
            outline=recipe.outline.tolist(),
            marks=[astuple(mark) for mark in recipe.marks],
            appearance_radii=[v.radius for v in recipe.appearance.levels]
            if recipe.appearance
            else (),
            classes=[each.about for each in recipe.classes.classes] if recipe.classes else (),
            variants=[variant.box for variant in recipe.variants],
            sub_boards=[(each.box, each.bad_mark) for each in recipe.sub_boards],
        )
        write_yaml(draft / MANIFEST, manifest)
        if recipe.parts:
            write_image(
                draft / OVERLAY, draw_overlay(recipe.golden, [k.part for k in recipe.parts])
            )
        if recipe.regions is not None:
            write_image(draft / REGION_PICTURE, draw_regions(recipe.golden, recipe.regions))
    return revision


def _write_files(recipe: Recipe, folder: Path) -> None:
    for name, image in (
        (GOLDEN, recipe.golden),
        (SPREAD, recipe.spread),
        (REGIONS, recipe.regions),
    ):
        if image is not None:
            tifffile.imwrite(
                folder / name,
                image,
                photometric="rgb" if image.ndim == 3 else "minisblack",
                tile=(512, 512),
                compression="zlib",
                compressionargs={"level": 1},
                predictor=True,
            )
    arrays = {f"variant/{n}": variant.picture for n, variant in enumerate(recipe.variants)}
    for name in _OF_THE_SURFACE:
        if (values := getattr(recipe, name)) is not None:
            arrays[f"surface/{name}"] = values
    write_parts(recipe.parts, folder)
    _write_taught(recipe, folder)
    if recipe.network:
        (folder / NETWORK).write_bytes(recipe.network)
    if recipe.proof:
        (folder / PROOF).write_text(recipe.proof.model_dump_json(), encoding="utf-8")
    if appearance := recipe.appearance:
        (folder / BACKBONE).write_bytes(appearance.backbone_file)
        arrays["appearance/golden"] = appearance.golden
        arrays["appearance/small_from_board"] = appearance.small_from_board
        for n, level in enumerate(appearance.levels):
            arrays |= {f"appearance/{n}/{k}": v for k, v in vars(level).items() if k != "radius"}
    if recipe.classes:
        (folder / CLASSES).write_bytes(save(recipe.classes.as_arrays()))
    if recipe.matter:
        recipe.matter.write(folder, MATTER)
    (folder / ARRAYS).write_bytes(save({k: np.ascontiguousarray(v) for k, v in arrays.items()}))


def _write_taught(recipe: Recipe, folder: Path) -> None:
    for number, picture in enumerate(recipe.pictures, start=1):
        _share(picture, folder / f"{PICTURE}{number:02d}{picture.suffix.lower()}")
    for number, board in enumerate(recipe.boards, start=1):
        path = folder / f"{BOARD}{number:02d}.npy"
        if stored := getattr(board, "filename", None):
            _share(Path(stored), path)
        else:
            np.save(path, board)


def _share(source: Path, path: Path) -> None:
    """These files are large, so revisions on one disk share them. Any other file may yet change."""
    if (source.parent / MANIFEST).is_file() and source.stat().st_dev == path.parent.stat().st_dev:
        with suppress(OSError):
            path.hardlink_to(source)
            return
    shutil.copyfile(source, path)


def current_revision(folder: Path) -> Path:
    """The newest revision of a recipe folder; a revision's own folder stands for itself."""
    return folder if (folder / MANIFEST).is_file() else revisions_of(folder)[-1]


def revisions_of(folder: Path) -> list[Path]:
    if not (revisions := all_revisions(folder)):
        raise BadInput(f"{folder}: no recipe here; make one with `aoi teach`")
    return revisions


def revision_id(revision: Path) -> str:
    return f"{revision.name}-{digest([revision / MANIFEST])}"


def read_manifest(revision: Path) -> Manifest:
    return read_versioned(Manifest, revision / MANIFEST, format_version=FORMAT, upgrade=_upgraded)


def load_recipe(folder: Path) -> Recipe:
    revision = current_revision(folder)
    manifest = read_manifest(revision)
    names = [Path(name).name for name in manifest.files]
    if digest(revision / name for name in names) != manifest.images_digest:
        raise BadInput(
            f"{revision}: its images are damaged or were edited; restore or teach it again"
        )
    arrays = load_file(revision / ARRAYS) if ARRAYS in manifest.files else {}
    return Recipe(
        golden=tifffile.imread(revision / GOLDEN),
        spread=tifffile.imread(revision / SPREAD),
        outline=np.array(manifest.outline),
        anchors=tuple(map(Box._make, manifest.anchors)),
        marks=tuple(Mark(*mark) for mark in manifest.marks),
        um_per_px=manifest.um_per_px,
        regions=tifffile.imread(revision / REGIONS) if REGIONS in manifest.files else None,
        max_blur_px=manifest.max_blur_px,
        boards=[np.load(revision / name, "r") for name in names if name.startswith(BOARD)],
        pictures=tuple(revision / name for name in names if name.startswith(PICTURE)),
        mask_colour=arrays.get("surface/mask_colour"),
        play_px=arrays.get("surface/play_px"),
        limits=arrays.get("surface/limits"),
        network=(revision / NETWORK).read_bytes() if NETWORK in names else b"",
        sensitivity=manifest.sensitivity,
        proof=Proof.model_validate_json((revision / PROOF).read_bytes())
        if PROOF in names
        else None,
        model_revision=manifest.model_revision,
        appearance=_appearance(revision, manifest, arrays) if BACKBONE in manifest.files else None,
        is_loose=manifest.is_loose,
        parts=read_parts(revision),
        classes=load_taught(revision),
        matter=MatterFiles.read(revision, MATTER)
        if f"{MATTER}{NETWORK}" in manifest.files
        else None,
        variants=tuple(
            Variant(Box(*box), arrays[f"variant/{n}"]) for n, box in enumerate(manifest.variants)
        ),
        ignored=tuple(map(Box._make, manifest.ignored)),
        serials=tuple(map(Box._make, manifest.serials)),
        sub_boards=tuple(
            SubBoard(Box(*box), Box(*mark) if mark else None) for box, mark in manifest.sub_boards
        ),
        taught_from=tuple(manifest.taught_from),
        change=manifest.change,
        revision=revision_id(revision),
    )


def rolled_back(folder: Path, to: int | None = None) -> Recipe:
    """An earlier revision, to be saved as the next; by default, one step further back."""
    earlier, change = going_back(folder, to, lambda each: read_manifest(each).change)
    return replace(load_recipe(earlier), change=change)


def load_taught(revision: Path) -> TaughtClasses | None:
    about = read_manifest(revision).classes
    return TaughtClasses.from_arrays(about, load_file(revision / CLASSES)) if about else None


def load_parts(revision: Path) -> tuple[KnownPart, ...]:
    """Their places and tolerances alone, without their looks."""
    return read_parts(revision, pictures=False)


def _appearance(revision: Path, manifest: Manifest, arrays: dict[str, Array]) -> Appearance:
    levels = (
        Level(radius, *(arrays[f"appearance/{n}/{k}"] for k in ("projection", "bank", "limit")))
        for n, radius in enumerate(manifest.appearance_radii)
    )
    return Appearance(
        (revision / BACKBONE).read_bytes(),
        arrays["appearance/small_from_board"],
        arrays["appearance/golden"],
        tuple(levels),
    )
