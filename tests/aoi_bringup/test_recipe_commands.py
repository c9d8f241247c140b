import io

import pytest
from rich.console import Console
from typer.testing import CliRunner

from aoi_bringup.cli import output
from aoi_bringup.cli.app import app
from aoi_core.errors import BadInput
from aoi_recipe.store import load_recipe, revisions_of, save_recipe
from tests.support.command import Run
from tests.support.proofs import proved


def aoi(*arguments):
    """In this process, which is quicker. Bad input is raised."""
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return Run(done.exit_code, done.stdout, done.stderr)


@pytest.fixture
def folder(tmp_path):
    return save_recipe(proved(), tmp_path / "recipe").parent


def test_a_sensitivity_is_set_listed_compared_and_taken_back(folder):
    assert "0 of 4 planted" in aoi("recipe", "sensitivity", folder, 2, "--package", "R0402").stderr
    assert "4 of 4 planted" in (folder / "teaching.html").read_text("utf-8")
    assert aoi("recipe", "sensitivity", folder, "--json").results == [
        {"what": "sensitivity", "value": 1},
        {"what": "sensitivity of package r0402", "value": 2},
    ]
    assert aoi("recipe", "diff", folder, "--json").results == [
        {"what": "sensitivity of package r0402", "old": "none", "new": "2"}
    ]
    aoi("recipe", "sensitivity", folder, "--undo", "--package", "R0402")
    for refused in ([0.7], [2, "--undo"], ["--part", "R1"], [2, "--box", "1,2"]):
        with pytest.raises(BadInput):
            aoi("recipe", "sensitivity", folder, *refused)
    assert (len(revisions_of(folder)), load_recipe(folder).sensitivity.packages) == (3, {})


def test_the_page_is_written_again_but_never_into_a_revision(folder):
    run = aoi("recipe", "page", folder, "--json")
    assert [(line["planted"], line["caught"]) for line in run.results] == [(4, 3)]
    assert "1 of 2 held-out good boards would fail" in run.stderr
    assert load_recipe(folder).revision in (folder / "teaching.html").read_text("utf-8")
    with pytest.raises(BadInput, match="never changes"):
        aoi("recipe", "page", folder / "0001")


@pytest.mark.parametrize("outline", ["", "1,2", "1,2 3", "1,2 3,nan 5,6"])
def test_an_outline_that_is_no_list_of_points_is_refused(tmp_path, outline):
    with pytest.raises(BadInput, match="expected the board's corners"):
        aoi("teach", tmp_path, "a.png", "--outline", outline)


def test_each_phase_has_a_bar_of_its_own(monkeypatch):
    screen = Console(file=io.StringIO(), force_terminal=True)
    monkeypatch.setattr(output, "Console", lambda **_: screen)
    with output.Output(False) as shown:
        for phase in ("Aligning", "Fine-tuning"):
            advance = shown.counter(phase, 1)
            assert [(t.description, t.finished) for t in shown._bar.tasks] == [(phase, False)]
            advance()
    assert "Aligning" in screen.file.getvalue() and "Fine-tuning" in screen.file.getvalue()
