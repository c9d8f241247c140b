"""Makes a draft's recipe: teaches it from the scanned boards, and applies its edits."""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from scipy.sparse.csgraph import connected_components

from aoi_cell.desk.config import DeskNodeConfig
from aoi_cell.desk.draft import Draft
from aoi_cell.records.pictures import board_of, cut_out
from aoi_cell.records.review import call_numbered
from aoi_cell.records.store import Provenance, Records
from aoi_cell.replaying import old_from_new
from aoi_core.background import Progress
from aoi_core.desk.recipes import Accept, Ignore, Masks, Stroke, Teach, Tolerance
from aoi_core.desk.records import Call
from aoi_core.errors import BadInput
from aoi_core.geometry import Box, Transform, apply, translation
from aoi_core.images import write_image
from aoi_core.revisions import all_revisions
from aoi_inference.siamese.model import SiameseModel
from aoi_inspection import editing
from aoi_inspection.coverage import check_covered
from aoi_inspection.parts.editing import with_tolerance
from aoi_inspection.teaching.options import Listener, TeachOptions
from aoi_inspection.teaching.teach import teach, teach_finding
from aoi_recipe.cad.files import CadFiles, read_cad
from aoi_recipe.few_shot import SURROUNDINGS_PX, MaskLesson, add_class
from aoi_recipe.recipe import Recipe
from aoi_recipe.store import load_recipe, save_recipe

AROUND_PX = 500
"""Of a stored picture, round a variant, to register it by."""


def teach_finder(draft: Draft, first: Path, um_per_px: float, progress: Progress) -> None:
    progress("Learning to find the board", 0)
    save_recipe(teach_finding(first, um_per_px), draft.finder)
    first.unlink()


def teach_draft(
    config: DeskNodeConfig, draft: Draft, order: Teach, progress: Progress
) -> list[str]:
    notes, state = list[str](), draft.state
    like = load_recipe(draft.current) if draft.current else None
    with tempfile.TemporaryDirectory() as scratch:
        files = {}
        for name in ("placement", "bom"):
            if upload := getattr(order, name):
                files[name] = Path(scratch, f"{name}{upload.suffix}")
                files[name].write_bytes(upload.content)
        placements = [files["placement"]] if order.placement else []
        cad = read_cad(CadFiles(placements, files.get("bom"))) if files else None

    def counter(phase: str, total: int) -> Callable[[], object]:
        steps = iter(range(1, total + 1))
        progress(phase, 0)
        return lambda: progress(phase, next(steps, total) / max(total, 1))

    model, backbone = SiameseModel(config.siamese.model, threads=1), config.learning.backbone
    lesson = TeachOptions(state.um_per_px, cad=cad, model=model, backbone=backbone, like=like)
    taught = teach(state.good_boards, lesson, Listener(notes.append, counter, may_download=False))
    if like:
        check_covered(taught := _with_tolerances_of(like, taught))
        notes += ["Accepted variants are not carried over."] * any(
            [like.variants, *(len(known.looks) > 1 for known in like.parts)]
        )
    save_recipe(taught, draft.taught)
    return notes


def _with_tolerances_of(like: Recipe, taught: Recipe) -> Recipe:
    limits = {k.part.name: (k.max_offset_px, k.max_rotation_deg) for k in like.parts}
    parts = (
        replace(known, max_offset_px=limit[0], max_rotation_deg=limit[1])
        if (limit := limits.get(known.part.name))
        else known
        for known in taught.parts
    )
    return replace(taught, parts=tuple(parts))


def build(config: DeskNodeConfig, draft: Draft, records: Records, progress: Progress) -> Recipe:
    """Leaves it as the newest revision in `draft.tried`."""
    assert draft.base, "there is nothing to edit before a recipe is taught"
    recipe, state = load_recipe(draft.base), draft.state
    for number, (_, edit) in enumerate(state.edits):
        progress("Making the changes", number / len(state.edits))
        match edit:
            case Ignore():
                recipe = editing.with_ignored(recipe, edit.box, again=edit.again)
            case Tolerance():
                limits = edit.model_dump(include={"offset_mm", "rotation_deg"})
                recipe = with_tolerance(recipe, edit.name, **limits)
            case Accept():
                recipe = _with_accepted(recipe, draft, records, edit.call)
    shutil.rmtree(draft.tried, ignore_errors=True)
    save_recipe(recipe, draft.tried)
    strokes = defaultdict[str, list[Stroke]](list)
    for masks in state.edits_of(Masks):
        strokes[masks.name] += masks.strokes
    for name, own in strokes.items():
        with tempfile.TemporaryDirectory() as support:
            write_support(Path(support), own, lambda scan: draft.held(records.provenance(scan)))
            lesson = MaskLesson(name, Path(support), backbone=config.learning.backbone)
            add_class(draft.tried, lesson, progress=progress)
    return load_recipe(draft.tried)


def stored_from(recipe: Recipe) -> Callable[[Provenance], Transform]:
    """From this recipe's pixels to those that a stored board was inspected in."""

    @cache
    def to(folder: str, revision: str) -> Transform:
        number = revision.partition("-")[0]
        then = [p for p in (Path(folder), *all_revisions(Path(folder))) if p.name == number]
        return old_from_new(load_recipe(then[-1]), recipe) if then else np.eye(3)

    return lambda provenance: to(provenance.recipe, provenance.recipe_revision)


def cleared_call(records: Records, number: int) -> Call:
    if (call := call_numbered(records, number)).decision != "cleared":
        raise BadInput(f"the {call.kind} on {call.board} is not cleared, so it cannot be accepted")
    return call


def _with_accepted(recipe: Recipe, draft: Draft, records: Records, number: int) -> Recipe:
    call = cleared_call(records, number)
    provenance = draft.held(records.provenance(call.scan_id))
    part = next((k for k in recipe.parts if k.part.name == call.part and k.is_learned), None)
    move = stored_from(recipe)(provenance)
    near = Box.around(apply(move, part.extent.corners)) if part else call.box
    near = near.grown(AROUND_PX)
    image, image_from_board = cut_out(provenance, near), translation(-near.x0, -near.y0) @ move
    if part and call.kind in ("shifted", "rotated"):
        raise BadInput(f"{call.part} only lies off its place; widen its tolerance instead")
    if part and call.kind in ("marking", "wrong_part"):
        return editing.with_part_accepted(recipe, image, part.part.name, image_from_board)
    box = Box.around(apply(np.linalg.inv(move), call.box.corners))
    return editing.with_place_accepted(recipe, image, box, image_from_board)


def write_support(
    folder: Path, strokes: Sequence[Stroke], board: Callable[[str], Provenance]
) -> None:
    """Strokes that lie near each other on a board make one example."""
    boxes = [Box.around(s.points).grown(s.width_px // 2 + SURROUNDINGS_PX) for s in strokes]
    pairs = list(zip(strokes, boxes, strict=True))
    touch = [[a.scan_id == b.scan_id and p.overlaps(q) for a, p in pairs] for b, q in pairs]
    count, examples = connected_components(np.array(touch), directed=False)
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True)
    for number in range(count):
        own = [pairs[index] for index in np.flatnonzero(examples == number)]
        provenance = board(own[0][0].scan_id)
        box = Box.around(np.vstack([each.corners for _, each in own]))
        if not (box := box.intersection(board_of(provenance) or box)).area:
            raise BadInput("a mask was painted beside the board; undo it")
        mask = np.zeros(box.size[::-1], np.uint8)
        for stroke, _ in own:
            points = np.subtract([stroke.points[0], *stroke.points], box[:2]).round().astype("i4")
            cv2.polylines(mask, [points], False, 255, stroke.width_px)
        write_image(folder / "images" / f"{number + 1}.png", cut_out(provenance, box))
        write_image(folder / "masks" / f"{number + 1}.png", mask)
