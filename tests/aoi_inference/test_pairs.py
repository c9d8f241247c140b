"""Users' own pairs: reading them, training with classes, and scoring."""

import cv2
import numpy as np
import pytest

from aoi_core.errors import BadInput
from aoi_core.geometry import Box, rotation
from aoi_core.images import write_image
from aoi_inference.siamese import scoring
from aoi_inference.siamese.calls import Call
from aoi_inference.siamese.pairs import Label, PairFolder
from aoi_inspection.comparison import golden_onto
from benchmarks.deeppcb import by_compare
from tests.support import deeppcb
from tests.support.bench import moved
from tests.support.command import aoi
from tests.support.scenes import painted, speckle

COLOURS = {"<b>yellow": (250, 250, 0), "blue": (0, 0, 250)}
SPOT = Box(20, 30, 44, 50)


def write_pairs(folder, count, *, first=0):
    rows = ["file,x0,y0,x1,y1,class"]
    for side in ("golden", "found"):
        (folder / side).mkdir(parents=True)
    for number in range(first, first + count):
        golden = found = speckle(160, 96, seed=number)
        for step, (kind, colour) in enumerate(COLOURS.items()):
            box = SPOT.moved(80 * ((step + number) % 2), number % 20)
            found = painted(found, box, colour)
            rows.append(f"p{number}.png,{','.join(map(str, box))},{kind}")
        write_image(folder / "golden" / f"p{number}.png", golden)
        write_image(folder / "found" / f"p{number}.png", found)
    (folder / "boxes.csv").write_text("\n".join(rows))
    return folder


def labels_in(folder):
    return [(label.kind, label.box) for pair in PairFolder(folder) for label in pair.labels]


@pytest.mark.parametrize(
    "table",
    [
        "file,x0,y0,x1,y1,class\np0,20,30,44,50,Lötperle\n".encode(),
        "Labels\r\n\r\nLabel;Filename;XMin;YMin;XMax;YMax\r\nLötperle;C:\\a\\p0.png;20,0;30;44;50\r\n;;;;;\r\n".encode(
            "cp1252"
        ),
        "image\tleft\ttop\tright\tbottom\ttype\np0.png\t20\t30\t44\t50\tLötperle\np0\t\t\t\t\t\n".encode(
            "utf-16"
        ),
    ],
)
def test_boxes_read_the_same_however_a_spreadsheet_saved_them(tmp_path, table):
    (write_pairs(tmp_path, 1) / "boxes.csv").write_bytes(table)
    assert labels_in(tmp_path) == [("Lötperle", SPOT)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("p9,1,1,9,9,a", "line 2: found/ has no picture 'p9'"),
        ("p0,9,1,1,9,a", "line 2: x0, y0"),
        ("p0,1,1,nine,9,a", "line 2: x0, y0"),
        ("p0,900,1,990,9,a", "outside the picture"),
    ],
)
def test_a_bad_box_is_named(tmp_path, row, cause):
    (write_pairs(tmp_path, 1) / "boxes.csv").write_text(f"file,x0,y0,x1,y1,class\n{row}")
    with pytest.raises(BadInput, match=cause):
        labels_in(tmp_path)


def test_masks_take_their_class_from_their_folder_and_must_fit(tmp_path):
    (write_pairs(tmp_path, 2) / "boxes.csv").unlink()
    with pytest.raises(BadInput, match=r"needs masks/ or boxes\.csv"):
        PairFolder(tmp_path)
    (tmp_path / "masks" / "short").mkdir(parents=True)
    mask = painted(np.zeros((96, 160), np.uint8), SPOT, 1)
    write_image(tmp_path / "masks" / "short" / "p1.png", mask)
    assert labels_in(tmp_path) == [("short", SPOT)]
    write_image(tmp_path / "masks" / "p0.png", mask[:64])
    with pytest.raises(BadInput, match=r"p0\.png: its size"):
        labels_in(tmp_path)


def test_a_golden_picture_is_brought_onto_its_partner():
    found = speckle(400, 300)
    golden = golden_onto((moved(found, rotation(3)) * 0.7).astype(np.uint8), found)
    assert cv2.absdiff(golden, found)[5:-5, 5:-5].mean() < 3


def test_scores_are_those_worked_out_by_hand():
    a, b, c = (SPOT.moved(100 * n, 0) for n in range(3))
    labels = [Label("open", a), Label("open", b), Label("short", c)]
    calls = [
        Call(a, "open", 9, 1),
        Call(a.moved(0, 200), "open", 8, 1),
        Call(b, "open", 7, 1),
        Call(c, "open", 6, 1),
    ]
    outcomes = [scoring.Outcome("p", labels, calls)]
    assert np.array(scoring.trade_off(outcomes, np.array([5, 8.5]))).tolist() == [[0, 2], [1, 0]]
    assert scoring.f_scores(outcomes, np.array([5]), named=False) == pytest.approx(6 / 7)
    assert scoring.f_scores(outcomes, np.array([5]), named=True) == pytest.approx(4 / 7)
    assert scoring.average_precision(outcomes, "open") == pytest.approx((1 + 2 / 3) / 2)
    assert scoring.average_precision(outcomes, "short") == 0


def test_classes_are_trained_evaluated_and_named_by_compare(tmp_path):
    model, page, test = (
        tmp_path / "model",
        tmp_path / "page.html",
        write_pairs(tmp_path / "test", 4, first=50),
    )
    assert (
        aoi("train", "siamese", write_pairs(tmp_path / "train", 12), model, "--steps", 150).status
        == 0
    )
    with (test / "boxes.csv").open("a") as table:
        table.write("\np50,60,70,76,90,<b>yellow")
    [scores] = aoi("evaluate", "siamese", test, "--model", model, "--out", page, "--json").results
    assert (scores["defects"], scores["escapes"], scores["false_calls"]) == (9, 1, 0)
    assert scores["average_precision"] == {"<b>yellow": 0.8, "blue": 1.0}
    assert "p50: &lt;b&gt;yellow" in page.read_text() and page.read_text().count("<img") == 1
    pair = (test / side / "p50.png" for side in ("golden", "found"))
    [result] = aoi("compare", *pair, "--model", model, "--json").results
    assert [d["class"] for d in sorted(result["defects"], key=lambda d: d["box"])] == list(COLOURS)


def test_compare_finds_real_copper_defects_with_the_shipped_model(data, tmp_path):
    folder = deeppcb.lay_out("trainval", tmp_path / "pairs", every=40)
    pairs = list(PairFolder(folder))
    calls = by_compare(folder, pairs)
    outcomes = [scoring.Outcome(p.name, p.labels, c) for p, c in zip(pairs, calls, strict=True)]
    assert sum(len(pair.labels) for pair in pairs) > 150
    assert scoring.f_scores(outcomes, np.zeros(1), named=False) >= 0.95
