"""Teaches objects of which no two match in detail, such as biscuits."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from aoi_core.errors import BadInput, NotInspectable
from aoi_core.geometry import Array, Box, apply
from aoi_core.images import read_image
from aoi_inspection.appearance.centring import centred
from aoi_inspection.appearance.learning import Trial, learn_appearance, working_frame
from aoi_inspection.board.kinds import is_circuit_board
from aoi_inspection.board.outline import find_outline
from aoi_inspection.teaching.duplicates import original_of, said_of_copy
from aoi_inspection.teaching.gathering import MIN_SPECIMENS, Unmatched
from aoi_inspection.teaching.options import Listener, TeachOptions
from aoi_recipe.inspection_mask import InspectionMask
from aoi_recipe.proof import HeldOutBoard, PlantedDefect, Proof
from aoi_recipe.recipe import Recipe

MIN_CAUGHT_SHARE = 0.75
_MAX_HUE_STEP, _MAX_AREA_RATIO = 25, 2


def teach_loose(why: Unmatched, options: TeachOptions, listener: Listener) -> Recipe:
    """Raises `why` again if the pictures are not of one kind of loose object."""
    first = why.first
    if len(why.paths) < MIN_SPECIMENS or first.parts or first.marks or first.sub_boards:
        raise why
    extent = Box.around(first.outline)
    extent = extent if extent == first.board else extent.grown(max(extent.size) // 4)
    frame, small_from_board = working_frame(extent)
    paths, pictures, masks = list[Path](), list[Array](), list[Array]()
    for path in why.paths:
        image = read_image(path)
        try:
            picture, mask = centred(image, first.board, first.outline, frame, small_from_board)
        except NotInspectable:
            raise why from None
        # Appearance sees no single part, so a circuit board must match in detail.
        if is_circuit_board(image, find_outline(image)):
            raise why
        if (index := original_of(picture, pictures, InspectionMask(frame.corners))) is None:
            paths, pictures, masks = [*paths, path], [*pictures, picture], [*masks, mask]
        else:
            listener.say(said_of_copy(path, paths[index]))
    if len(paths) < MIN_SPECIMENS:
        raise BadInput(f"{why}. Objects that never match take {MIN_SPECIMENS} different specimens")
    _check_one_kind(paths, pictures, masks)
    listener.say(
        "Hardly any two pictures match closely enough, so only their general appearance is "
        "learned. That finds large defects only."
    )
    appearance, trial = learn_appearance(
        pictures,
        np.array(masks),
        small_from_board,
        backbone_file=listener.backbone(options),
        seed=options.seed,
    )
    proof = _proof(trial, paths, np.linalg.inv(small_from_board), options.seed)
    caught = sum(planted.evidence >= 1 for planted in proof.planted)
    if caught < MIN_CAUGHT_SHARE * len(proof.planted):
        raise BadInput(
            f"the specimens differ so much that only {caught} of {len(proof.planted)} large "
            "planted defects were caught; teach one product, from more specimens in the same light"
        )
    for doubt in proof.doubts:
        listener.say(doubt)
    names = tuple(path.name for path in paths)
    first = replace(first, taught_from=names, pictures=tuple(paths))
    return replace(first, appearance=appearance, is_loose=True, proof=proof)


def _check_one_kind(
    paths: Sequence[Path], pictures: Sequence[Array], masks: Sequence[Array]
) -> None:
    hues = np.array(
        [
            cv2.cvtColor(picture, cv2.COLOR_RGB2Lab)[mask].mean(axis=0) * (0.3, 1, 1)
            for picture, mask in zip(pictures, masks, strict=True)
        ]
    )
    sizes = np.log([mask.sum() + 1 for mask in masks])
    steps = np.maximum(
        np.linalg.norm(hues[:, None] - hues, axis=2) / _MAX_HUE_STEP,
        np.abs(sizes[:, None] - sizes) / np.log(_MAX_AREA_RATIO),
    )
    typical = int(steps.sum(axis=1).argmin())
    if steps[typical].max() > 1:
        raise BadInput(
            f"{paths[int(steps[typical].argmax())]}: it has another colour or size than "
            f"{paths[typical]}; teach one product, on one background"
        )


def _proof(trial: Trial, paths: Sequence[Path], board_from_small: Array, seed: int) -> Proof:
    def on_board(box: Box) -> Box:
        return Box.around(np.maximum(apply(board_from_small, box.corners), 0))

    return Proof(
        seed=seed,
        planted=tuple(
            PlantedDefect(kind=kind, box=on_board(box), evidence=evidence)
            for kind, box, evidence in trial.planted
        ),
        held_out=tuple(
            HeldOutBoard(
                picture=paths[index].name,
                evidence=evidence,
                calls=(on_board(box),) * (evidence >= 1),
            )
            for index, (box, evidence) in trial.held_out.items()
        ),
        doubts=tuple(
            "{} is unlike the others round ({:.0f}, {:.0f}). It was not learned; check that it is "
            "good.".format(paths[index], *apply(board_from_small, place))
            for index, place in trial.odd.items()
        ),
    )
