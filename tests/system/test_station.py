"""A product's first day, at real widgets on a running cell that is recorded; then its replay."""

import shutil
import subprocess
from contextlib import closing

import numpy as np
import pytest
from qtpy.QtWidgets import QMessageBox

from aoi_bringup.ros.running import running_cell
from aoi_bringup.virtual import virtual_cell_for
from aoi_cell.desk.building import write_support
from aoi_cell.desk.draft import Draft
from aoi_cell.desk.engineers import set_engineer
from aoi_cell.records.review import calls_of
from aoi_cell.records.store import Records
from aoi_core.desk import live, recipes
from aoi_core.errors import BadInput, NotAllowed
from aoi_core.geometry import Box
from aoi_core.images import write_image
from aoi_core.schema import write_yaml
from aoi_inference.few_shot.support import read_support
from aoi_recipe.store import load_recipe
from aoi_sim.render.board import Renderer
from aoi_sim.render.design import write_placement
from aoi_sim.render.layout import random_design
from tests.support.command import AOI, aoi
from tests.support.graph import is_still_and_dark, mid_scan
from tests.support.station import click, drag, station_of, until

PRODUCT, FOLDER = "../<b>", "%2E.%2F<b>"
RENDERER = Renderer(random_design(21, (22, 17)))
KINDS = ["missing", "tombstone", "foreign_object"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("station")


@pytest.fixture(scope="module")
def file(recipe, folder):
    file = virtual_cell_for(recipe, folder, frame_px=(640, 512))
    file = file.model_copy(update={"cell": file.cell.model_copy(update={"recipe": None})})
    write_yaml(folder / "cell.yaml", file)
    set_engineer(folder / "engineers.yaml", "Eva", "secret word")
    return file


@pytest.fixture(scope="module")
def cell(file, folder):
    with running_cell(file, folder, record=folder / "bag", with_desk=True) as cell:
        yield cell


@pytest.fixture(scope="module")
def station(cell, file):
    with station_of(file.ros) as station:
        yield station


@pytest.fixture(scope="module")
def lay(cell, folder):
    def laid(seed, kinds=()):
        write_image(folder / "board.png", RENDERER.assembled(seed, kinds).image)
        cell.client.load_board(folder / "board.png")

    return laid


@pytest.fixture(scope="module")
def taught(station, lay, folder):
    station.sign_in("eva", "secret word")
    view = station.view("Recipe")
    view.add_product(PRODUCT)
    for field, mm in zip(view.teaching.size_mm, (22, 17), strict=True):
        field.setValue(mm)
    for seed in range(3):
        lay(seed)
        station.job(view.teaching.scan)
    write_placement(RENDERER.design, folder / "pos.csv")
    view.teaching.placement.setText(str(folder / "pos.csv"))
    station.job(view.teaching.teach)
    station.job(view.draft.try_out)
    click(view.draft.release)
    until(lambda: view.sheet.revision)
    return folder / "recipes" / FOLDER


def inspect(station, name):
    view = station.view("Live")
    until(lambda: view.product.currentText() == PRODUCT)
    view.board.setText(name)
    click(view.start)
    until(lambda: view.banner.look.word == "INSPECTING")
    until(lambda: view.banner.look.word != "INSPECTING" and station.session.status.state == "ready")
    return view.banner.look.word


def test_a_product_is_taught_and_its_verdicts_are_shown(station, taught, lay):
    assert len(load_recipe(taught).parts) == len(RENDERER.design.placements)
    assert "released by Eva" in load_recipe(taught).change
    lay(10)
    assert inspect(station, "=1+1") == "✔ PASS"
    lay(11, KINDS)
    assert inspect(station, "<b>") == "✖ FAIL"
    view = station.views["Live"]
    assert view.banner.look.detail == "<b>: 3 defect(s)"
    assert view.pieces and not view.camera.image.isNull()
    assert all(name.startswith("✔") for name, _ in view.health.rows)
    until(lambda: "days left" in view.disk.text())


def test_one_key_decides_and_another_undoes(station, taught, folder):
    station.sign_in("Otto")
    view = station.view("Review")
    until(lambda: len(view.queue.calls) == 3)
    for key in "xzcx1":
        until(lambda: view.queue.pictures)
        station.press(key)
    until(lambda: not station.session.unsent)
    assert view.queue.current is None
    station.press("<b>")
    until(lambda: view.queue.is_pinned and view.queue.pictures)
    station.press("x1")
    assert view.search.text() == "x1" and not station.session.unsent
    with closing(Records(folder / "records.sqlite")) as records:
        calls = calls_of(records, station.session.status.latest.scan_id)
    assert [[d.action for d in call.history] for call in calls] == [
        ["clear", "undo", "confirm"],
        ["clear"],
        ["rename"],
    ]
    assert (calls[2].judged_kind, calls[2].history[0].person) == ("bridge", "Otto")
    plain = view.crops.found.image
    station.press("m")
    assert view.crops.found.image != plain
    station.press("m")
    station.press("b")
    until(lambda: view.crops.found.image == view.crops.golden.image)
    station.press("b")
    click(view.archive)
    until(lambda: list(folder.glob("archive/*.tif")))


def test_an_operator_can_neither_jog_nor_release(station, taught, cell):
    assert not station.views["Live"].set_up.isEnabled()
    for order in (live.Jog(), recipes.Release(product=PRODUCT, trial="any")):
        with pytest.raises(NotAllowed):
            station.session.link.ask(order, "guessed")
    station.sign_in("Eva", "secret word")
    link, token = station.session.link, station.session.badge.token
    lit = link.ask(live.Jog(start="target", light="red"), token)
    assert not is_still_and_dark(cell.client)
    moved = link.ask(live.Jog(step_mm=(2, 0)), token)
    assert moved.position_mm[0] - lit.position_mm[0] == pytest.approx(2, abs=0.01)
    assert is_still_and_dark(cell.client)
    with pytest.raises(BadInput, match="try it again"):
        link.ask(recipes.Release(product=PRODUCT, trial="any"), token)


def test_a_change_is_tried_on_stored_boards_before_its_release(station, taught, lay):
    review = station.view("Review")
    confirmed, cleared, _ = review.queue.calls
    review.queue.go_to(1)
    click(review.accept)
    view = station.view("Recipe")
    until(lambda: len(view.sheet.draft) == 1)
    part = next(p for p in view.sheet.parts if p.name not in (confirmed.part, cleared.part))
    drag(view.canvas, Box.around(part.body).centre)
    view.tolerances.offset.setValue(0.3)
    click(view.tolerances.for_part)
    view.tabs.setCurrentWidget(view.ignoring)
    until(lambda: len(view.sheet.draft) == 2)
    drag(view.canvas, *confirmed.box.grown(30).corners[[0, 2]])
    until(lambda: len(view.sheet.draft) == 3)
    assert not view.draft.release.isEnabled()
    station.job(view.draft.try_out)
    trial = until(lambda: view.sheet.trial)
    assert [[c.what for c in board.changes] for board in trial.boards] == [["lost", "gone"], []]
    click(view.draft.release)
    click(station.dialog().button(QMessageBox.StandardButton.Yes))
    until(lambda: view.sheet.revision.startswith("0002"))
    [known] = (known for known in load_recipe(taught).parts if known.part.name == part.name)
    assert known.max_offset_px == pytest.approx(12, abs=0.3)
    lay(11, KINDS)
    assert inspect(station, "again") == "✖ FAIL"
    assert station.session.status.latest.calls == 1


def test_a_painted_mask_lies_on_the_defect_even_once_the_cache_has_dropped_it(
    station, taught, folder, tmp_path
):
    view, calls = station.view("Recipe"), station.views["Review"].queue.calls
    [blob] = (call for call in calls if call.kind == "foreign_object")
    view.tabs.setCurrentWidget(view.painting)
    until(lambda: view.canvas.tool == "brush")
    drag(view.canvas, blob.box.centre, blob.box.moved(0, 6).centre)
    view.canvas.repaint()
    view.painting.name.setText("=flake")
    click(view.painting.add)
    until(lambda: view.sheet.draft)
    draft = Draft(PRODUCT, taught, folder / "drafts")
    [(_, masks)] = draft.state.edits
    (folder / "boards/recent" / f"{masks.strokes[0].scan_id}.tif").unlink()
    with closing(Records(folder / "records.sqlite")) as records:
        write_support(tmp_path, masks.strokes, lambda s: draft.held(records.get(s).provenance))
    [example] = read_support(tmp_path)
    assert example.image[example.mask].min(axis=1).mean() > 120 > np.median(example.image)
    click(view.draft.discard)
    click(station.dialog().button(QMessageBox.StandardButton.Yes))
    until(lambda: not view.sheet.draft)


def test_two_stations_lose_no_decision_and_a_killed_one_disturbs_nothing(
    station, taught, lay, cell, file, folder
):
    lay(12, KINDS)
    with subprocess.Popen([AOI, "station", folder / "cell.yaml"]) as doomed:
        try:
            until(lambda: sum("station" in n for n in cell.client.node.get_node_names()) == 2)
            result, _ = cell.client.inspect("c", recipe=str(taught), progress=mid_scan(doomed.kill))
        finally:
            doomed.kill()
    assert result.verdict == "fail"
    with station_of(file.ros) as other:
        other.sign_in("Otto")
        views = [each.view("Review") for each in (station, other)]
        for view in views:
            view.search.setText("c")
            view.search.returnPressed.emit()
            until(lambda q=view.queue: q.is_pinned and q.pictures and q.current.board == "c")
        for _ in result.defects:
            until(lambda: all(view.queue.pictures for view in views))
            click(views[0].confirm)
            click(views[1].clear)
        until(lambda: not station.session.unsent and not other.session.unsent)
    stored = aoi("results", folder / "cell.yaml", "--serial", "c", "--json").results[0]["defects"]
    told = [(d["decision"], sorted(each["person"] for each in d["history"])) for d in stored]
    assert told == [("confirmed", ["Eva", "Otto"])] * len(result.defects)


def test_the_trends_add_up(station, taught):
    view = station.view("Trends")
    until(lambda: view.trends)
    figures = [figure.text() for figure in view.figures.values()]
    assert figures[:4] == ["4", "0", "25.0%", "25.0%"]
    assert view.trends.offsets and not view.map.image.isNull()


def test_a_stopped_board_is_an_error_and_saves_the_black_box(station, taught, folder):
    view = station.view("Live")
    before = station.session.status.scanning
    click(view.start)
    until(lambda: (now := station.session.status.scanning) and now.pieces and now != before)
    click(view.stop)
    until(lambda: view.banner.look.word == "⚠ ERROR")
    until(lambda: list(folder.glob("black_box/*_error/metadata.yaml")))


def test_the_bag_replays_to_the_same_results_and_with_another_recipe(
    station, taught, cell, folder, tmp_path
):
    stored = aoi("results", folder, "--json").results
    cell.supervisor.nodes["desk"].process.kill()
    until(lambda: station.views["Live"].banner.look.word == "NO CONNECTION")
    first = shutil.copytree(taught / "0001", tmp_path / "0001")
    shutil.rmtree(taught)
    same = aoi("replay", folder / "bag", "--json")

    def told(line):
        defects = [(d["box"], d["class"], d["score"]) for d in line["defects"]]
        return line["board"], line["verdict"], line["score"], defects

    assert list(map(told, same.results)) == list(map(told, stored))
    assert "0 of the 5 recorded results differ" in same.stderr
    other = aoi("replay", next(folder.glob("black_box/*_error")), "--recipe", first, "--json")
    assert [r["board"] for r in other.results[:2]] == ["again", "c"]
    assert [words[:3] for words in other.results[0]["differences"]] == ["now", "now"]
