"""Makes a recipe from pictures of good boards."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from aoi_core.errors import BadInput, NotInspectable
from aoi_core.geometry import Array, Box, apply
from aoi_core.images import overlaid, read_image
from aoi_inference.backbone import backbone_from, fetch_weights
from aoi_inference.siamese.model import PairModel, SiameseModel
from aoi_inspection.appearance.centring import centred
from aoi_inspection.appearance.learning import MIN_BOARDS, learn_appearance, working_frame
from aoi_inspection.board.marks import MarkHint, teach_marks
from aoi_inspection.board.outline import find_outline
from aoi_inspection.board.window import TILE_PX
from aoi_inspection.collage import Collage
from aoi_inspection.editing import check_ignored
from aoi_inspection.parts.learning import learn_parts
from aoi_inspection.parts.populating import with_cad
from aoi_inspection.parts.presence import presence_doubts
from aoi_inspection.surface import limits
from aoi_inspection.teaching.gathering import Unmatched, gather
from aoi_inspection.teaching.learning import learn_pixels, unlearn
from aoi_recipe.barcodes import find_serial_places
from aoi_recipe.cad.files import Cad
from aoi_recipe.panel import find_repeats, sub_boards_of
from aoi_recipe.parts.known import KnownPart
from aoi_recipe.recipe import MAX_UM_PER_PX, MIN_UM_PER_PX, Recipe
from aoi_recipe.regions import segment
from aoi_stitching.anchors import choose_anchors
from aoi_stitching.registration import check_not_blank

MAX_BOARDS, MIN_LOOSE = 50, 5
_OF_PLACES = ("um_per_px", "outline", "marks", "ignored", "sub_boards", "classes", "matter")


@dataclass(frozen=True)
class TeachOptions:
    """All that may be said besides the pictures. Boxes are in pixels of the first."""

    um_per_px: float | None = None
    marks: Sequence[MarkHint] = ()
    cad: Cad | None = None
    ignored: Sequence[Box] = ()
    sub_board: Box | None = None
    bad_mark: Box | None = None
    whole_picture: bool = False
    serials: bool = True
    model: PairModel | None = None
    backbone: Path | None = None
    like: Recipe | None = None
    """The pictures are in this recipe's pixels, so what it knows of places still holds."""


@dataclass(frozen=True)
class Listener:
    say: Callable[[str], object] = lambda _: None
    counter: Callable[[str, int], Callable[[], object]] = lambda *_: lambda: None
    """Begins a phase of so many steps, and returns what counts them."""
    may_download: bool = True

    def backbone(self, lesson: TeachOptions) -> bytes:
        say = self.say if self.may_download else None
        return backbone_from(lesson.backbone or fetch_weights(say))


def recipe_of(golden: Array, outline: Array | None = None) -> Recipe:
    """The recipe that one picture gives. Without an outline, all of it is the board."""
    spread = np.broadcast_to(np.uint8(0), golden.shape)
    return Recipe(
        golden, spread, Box.of(golden).corners.astype(int) if outline is None else outline
    )


def check_options(lesson: TeachOptions, boards: int) -> None:
    if not 1 <= boards <= MAX_BOARDS:
        raise BadInput(f"teaching takes 1 to {MAX_BOARDS} images, not {boards}")
    if lesson.um_per_px is not None and not MIN_UM_PER_PX <= lesson.um_per_px <= MAX_UM_PER_PX:
        raise BadInput(f"--um-per-px must be from {MIN_UM_PER_PX} to {MAX_UM_PER_PX}")
    if lesson.bad_mark and not lesson.sub_board:
        raise BadInput("--bad-mark needs --sub-board")


def teach(
    paths: Sequence[Path], lesson: TeachOptions | None = None, listener: Listener | None = None
) -> Recipe:
    lesson, listener = lesson or TeachOptions(), listener or Listener()
    check_options(lesson, len(paths))
    recipe = _from_first(paths, lesson, listener)
    # Fifty aligned boards do not fit in memory.
    with tempfile.TemporaryFile() as spool:
        boards = np.memmap(spool, np.uint8, "w+", shape=(len(paths), *recipe.golden.shape))
        try:
            framed = gather(paths, recipe, boards, listener.counter("Aligning", len(paths) - 1))
        except Unmatched as error:
            if len(paths) < MIN_LOOSE or recipe.parts or recipe.marks or recipe.sub_boards:
                raise
            return _teach_loose(paths, recipe, lesson, listener, error)
        recipe = replace(
            recipe, framed=framed, serials=find_serial_places(boards) if lesson.serials else ()
        )
        recipe = _learn(recipe, boards, paths, lesson, listener)
    return replace(recipe, anchors=tuple(choose_anchors(recipe.golden, recipe.outline)))


def teach_finding(first: Path, um_per_px: float) -> Recipe:
    """From a board's first, blind scan: enough for the cell to find the next ones by."""
    recipe = teach([first], TeachOptions(um_per_px=um_per_px))
    if len(recipe.anchors) < 2:
        raise BadInput(f"the board has no two patches to find it by; use --mark on {first}")
    return recipe


def _from_first(paths: Sequence[Path], lesson: TeachOptions, listener: Listener) -> Recipe:
    listener.counter("Finding the board", 0)
    golden = read_image(paths[0])
    try:
        check_not_blank(golden)
    except NotInspectable as error:
        raise BadInput(f"{paths[0]}: {error}") from None
    recipe = recipe_of(golden, None if lesson.whole_picture else find_outline(golden))
    recipe = replace(recipe, ignored=tuple(lesson.ignored))
    check_ignored(recipe)
    repeats = find_repeats(golden, lesson.sub_board) if lesson.sub_board else []
    recipe = replace(
        recipe,
        um_per_px=lesson.um_per_px,
        marks=teach_marks(golden, lesson.marks),
        sub_boards=sub_boards_of(golden, lesson.sub_board, lesson.bad_mark, repeats)
        if lesson.sub_board
        else (),
        taught_from=tuple(path.name for path in paths),
    )
    if like := lesson.like:
        kept = {name: getattr(like, name) for name in _OF_PLACES}
        recipe = replace(
            recipe, **kept, parts=tuple(KnownPart(k.part, 0, 0, ()) for k in like.parts)
        )
    if lesson.cad:
        listener.counter("Fitting the CAD data", 0)
        recipe = with_cad(
            recipe, lesson.cad, repeats, keep_outline=lesson.whole_picture, say=listener.say
        )
    # A part may overhang the board, or have the background's colour.
    parts = [known.part for known in recipe.parts]
    points = [
        recipe.outline,
        *(p.corners(p.courtyard) for p in parts),
        *(s.box.corners for s in recipe.sub_boards),
    ]
    inside = np.clip(np.vstack(points).round(), 0, np.subtract(recipe.board.size, 1))
    recipe = replace(recipe, outline=cv2.convexHull(inside.astype(np.int32))[:, 0].astype(int))
    return replace(recipe, regions=segment(golden, recipe.scope()) if parts else None)


def _learn(
    first: Recipe,
    boards: Array,
    paths: Sequence[Path],
    lesson: TeachOptions,
    listener: Listener,
) -> Recipe:
    model, tiles = lesson.model or SiameseModel(threads=1), len(first.board.tiles(TILE_PX))
    parts = [known.part for known in first.parts]
    for is_last in (False, True):
        listener.counter("Learning the parts", 0)
        known = learn_parts(parts, boards, um_per_px=first.um_per_px or 1)
        for doubt in () if is_last else presence_doubts(known.known, boards[0]):
            listener.say(doubt)
        if len(boards) == 1:
            regions = first.regions if parts else segment(first.golden, first.scope())
            return replace(first, parts=known.known, regions=regions)
        advance = listener.counter("Inspecting each board against the others", tiles)
        recipe, peaks = learn_pixels(first, boards, known, model, advance)
        odd = limits.odd_places(peaks)
        for index, box in known.misplaced:
            odd.setdefault(index, []).append(box)
        if is_last or not odd:
            break
        for index, places in odd.items():
            _warn_odd(listener, paths[index], places[0].centre)
        if len(boards) == 2:
            listener.say(f"Of two boards the first, {paths[0]}, is believed; check that one too.")
        unlearn(boards, odd, [each.extent for each in known.known])
    if not (parts or lesson.whole_picture or recipe.sub_boards):
        recipe = _without_passing_background(recipe)
    regions = segment(recipe.golden, recipe.scope())
    zones = limits.zones_of(regions, [each.part for each in recipe.parts])
    learned = limits.learn_limits(peaks, zones)
    recipe = replace(recipe, regions=regions, limits=learned, model_revision=model.revision)
    if not limits.is_restless(learned, zones, peaks):
        return recipe
    if len(boards) < MIN_BOARDS:
        listener.say(
            f"The boards differ much, so small defects may escape; teach {MIN_BOARDS} or more."
        )
        return recipe
    return _with_appearance(recipe, boards, paths, lesson, listener)


def _without_passing_background(recipe: Recipe) -> Recipe:
    """Dirt and shadows beside the first board are not in the mean of them all."""
    before = recipe.outline.astype(np.float32)
    area, shared = cv2.intersectConvexConvex(before, find_outline(recipe.golden).astype("f4"))
    if area < 0.75 * cv2.contourArea(before) or recipe.framed is not None:
        return recipe
    return replace(recipe, outline=shared[:, 0].round().astype(int))


def _with_appearance(
    recipe: Recipe, boards: Array, paths: Sequence[Path], lesson: TeachOptions, listener: Listener
) -> Recipe:
    backbone_file = listener.backbone(lesson)
    listener.counter("Learning the boards' appearance", 0)
    board, scope = recipe.board, recipe.scope()
    extent = Box.around(scope.outline).grown(2 * scope.margin_px).intersection(board)
    frame, small_from_board = working_frame(extent, loose=False)

    def small(image: Array) -> Array:
        collage = Collage(np.zeros((*frame.size[::-1], 3), np.uint8), small_from_board)
        collage.add(overlaid(recipe.golden, image, judged), board, board)
        return collage.picture

    judged, mask = scope.on_board(board), scope.moved(small_from_board).on_board(frame)
    appearance, odd = learn_appearance(
        [small(image) for image in boards],
        np.broadcast_to(mask, (len(boards), *mask.shape)),
        small(recipe.golden),
        small_from_board,
        backbone_file=backbone_file,
        loose=False,
    )
    for index, place in odd.items():
        _warn_odd(listener, paths[index], apply(np.linalg.inv(small_from_board), place))
    return replace(recipe, appearance=appearance)


def _teach_loose(
    paths: Sequence[Path], first: Recipe, lesson: TeachOptions, listener: Listener, why: Unmatched
) -> Recipe:
    extent = Box.around(first.outline)
    extent = extent if extent == first.board else extent.grown(max(extent.size) // 4)
    frame, small_from_board = working_frame(extent, loose=True)
    try:
        views = [
            centred(read_image(p), first.board, first.outline, frame, small_from_board)
            for p in paths
        ]
    except NotInspectable:
        raise why from None
    pictures, masks = zip(*views, strict=True)
    listener.say(
        "Hardly any two pictures match in detail, so only their general appearance is learned. "
        "If they show a circuit board, check that it is the same product and side in each."
    )
    appearance, odd = learn_appearance(
        pictures,
        np.array(masks),
        pictures[0],
        small_from_board,
        backbone_file=listener.backbone(lesson),
        loose=True,
    )
    for index, place in odd.items():
        _warn_odd(listener, paths[index], apply(np.linalg.inv(small_from_board), place))
    return replace(first, appearance=appearance, is_loose=True)


def _warn_odd(listener: Listener, path: Path, place: Array | tuple[float, float]) -> None:
    listener.say(
        f"{path} is unlike the other boards round ({place[0]:.0f}, {place[1]:.0f}). What is odd "
        "about it was not learned; check that it is a good board."
    )
