"""Judging a recorded board again: with which recipe, in which windows, and what then differs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from aoi_core.errors import BadInput, NotInspectable
from aoi_core.geometry import Box, Transform, angle_of, apply
from aoi_core.results import Defect, Result
from aoi_core.revisions import kept_recipe
from aoi_core.scan import Window
from aoi_recipe.recipe import Recipe
from aoi_recipe.store import MANIFEST, revision_id
from aoi_stitching.registration import Registrar

MAX_TURN_DEG, SAME_PX, SAME_BOX_PX = 3, 0.5, 1


def recorded_recipe(bag: Path, folder: str, revision: str) -> Path:
    """The bag's copy, or else the cell's own if it is still there."""
    for place in (bag / kept_recipe(revision), Path(folder)):
        if (place / MANIFEST).is_file() and revision_id(place) == revision:
            return place
    raise BadInput(f"the bag has no copy of the recipe's revision {revision}; name a recipe")


def old_from_new(old: Recipe, new: Recipe) -> Transform:
    """Between two recipes' golden pixels."""
    if np.array_equal(old.golden, new.golden):
        return np.eye(3)
    found = Registrar(new.golden, outline=new.outline).locate(old.golden)
    is_same = np.abs(apply(found, new.board.corners) - new.board.corners).max() < SAME_PX
    return np.eye(3) if is_same else found


def replanned(windows: Sequence[Window], old: Recipe, new: Recipe) -> list[Window]:
    """The same pictures, with cores that cover the other recipe's board exactly once."""
    move = old_from_new(old, new)
    if abs(angle_of(move)) > MAX_TURN_DEG:
        raise NotInspectable("this recipe was taught lying another way than the recorded one")
    back, (x, y) = np.linalg.inv(move), old.board.centre

    def edge(value: int, axis: int) -> int:
        if value <= 0 or value >= old.board.size[axis]:
            return new.board.size[axis] * (value > 0)
        moved = apply(back, (x, value) if axis else (value, y))[axis]
        return int(np.clip(round(moved), 0, new.board.size[axis]))

    return [
        replace(
            window,
            core=Box(*(edge(value, n % 2) for n, value in enumerate(window.core))),
            image_from_board=window.image_from_board @ move,
        )
        for window in windows
    ]


def differences(recorded: Result, now: Result) -> list[str]:
    def told(defect: Defect) -> str:
        return " ".join(filter(None, (defect.part, defect.kind, f"at {tuple(defect.box)}")))

    def only_in(one: Result, other: Result) -> list[str]:
        return [told(a) for a in one.defects if not any(_is_same(a, b) for b in other.defects)]

    verdict = [f"{recorded.verdict} became {now.verdict}"] * (recorded.verdict != now.verdict)
    if "error" in (recorded.verdict, now.verdict):
        return verdict
    gone = [f"no longer {each}" for each in only_in(recorded, now)]
    return verdict + gone + [f"now {each}" for each in only_in(now, recorded)]


def _is_same(one: Defect, other: Defect) -> bool:
    """Another recipe aligns a window a little otherwise, which may move a box's edge."""
    moved_px = np.abs(np.subtract(one.box, other.box)).max()
    return (one.part, one.kind) == (other.part, other.kind) and moved_px <= SAME_BOX_PX
