"""Brings pictures of good boards into the pixels and the light of the first."""

import math
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from aoi_core.correlation import BLANK_LEVELS, detail, likeness
from aoi_core.errors import BadInput, NotInspectable
from aoi_core.geometry import Array, Box, Transform, apply
from aoi_core.images import is_grey, read_image, shrunk, without_colour
from aoi_core.threads import in_threads
from aoi_inspection.board.framing import without_margins
from aoi_inspection.board.kinds import is_figure
from aoi_inspection.board.labels import label_mask
from aoi_inspection.board.marks import locate_board
from aoi_inspection.board.outline import find_outline
from aoi_inspection.board.photometry import edge_width_px
from aoi_inspection.board.quality import check_in_colour
from aoi_inspection.board.window import FRAMING_PX, TILE_PX, CutOff, PoorPicture, align_window
from aoi_inspection.teaching.duplicates import original_of, said_of_copy
from aoi_inspection.teaching.first_picture import from_first_picture, is_given, recipe_of
from aoi_inspection.teaching.options import Listener, TeachOptions
from aoi_recipe.barcodes import find_serial_places, surroundings
from aoi_recipe.recipe import Recipe
from aoi_stitching.anchors import choose_anchors
from aoi_stitching.registration import Registrar, SecondBoard, is_blank

MIN_BLUR_LIMIT_PX, MAX_BLUR_LIMIT_PX = 1.7, 7.5
MIN_SPECIMENS = 5
"""Of a loose recipe."""
_RIGID_LIKENESS = 0.9
_MOST_REFUSED = 6
"""Fifty failures take long, and a few tell as much."""


class Unmatched(BadInput):
    """Hardly any two of the pictures match in detail."""

    def __init__(self, message: str, first: Recipe, paths: Sequence[Path]) -> None:
        super().__init__(message)
        self.first, self.paths = first, paths


@contextmanager
def gather(
    paths: Sequence[Path], options: TeachOptions, listener: Listener
) -> Iterator[tuple[Recipe, Array, list[Path]]]:
    """The recipe as far as places go, the aligned boards, and the file of each.

    A copy of another picture is left out. So are a few that are cut off or blurred.
    """
    recipe = from_first_picture(paths, options, listener)
    poses, refused = _locate(paths, recipe, options, listener)
    if not is_given(options) and not (recipe.parts or recipe.sub_boards):
        recipe = _in_every_frame(recipe, poses, listener)
    # Fifty aligned boards do not fit in memory.
    with tempfile.TemporaryFile() as spool:
        boards = np.memmap(spool, np.uint8, "w+", shape=(len(paths), *recipe.golden.shape))
        boards[0], kept, blurs_px = recipe.golden, [paths[0]], [0.0]
        located = [path for path in paths[1:] if path in poses]
        advance = listener.counter("Aligning", len(located))
        copies = Counter[int]()
        tolerant = replace(recipe, max_blur_px=MAX_BLUR_LIMIT_PX)
        for path in located:
            try:
                blur_px = _align(read_image(path), poses[path], tolerant, boards[len(kept)])
            except NotInspectable as error:
                refused[path] = error
            else:
                index = original_of(boards[len(kept)], boards[: len(kept)], recipe.scope())
                if index is None:
                    kept, blurs_px = [*kept, path], [*blurs_px, blur_px]
                else:
                    copies[index] += 1
                    listener.say(said_of_copy(path, kept[index]))
            advance()
        _check_refused(refused, paths, recipe, listener, len(refused) + len(poses.keys() - refused))
        # Of two boards the first is believed, which must not overrule a majority.
        if len(kept) == 2 and copies[1] > copies[0]:
            raise BadInput(
                f"{paths[0]}: it differs from {kept[1]}, which most pictures are the same as; "
                "check that it shows a good board, and leave it out if it does not"
            )
        stack = boards[: len(kept)]
        if _bends(recipe, stack):
            raise Unmatched(f"{paths[0]}: the specimens differ in shape", recipe, kept)
        serials = find_serial_places(stack) if options.serials else ()
        for board in stack[1:]:
            _with_first_labels(board, recipe.golden, serials)
        recipe = replace(
            recipe,
            serials=serials,
            anchors=tuple(choose_anchors(recipe.golden, recipe.outline)),
            taught_from=tuple(path.name for path in kept),
            max_blur_px=_blur_limit_px(recipe, blurs_px),
        )
        yield recipe, stack, kept


Pose = tuple[Transform, Box, int]
"""`image_from_board`, the picture's frame, and how many pixels the former may be off."""


def _locate(
    paths: Sequence[Path], first: Recipe, options: TeachOptions, listener: Listener
) -> tuple[dict[Path, Pose], dict[Path, NotInspectable]]:
    registrar = Registrar(
        first.golden, outline=first.outline, may_have_neighbours=is_given(options)
    )
    if not is_given(options):
        try:
            registrar.check_golden_alone()
        except SecondBoard as error:
            raise BadInput(f"{paths[0]}: {error}") from None
    poses, refused = dict[Path, Pose](), dict[Path, NotInspectable]()
    others = list(dict.fromkeys(paths[1:]))
    advance = listener.counter("Finding the board in each picture", len(others))
    for path in others:
        image = read_image(path)
        if is_grey(image) and not is_grey(first.golden) and not is_blank(image):
            raise BadInput(f"{path}: it is grey but the first is in colour; teach from one kind")
        try:
            poses[path] = locate_board(image, first, registrar), Box.of(image), registrar.error_px
        except NotInspectable as error:
            refused[path] = error
        else:
            if not is_given(options):
                _check_first_is_whole(first, image, poses[path][0], paths[0], path)
        advance()
        if len(refused) >= _MOST_REFUSED and len(refused) > len(poses):
            _check_refused(refused, paths, first, listener, len(refused) + len(poses))
    return poses, refused


def _check_first_is_whole(
    first: Recipe, image: Array, image_from_board: Transform, first_path: Path, path: Path
) -> None:
    """What the first picture lacks would never be inspected."""
    extent, frame = Box.around(first.outline), first.board.corners.astype(np.float32)
    shown = apply(np.linalg.inv(image_from_board), Box.of(image).corners)
    if extent.intersection(first.board.grown(-2)) == extent or (
        Box.around(shown).intersection(first.board.grown(FRAMING_PX)) == Box.around(shown)
    ):
        return
    outline = find_outline(image)
    if Box.around(outline).intersection(Box.of(image).grown(-2)) != Box.around(outline):
        return
    board = cv2.convexHull(apply(np.linalg.inv(image_from_board), outline).astype(np.float32))
    if cv2.intersectConvexConvex(board, frame)[0] < 0.93 * cv2.contourArea(board):
        raise BadInput(
            f"{first_path}: it shows only part of the board that {path} shows; "
            "put a picture of the whole board first, or give --outline"
        )


def _in_every_frame(recipe: Recipe, poses: dict[Path, Pose], listener: Listener) -> Recipe:
    """Where no edge of a board is seen and the frames shift, their empty margins are background."""
    drifts_px = np.zeros(4)
    for image_from_board, frame, _ in poses.values():
        if frame == recipe.board:
            shown = np.sort(apply(np.linalg.inv(image_from_board), frame.corners), axis=0)
            drifts_px = np.maximum(drifts_px, [*shown[1], *(frame.corners[2] - shown[2])])
    if Box.around(recipe.outline) != recipe.board or drifts_px.max() <= FRAMING_PX / 2:
        return recipe
    if (inner := without_margins(recipe.golden, drifts_px)) != recipe.board:
        listener.say(
            f"The pictures are framed differently, so what lies outside {tuple(inner)} is taken "
            "for background and not inspected. Give --outline if that is wrong."
        )
    return replace(recipe, outline=inner.corners.astype(int))


def _check_refused(
    refused: dict[Path, NotInspectable],
    paths: Sequence[Path],
    first: Recipe,
    listener: Listener,
    tried: int,
) -> None:
    others = [p for p, error in refused.items() if not isinstance(error, PoorPicture | SecondBoard)]
    if others:
        message = f"{others[0]}: {refused[others[0]]}"
        if len(refused) >= max(3, 0.4 * tried) and not _are_one_product(others):
            raise Unmatched(message, first, paths)
        raise BadInput(message)
    for path, error in refused.items():
        remedy = "; show all of it in every picture, or give --outline" * isinstance(error, CutOff)
        if 2 * len(refused) > tried:
            raise BadInput(f"{path}: {error}{remedy}")
        listener.say(f"{path} was left out: {error}.")


def _are_one_product(paths: Sequence[Path]) -> bool:
    """Whether most of these match each other, as when the first picture is the wrong one."""
    matches, paths = 0, paths[:_MOST_REFUSED]
    # Neighbours may be one specimen, shot twice.
    for one, other in zip(paths, [*paths[2:], *paths[:2]], strict=True):
        golden, image = read_image(one), read_image(other)
        first = replace(recipe_of(golden, find_outline(golden)), max_blur_px=MAX_BLUR_LIMIT_PX)
        with suppress(NotInspectable):
            registrar = Registrar(golden, outline=first.outline)
            pose = registrar.locate(image), Box.of(image), registrar.error_px
            _align(image, pose, first, np.empty_like(golden))
            matches += one != other
    return 2 * matches > len(paths)


def _align(image: Array, pose: Pose, first: Recipe, out: Array) -> float:
    """Returns how much softer than the first it is, where it is softest."""
    image = without_colour(image) if is_grey(first.golden) else image
    (image_from_board, _, search_px), scope = pose, first.scope()
    check_in_colour(image, image_from_board, first.golden, Box.around(first.outline))

    def align(core: Box) -> float:
        out[core.slices] = first.golden[core.slices]
        if not scope.judged(core).any():
            return -math.inf
        view = align_window(
            image,
            image_from_board,
            core,
            recipe=first,
            scope=scope,
            search_px=search_px,
            by_copper=True,
        )
        out[core.slices] = view.seen[core.within(view.region).slices]
        return view.blur_px

    blur_px = max(in_threads(align, first.board.tiles(TILE_PX)))
    _check_alike_within(out, first)
    return blur_px


def _check_alike_within(aligned: Array, first: Recipe) -> None:
    """An outline alone registers another product of the same shape, or the board's other side."""
    extent = Box.around(first.outline).intersection(first.board)
    seen, wanted = (detail(shrunk(p[extent.slices], 200)[0]) for p in (aligned, first.golden))
    on_board = cv2.resize(first.scope().on_board(extent).astype(np.uint8), Box.of(seen).size)
    inside = cv2.erode(on_board, np.ones((25, 25), np.uint8), borderValue=0) > 0
    if (
        inside.any()
        and wanted[inside].std() > 2 * BLANK_LEVELS
        and likeness(seen[inside], wanted[inside]) < 0.3
    ):
        raise NotInspectable("the picture does not show the taught board, though it has its shape")


def _bends(first: Recipe, specimens: Array) -> bool:
    """Whether it is a figure that can be registered, but whose limbs are never quite alike."""
    if len(specimens) < MIN_SPECIMENS or first.parts or first.marks or first.sub_boards:
        return False
    if not is_figure(first.golden, first.outline):
        return False
    extent = Box.around(first.outline).intersection(first.board)
    wanted, *others = (detail(shrunk(each[extent.slices], 200)[0]) for each in specimens)
    return bool(np.median([likeness(wanted, other) for other in others]) < _RIGID_LIKENESS)


def _with_first_labels(board: Array, first: Array, labels: Sequence[Box]) -> None:
    """A label that lies elsewhere would teach that anything may be there."""
    for label in labels:
        around = surroundings(label, Box.of(first))
        covered = label_mask(board, np.eye(3), first, label, around)
        board[around.slices][covered] = first[around.slices][covered]


def _blur_limit_px(recipe: Recipe, blurs_px: Sequence[float]) -> float:
    """Soft pictures lose less to more blur, and the next may be softer than any that was taught."""
    extent = Box.around(recipe.outline)
    middle = Box.around([extent.centre]).grown(TILE_PX // 2).intersection(extent)
    width_px = edge_width_px(recipe.golden[middle.slices], recipe.scope().on_board(middle))
    limit_px = max(MIN_BLUR_LIMIT_PX, 2 * width_px, 1 + 2 * max(map(abs, blurs_px)))
    return round(min(limit_px, MAX_BLUR_LIMIT_PX), 2)
