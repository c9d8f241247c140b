"""The teaching page: what a recipe was shown to catch, and what it would call falsely."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from aoi_core.geometry import Array, Box
from aoi_core.images import encode_image, shrunk
from aoi_core.pages import page_template
from aoi_core.results import CROP_MARGIN_PX
from aoi_core.revisions import new_file
from aoi_inspection.coverage import Outcome, outcomes_of
from aoi_recipe.proof import Proof
from aoi_recipe.recipe import Recipe
from aoi_recipe.sensitivity import Sensitivity
from aoi_recipe.store import revision_id, save_recipe

PAGE = "teaching.html"
BOARD_PX, CROP_PX, CROPS_PER_BOARD, QUALITY = 1600, 208, 8, 85


@dataclass(frozen=True)
class Tally:
    """Of the planted defects of one kind, or at one part."""

    name: str
    outcomes: Sequence[Outcome]

    @property
    def escaped(self) -> list[str]:
        """Their kinds."""
        return [each.planted.kind for each in self.outcomes if not each.is_caught]

    @property
    def weakest(self) -> float:
        return min((each.evidence for each in self.outcomes), default=0)


@dataclass(frozen=True)
class FalseCall:
    picture: str
    box: Box
    region: Box
    golden: bytes
    found: bytes
    """Both are JPEG files of `region`. This one is empty if the recipe lacks that picture."""


def save_with_page(recipe: Recipe, folder: Path) -> Path:
    """As `save_recipe`; the folder's page then describes the new revision."""
    revision = save_recipe(recipe, folder)
    write_page(replace(recipe, revision=revision_id(revision)), folder / PAGE)
    return revision


def write_page(recipe: Recipe, path: Path) -> None:
    outcomes, proof = outcomes_of(recipe), recipe.proof or Proof()
    by_kind = defaultdict[str, list[Outcome]](list)
    by_part = {known.part.name: list[Outcome]() for known in recipe.parts}
    for outcome in outcomes:
        by_kind[outcome.planted.kind].append(outcome)
        by_part.get(outcome.planted.part or "", []).append(outcome)
    parts = [Tally(*each) for each in by_part.items()]
    page = page_template("aoi_inspection", "teaching/page.html").stream(
        recipe=recipe,
        proof=proof,
        summary=summary_of(recipe),
        picture=_jpeg(recipe.golden, BOARD_PX),
        outcomes=outcomes,
        kinds=[Tally(*each) for each in sorted(by_kind.items())],
        weak_parts=[each for each in parts if each.escaped or not each.outcomes],
        sound_parts=[each for each in parts if each.outcomes and not each.escaped],
        false_calls=list(_false_calls(recipe, proof)),
        most_failing=_most_failing(proof),
        is_adjusted=recipe.sensitivity != Sensitivity(),
    )
    with new_file(path) as draft:
        page.dump(str(draft), encoding="utf-8")


def figures_of(recipe: Recipe) -> dict[str, int]:
    outcomes, proof = outcomes_of(recipe), recipe.proof or Proof()
    return {
        "planted": len(outcomes),
        "caught": sum(each.is_caught for each in outcomes),
        "uncovered": len(proof.uncovered),
        "held_out": len(proof.held_out),
        "held_out_failed": _failed(proof),
        "false_calls": sum(len(board.calls) for board in proof.held_out),
    }


def summary_of(recipe: Recipe) -> tuple[str, str]:
    """A line on the coverage, and one on the false calls."""
    count = figures_of(recipe)
    coverage = "not tested, since the recipe has no planted defects"
    if count["planted"]:
        coverage = "{caught} of {planted} planted defects are caught".format_map(count)
    if count["uncovered"]:
        coverage += "; a missing part could pass in {uncovered} region(s)".format_map(count)
    false_calls = "unknown, since no good board was held out"
    if count["held_out"]:
        false_calls = (
            "{held_out_failed} of {held_out} held-out good boards would fail, "
            "with {false_calls} call(s)"
        ).format_map(count)
    return f"Coverage: {coverage}.", f"False calls: {false_calls}."


def _failed(proof: Proof) -> int:
    return sum(bool(board.calls) or board.evidence >= 1 for board in proof.held_out)


def _most_failing(proof: Proof) -> float:
    """The share of good boards that may fail, at 90% confidence (Clopper and Pearson)."""
    from scipy.special import betaincinv

    failed, boards = _failed(proof), len(proof.held_out)
    return float(betaincinv(failed + 1, boards - failed, 0.9)) if failed < boards else 1


def _false_calls(recipe: Recipe, proof: Proof) -> Iterator[FalseCall]:
    # Pictures from different folders may have one name.
    numbers = defaultdict[str, list[int]](list)
    for number, name in enumerate(recipe.taught_from[: len(recipe.boards)]):
        numbers[name].append(number)
    for held in proof.held_out:
        own = numbers[held.picture].pop(0) if numbers[held.picture] else None
        board = recipe.boards[own] if own is not None and held.calls else None
        for box in map(Box._make, held.calls[:CROPS_PER_BOARD]):
            if (region := box.grown(CROP_MARGIN_PX).intersection(recipe.board)).area:
                golden = _jpeg(recipe.golden[region.slices], CROP_PX)
                found = b"" if board is None else _jpeg(board[region.slices], CROP_PX)
                yield FalseCall(held.picture, box, region, golden, found)


def _jpeg(image: Array, longest_px: int) -> bytes:
    return encode_image(shrunk(image, longest_px)[0], ".jpg", quality=QUALITY)
