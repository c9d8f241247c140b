"""Photos of real boards, scanned through the whole graph. The benchmark has more, on more seeds."""

from benchmarks.detection import EDITS, edited, photo_tally
from tests.support.command import boxes_of
from tests.support.edits import missed, stray
from tests.support.real_data import ASSEMBLED_PHOTOS, PKU_TEMPLATE, PKU_UNLABELLED, pku_defects


def check(tally, defects, unlabelled=()):
    assert sum(len(truth) for truth, _ in tally.boards) == defects
    for truth, result in tally.boards:
        assert result["verdict"] == ("fail" if truth else "pass"), result
        assert missed(truth, boxes_of(result)) == []
        assert stray([*truth, *unlabelled], boxes_of(result)) == []


def test_a_bare_board_passes_and_its_fifteen_defects_are_found(data, tmp_path):
    check(
        photo_tally("pku", data / PKU_TEMPLATE, pku_defects(), tmp_path, seeds=1),
        15,
        PKU_UNLABELLED,
    )


def test_an_assembled_board_passes_and_edited_defects_are_found(data, tmp_path):
    photo = data / ASSEMBLED_PHOTOS[name := "agonlight"]
    check(photo_tally(name, photo, edited(photo, tmp_path), tmp_path, seeds=1), defects=EDITS)
