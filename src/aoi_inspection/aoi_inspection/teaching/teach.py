"""Makes a recipe from pictures of good boards."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from aoi_core.errors import BadInput
from aoi_core.geometry import Array, Box, apply
from aoi_core.images import overlaid
from aoi_inference.siamese.model import SiameseModel
from aoi_inspection.appearance.learning import MIN_BOARDS, learn_appearance, working_frame
from aoi_inspection.board.outline import find_outline
from aoi_inspection.board.window import TILE_PX
from aoi_inspection.collage import Collage
from aoi_inspection.parts.learning import learn_parts
from aoi_inspection.parts.presence import presence_doubts
from aoi_inspection.surface import limits
from aoi_inspection.teaching.first_picture import from_first_picture
from aoi_inspection.teaching.gathering import Unmatched, gather
from aoi_inspection.teaching.learning import learn_pixels, unlearn
from aoi_inspection.teaching.loose import teach_loose
from aoi_inspection.teaching.options import Listener, TeachOptions, check_options
from aoi_recipe.barcodes import find_serial_places
from aoi_recipe.recipe import Recipe
from aoi_recipe.regions import segment
from aoi_stitching.anchors import choose_anchors

MIN_LOOSE = 5


def teach(
    paths: Sequence[Path], options: TeachOptions | None = None, listener: Listener | None = None
) -> Recipe:
    options, listener = options or TeachOptions(), listener or Listener()
    check_options(options, len(paths))
    recipe = from_first_picture(paths, options, listener)
    # Fifty aligned boards do not fit in memory.
    with tempfile.TemporaryFile() as spool:
        boards = np.memmap(spool, np.uint8, "w+", shape=(len(paths), *recipe.golden.shape))
        try:
            framed = gather(paths, recipe, boards, listener.counter("Aligning", len(paths) - 1))
        except Unmatched as error:
            if len(paths) < MIN_LOOSE or recipe.parts or recipe.marks or recipe.sub_boards:
                raise
            return teach_loose(paths, recipe, options, listener, error)
        recipe = replace(
            recipe, framed=framed, serials=find_serial_places(boards) if options.serials else ()
        )
        recipe = _learn(recipe, boards, paths, options, listener)
    return replace(recipe, anchors=tuple(choose_anchors(recipe.golden, recipe.outline)))


def teach_finding(first: Path, um_per_px: float) -> Recipe:
    """From a board's first, blind scan: enough for the cell to find the next ones by."""
    recipe = teach([first], TeachOptions(um_per_px=um_per_px))
    if len(recipe.anchors) < 2:
        raise BadInput(f"the board has no two patches to find it by; use --mark on {first}")
    return recipe


def _learn(
    first: Recipe,
    boards: Array,
    paths: Sequence[Path],
    options: TeachOptions,
    listener: Listener,
) -> Recipe:
    model, tiles = options.model or SiameseModel(threads=1), len(first.board.tiles(TILE_PX))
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
    if not (parts or options.whole_picture or recipe.sub_boards):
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
    return _with_appearance(recipe, boards, paths, options, listener)


def _without_passing_background(recipe: Recipe) -> Recipe:
    """Dirt and shadows beside the first board are not in the mean of them all."""
    before = recipe.outline.astype(np.float32)
    area, shared = cv2.intersectConvexConvex(before, find_outline(recipe.golden).astype("f4"))
    if area < 0.75 * cv2.contourArea(before) or recipe.framed is not None:
        return recipe
    return replace(recipe, outline=shared[:, 0].round().astype(int))


def _with_appearance(
    recipe: Recipe, boards: Array, paths: Sequence[Path], options: TeachOptions, listener: Listener
) -> Recipe:
    backbone_file = listener.backbone(options)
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


def _warn_odd(listener: Listener, path: Path, place: Array | tuple[float, float]) -> None:
    listener.say(
        f"{path} is unlike the other boards round ({place[0]:.0f}, {place[1]:.0f}). What is odd "
        "about it was not learned; check that it is a good board."
    )
