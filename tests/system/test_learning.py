"""A new kind of defect appears on the line, and the cell learns it without stopping."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from aoi_interfaces.action import LearnClasses, LearnMasks, LearnUnknowns
from aoi_interfaces.msg import Fault

from aoi_bringup.ros.running import running_cell
from aoi_core.geometry import Box
from aoi_core.images import pictures_in, write_image
from aoi_core.ros.calls import wait_until
from aoi_inference.backbone import fetch_weights
from tests.support.command import aoi
from tests.support.edits import with_stains
from tests.support.graph import stored
from tests.support.lessons import outcome, start_learning, write_support


@pytest.fixture(scope="module")
def folder(tmp_path_factory, recipe_folder):
    folder = tmp_path_factory.mktemp("line")
    shutil.copytree(recipe_folder, folder / "recipe")
    return folder


@pytest.fixture(scope="module")
def cell(describe, folder):
    with running_cell(describe(folder, cell={"recipe": folder / "recipe"}), folder) as running:
        yield running


@pytest.fixture(scope="module")
def stained(renderer, recipe):
    """The places are fixed, since the recipe's regions differ a little with OpenCV's version."""
    plain = np.zeros(recipe.regions.shape, bool)
    for x, y in (
        (180, 68),
        (276, 664),
        (376, 512),
        (696, 148),
        (788, 984),
        (796, 308),
        (1192, 664),
    ):
        plain[y - 20 : y + 21, x - 20 : x + 21] = True

    def board(seed, count):
        return with_stains(renderer.assembled(seed).image, count, seed=seed, within=plain)

    return board


def names_at(result, boxes):
    return [next((d.kind for d in result.defects if d.box.overlaps(box)), None) for box in boxes]


def scan(cell, folder, image):
    write_image(folder / "board.png", image)
    cell.client.load_board(folder / "board.png")
    return cell.client.inspect("board")


def test_an_unknown_defect_is_named_from_five_examples(
    cell, folder, stained, good_board, bad_board
):
    old = [defect.box for defect in bad_board.defects]
    old_names = [defect.kind for defect in bad_board.defects]
    assert names_at(scan(cell, folder, bad_board.image)[0], old) == old_names
    picture, _, boxes = stained(30, 7)
    result, scan_id = scan(cell, folder, picture)
    assert result.verdict == "fail" and names_at(result, boxes) == ["unknown"] * 7
    assert stored(folder, scan_id).provenance.classifier_revision.startswith("shipped-")

    grouped = outcome(start_learning(cell.client, LearnUnknowns)[1])
    assert grouped.fault.reason == ""
    group = Path(grouped.groups[0]).rename(folder / "flux stain")
    assert 5 <= len(pictures_in(group)) <= 7
    for spare in pictures_in(group)[5:]:
        spare.unlink()

    _, learning = start_learning(cell.client, LearnClasses, folders=[str(group)])
    meanwhile = []
    while not learning.done():
        board = (good_board, bad_board)[len(meanwhile) % 2]
        meanwhile.append(scan(cell, folder, board.image)[0].verdict)
        wait_until(learning.done, 2 * len(meanwhile))
    assert meanwhile and meanwhile == ["pass", "fail"] * (len(meanwhile) // 2) + ["pass"] * (
        len(meanwhile) % 2
    )
    learned = outcome(learning)
    assert learned.fault.reason == ""

    picture, _, boxes = stained(31, 4)
    result, scan_id = scan(cell, folder, picture)
    assert names_at(result, boxes) == ["flux stain"] * 4
    assert stored(folder, scan_id).provenance.classifier_revision == learned.revision
    assert names_at(scan(cell, folder, bad_board.image)[0], old) == old_names

    assert aoi("models", "rollback", folder / "classifier").status == 0
    assert names_at(scan(cell, folder, picture)[0], boxes) == ["unknown"] * 4


def test_a_class_from_masks_is_found_on_the_next_board(cell, folder, stained):
    fetch_weights(print)
    picture, mask, boxes = stained(32, 5)
    windows = [box.grown(60).slices_in(Box.of(mask)) for box in boxes]
    support = write_support(folder / "support", [(picture[w], mask[w]) for w in windows])
    fields = {"recipe": str(folder / "recipe"), "support": str(support), "defect_class": "ring"}

    begun = []
    goal, ended = start_learning(cell.client, LearnMasks, begun.append, **fields)
    assert wait_until(lambda: begun, 120)
    goal.cancel_goal_async()
    assert outcome(ended).fault.code == Fault.CANCELLED
    assert [path.name for path in (folder / "recipe").iterdir()] == ["0001"]

    learned = outcome(start_learning(cell.client, LearnMasks, **fields)[1])
    assert learned.fault.reason == ""
    picture, _, boxes = stained(33, 3)
    result, scan_id = scan(cell, folder, picture)
    assert names_at(result, boxes) == ["ring"] * 3 and len(result.defects) == 3
    assert stored(folder, scan_id).provenance.recipe_revision == learned.revision


def test_a_refusal_has_its_reason_and_a_dead_classifier_passes_no_board(cell, folder, good_board):
    _, ended = start_learning(cell.client, LearnClasses, folders=[str(folder / "absent")])
    assert "absent: not a folder" in outcome(ended).fault.reason
    cell.supervisor.nodes["open_set"].process.kill()
    result, _ = scan(cell, folder, good_board.image)
    assert result.verdict == "error" and result.reason.startswith("open_set: ")
