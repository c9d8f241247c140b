"""Adds a class to a recipe from a few masks, unless a confirmed defect would then be lost."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from aoi_core.background import Progress
from aoi_core.errors import BadInput
from aoi_core.geometry import Box
from aoi_core.results import check_class_name
from aoi_core.revisions import learning_alone
from aoi_inference.few_shot.support import Example, read_support
from aoi_inference.few_shot.taught import About, TaughtClass, TaughtClasses
from aoi_recipe.store import (
    check_writable,
    current_revision,
    load_recipe,
    read_manifest,
    revision_id,
    save_recipe,
)

MAX_CLASSES, MAX_EXAMPLES = 16, 100
SURROUNDINGS_PX, FOUND_SHARE = 96, 0.2
"""An example is kept with so much round it, and is found if so much of it is."""


@dataclass(frozen=True)
class MaskLesson:
    name: str
    support: Path
    label: str | None = None
    model: str = "resnet18"
    """Counts for a recipe's first class; the others share its network."""
    backbone: Path | None = None
    seed: int = 0


def add_class(
    folder: Path,
    lesson: MaskLesson,
    *,
    progress: Progress = lambda *_: None,
    say: Callable[[str], object] | None = None,
) -> Path:
    """Returns the new revision. A class that the recipe has is learned again with its examples."""
    from aoi_inference.few_shot.learner import fit_base_learner
    from aoi_inference.few_shot.segmenter import Network
    from aoi_inference.few_shot.transfer import load_network

    name = check_class_name(lesson.name)
    check_writable(folder)
    current_revision(folder)
    with learning_alone(folder):
        recipe, shown = load_recipe(folder), read_support(lesson.support, lesson.label)
        if recipe.is_loose:
            raise BadInput(f"{folder}: its specimens differ too much to compare; use `aoi segment`")
        old = recipe.classes or TaughtClasses(load_network(lesson.model, lesson.backbone, say), ())
        same = old.named(name)
        earlier = same.examples if same else ()
        examples = (*earlier, *_cut_out(shown, earlier))
        if len(old.classes) + (not same) > MAX_CLASSES or len(examples) > MAX_EXAMPLES:
            raise BadInput(
                f"a recipe has at most {MAX_CLASSES} classes of {MAX_EXAMPLES} defects each"
            )
        # Other classes' defects are no more this one than the good board is.
        others = [e.image for each in old.classes if each is not same for e in each.examples]
        on_board = recipe.golden[Box.around(recipe.outline).slices_in(recipe.board)]
        learner = fit_base_learner(
            Network(old.network),
            [*earlier, *shown],
            good=[on_board] * (len(others) + 1) + others,
            seed=lesson.seed,
            progress=progress,
        )
        pictures = (*(same.about.pictures if same else ()), *(each.name for each in shown))
        about = About(
            name=same.about.name if same else name,
            scale=learner.scale,
            area_px=min(learner.area_px, same.about.area_px if same else np.inf),
            peak=learner.peak,
            seed=lesson.seed,
            pictures=pictures,
            found=(0, 0),
        )
        progress("Checking what it finds", 0)
        classes = _released(old, TaughtClass(about, learner.weights, examples))
        # The recipe may have been changed in other ways meanwhile.
        if read_manifest(current_revision(folder)).classes != tuple(c.about for c in old.classes):
            raise BadInput(f"{folder}: its classes were changed meanwhile; learn {name} again")
        changed = replace(load_recipe(folder), classes=classes, change=f"learns {about.name}")
        return save_recipe(changed, folder)


def add_class_for_a_goal(folder: Path, lesson: MaskLesson, progress: Progress) -> dict[str, Any]:
    return {"revision": revision_id(add_class(folder, lesson, progress=progress))}


def _cut_out(shown: Sequence[Example], earlier: Sequence[Example]) -> list[Example]:
    cuts = [
        Example(each.image[where].copy(), each.mask[where].copy())
        for each in shown
        for where in (
            box.grown(SURROUNDINGS_PX).slices_in(Box.of(each.mask)) for box in each.defects()
        )
    ]
    return [cut for cut in cuts if not any(np.array_equal(cut.image, e.image) for e in earlier)]


def _found(classes: TaughtClasses) -> dict[str, list[bool]]:
    """By class, whether each of its examples is found as that class."""
    finder = classes.finder() if classes.classes else None
    found = {each.about.name: list[bool]() for each in classes.classes}
    for number, each in enumerate(classes.classes):
        for example in each.examples:
            assert finder
            likeliest, log_odds = finder(example.image, example.mask)
            hits = ((likeliest == number) & (log_odds > 0))[example.mask]
            is_called = each.about.is_enough(hits.sum(), log_odds[example.mask].max())
            is_own = 2 * hits.sum() > (log_odds[example.mask] > 0).sum()
            found[each.about.name].append(bool(is_called and is_own and hits.mean() >= FOUND_SHARE))
    return found


def _released(old: TaughtClasses, taught: TaughtClass) -> TaughtClasses:
    name = taught.about.name
    others = tuple(each for each in old.classes if each.about.name != name)
    before, after = _found(old), _found(replace(old, classes=(*others, taught)))
    for kind, found in before.items():
        if lost := sum(was and not now for was, now in zip(found, after[kind], strict=False)):
            raise BadInput(
                f"not released: {lost} confirmed {kind} defect(s) would no longer be found as "
                f"such; check that the new masks show {name} and nothing else"
            )
    hits, count = sum(after[name]), len(after[name])
    if 2 * hits < count:
        raise BadInput(
            f"not released: it finds only {hits} of the {count} {name} defects that it was shown; "
            "check the masks, and that this is not a class that the recipe has"
        )
    scored = replace(taught, about=taught.about.model_copy(update={"found": (hits, count)}))
    return replace(old, classes=(*others, scored))
