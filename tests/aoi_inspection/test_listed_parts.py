"""Parts from a list of boxes, which lean: on a drawn board, and on a real one."""

import csv
from dataclasses import replace

import cv2
import numpy as np
import pytest

from aoi_core.errors import BadInput
from aoi_core.geometry import Box
from aoi_core.images import blurred, decode_image, read_image
from aoi_inspection.parts.detector import PartDetector
from aoi_inspection.parts.editing import with_look_accepted, with_tolerance
from aoi_recipe.cad.part_list import read_part_list
from aoi_recipe.part import Part
from aoi_recipe.parts.files import read_parts, write_parts
from aoi_recipe.sensitivity import Sensitivity
from tests.support.parts import examined, taught_parts, window_of

MASK, BLUE, BLACK, WHITE = (35, 100, 60), (50, 130, 210), (18, 18, 20), (230, 230, 225)
BOXES = {
    "C1": Box(60, 60, 110, 200),
    "C2": Box(122, 60, 172, 200),
    "C3": Box(260, 70, 380, 190),
    "U1": Box(470, 90, 590, 170),
    "J1": Box(300, 290, 400, 390),
    **{f"R{n + 1}": Box(40, 270, 68, 290).moved(50 * (n % 2), 55 * (n // 2)) for n in range(5)},
}
POLARISED, LEANING = ("C3", "U1", "J1"), ("C1", "C3")


def body(name, colour=None):
    """A picture of the part, and its mask."""
    width, height = BOXES[name].size
    usual = {"C1": BLUE, "C2": BLUE, "J1": WHITE}.get(name, BLACK)
    picture, mask = (
        np.full((height, width, 3), colour or usual, "u1"),
        np.ones((height, width), "u1"),
    )
    if name == "C3":
        mask = cv2.circle(0 * mask, (60, 60), 58, 1, -1)
        cv2.ellipse(picture, (60, 60), (58, 58), 0, -25, 25, WHITE, -1)
        cv2.circle(picture, (60, 60), 40, (110, 110, 120), -1)
    elif name == "U1":
        cv2.putText(picture, "LM7", (12, 34), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (34, 34, 34), 2)
    elif name == "J1":
        picture[18:32, 20:34] = picture[18:32, 66:80] = BLACK
    elif name[0] == "R":
        picture[:, :5] = picture[:, -5:] = WHITE
    return picture, mask


def board(seed, **faults):
    """A fault is "missing", a number of quarter turns, a colour, or a shift as a list."""
    rng, image = np.random.default_rng(seed), np.full((450, 660, 3), MASK, np.uint8)
    for box in BOXES.values():
        cv2.rectangle(image, box[:2], box[2:], WHITE, 1)
        cv2.circle(image, np.int32(box.centre).tolist(), min(box.size) // 8, BLACK, -1)
    for name, box in BOXES.items():
        fault, lean = faults.get(name), rng.integers(-22, 23, 2) * (name in LEANING and seed > 0)
        lean[0] = -abs(lean[0])
        if fault != "missing":
            pictures = body(name, fault if isinstance(fault, tuple) else None)
            picture, mask = (np.rot90(p, fault if isinstance(fault, int) else 0) for p in pictures)
            where = box.moved(*(fault if isinstance(fault, list) else lean)).slices
            image[where] = np.where(mask[..., None], picture, image[where])
    return np.clip(blurred(image, 0.8) + rng.normal(0, 1.5, image.shape), 0, 255).astype(np.uint8)


def listed(name, box, polarised=False):
    size = box.width - 1, box.height - 1
    return Part(
        name=name, centre=box.centre, angle_deg=0, size_px=size, polarised=polarised, listed=True
    )


PARTS = [listed(name, box.grown(3), name in POLARISED) for name, box in BOXES.items()]


@pytest.fixture(scope="module")
def taught():
    return taught_parts(PARTS, [board(seed) for seed in range(5)])


@pytest.fixture(scope="module")
def recipe(taught):
    return taught.recipe


def test_leaning_parts_pass_and_have_no_millimetres(recipe):
    for seed in range(10, 16):
        result = examined(recipe, board(seed))
        assert result.calls == [] and not result.exclusions
    assert all(part.present and part.offset_mm is None for part in result.results.values())
    assert list(result.results) == list(BOXES)


@pytest.mark.parametrize(
    ("name", "fault", "kind"),
    [
        *((name, "missing", "missing") for name in list(BOXES)[:6]),
        *((name, 2, "reversed") for name in POLARISED),
        ("J1", 1, "rotated"),
        ("C2", (210, 170, 40), "wrong_part"),
        ("R1", (200, 160, 110), "wrong_part"),
        ("R1", [0, 11], "shifted"),
    ],
)
def test_each_fault_is_named_and_says_why(recipe, name, fault, kind):
    result = examined(recipe, board(20, **{name: fault}))
    assert result.calls == [(name, kind)]
    [defect] = result.defects
    assert defect.why and all(reason.value >= reason.limit for reason in defect.why)
    assert defect.score >= 0.5 and defect.heat_map.box.overlaps(BOXES[name])
    assert decode_image(defect.heat_map.png).max() >= 128
    assert result.results[name].present == (kind != "missing")


def test_the_proof_plants_every_part_and_catches_it(taught):
    wanted = {(name, "missing") for name in BOXES} | {(name, "reversed") for name in POLARISED}
    assert {(each.part, each.kind) for each in taught.planted if each.evidence >= 1} == wanted
    assert taught.doubts == ()
    assert [len(known.specimens) for known in taught.without(2).parts] == [4] * len(BOXES)


def test_one_taught_picture_is_enough():
    recipe = taught_parts(PARTS, [board(0)]).recipe
    assert examined(recipe, board(10)).calls == []
    faulty = board(11, C1="missing", U1=2, R1="missing")
    assert examined(recipe, faulty).calls == [
        ("C1", "missing"),
        ("R1", "missing"),
        ("U1", "reversed"),
    ]


@pytest.mark.parametrize("index", [0, 3])
def test_a_fault_on_a_taught_board_is_named_and_not_learned(index):
    faults = {"C2": "missing", "C3": 2}
    taught = taught_parts(PARTS, [board(n, **faults if n == index else {}) for n in range(5)])
    assert [doubt.split(" seems ")[0] for doubt in taught.doubts] == [
        f"In picture {index + 1}, {name}" for name in faults
    ]
    assert examined(taught.recipe, board(10, **faults)).calls == [
        ("C2", "missing"),
        ("C3", "reversed"),
    ]
    assert examined(taught.recipe, board(10)).calls == []


def test_a_part_that_no_taught_board_has_is_never_recorded_as_present():
    taught = taught_parts(PARTS, [board(seed, U1="missing") for seed in range(3)])
    result = examined(taught.recipe, board(10, U1="missing"))
    assert taught.doubts[0].endswith(": U1")
    assert not result.results["U1"].present and list(result.exclusions) == ["U1"]
    assert {each.part for each in taught.planted if each.evidence < 1} == {"U1"}


def test_a_neighbour_that_leans_over_a_part_is_no_fault_and_hides_none(recipe):
    def covered(image, x1):
        image[250:430, 200:x1] = BLACK
        return examined(recipe, image).calls

    assert covered(board(10), 360) == []
    assert covered(board(10, J1="missing"), 345) == [("J1", "missing")]
    assert [part for part, _ in covered(board(10), 410)] == ["J1"]


def test_a_part_that_no_camera_view_shows_whole_is_judged_whole(recipe):
    cores = [Box(0, 0, 320, 450), Box(320, 0, 660, 130), Box(320, 130, 660, 450)]
    faulty = board(12, C3=2, U1="missing")
    assert examined(recipe, board(12), cores=cores).calls == []
    result = examined(recipe, faulty, cores=cores)
    assert result.calls == [("C3", "reversed"), ("U1", "missing")]
    assert examined(recipe, faulty, cores=cores[::-1]) == result


def test_the_surface_detector_is_given_each_part_where_it_lies(recipe):
    image, box = board(10, C3=[-25, 20]), BOXES["C3"].moved(-25, 20)
    findings = PartDetector(recipe, recipe.scope()).look(window_of(recipe, image))
    inner = box.grown(-22).slices
    assert cv2.absdiff(findings.placed, image)[inner].mean() < 4
    assert cv2.absdiff(recipe.golden, image)[inner].mean() > 15


def test_the_sensitivity_divides_the_limits(recipe):
    image = board(10, U1=2)
    [strict] = examined(recipe, image).defects
    [lenient] = examined(replace(recipe, sensitivity=Sensitivity(recipe=0.8)), image).defects
    assert lenient.why[-1].limit == pytest.approx(strict.why[-1].limit / 0.8, abs=1e-3)


def test_a_look_and_a_tolerance_can_be_added_and_are_stored(recipe, tmp_path):
    yellow = {"C2": (210, 170, 40)}
    changed = with_look_accepted(recipe, "C2", window_of(recipe, board(10, **yellow)))
    changed = with_tolerance(replace(changed, um_per_px=50), "C1", offset_mm=0.2, rotation_deg=None)
    write_parts(changed.parts, tmp_path)
    changed = replace(changed, parts=read_parts(tmp_path))
    assert examined(changed, board(11, C1=[-20, 20], **yellow)).calls == [("C1", "shifted")]
    assert ("C2", "missing") in examined(changed, board(11, C2="missing")).calls
    with pytest.raises(BadInput, match="seems missing"):
        with_look_accepted(recipe, "C2", window_of(recipe, board(10, C2="missing")))
    with pytest.raises(BadInput, match="no scale"):
        with_tolerance(recipe, "C1", offset_mm=0.2, rotation_deg=None)


def test_real_missing_and_reversed_parts_are_named(data):
    """NanoNets' power board; its lower left quarter, for speed."""
    root, area = data / "power_board", Box(1000, 1600, 2250, 2550)
    parts = [
        part.model_copy(update={"centre": tuple(np.subtract(part.centre, area[:2]))})
        for part in read_part_list(root / "parts.csv")
        if part.name in ("27_x", "29_i", "30_i", "32_j", "45_i", "47_n", "48_n")
    ]
    sift = cv2.SIFT_create(1500)

    def features(image):
        return sift.detectAndCompute(
            cv2.resize(image, None, fx=0.25, fy=0.25, interpolation=3), None
        )

    points, wanted = features(read_image(root / "teach/1_A.jpg"))

    def aligned(path):
        others, seen = features(image := read_image(path))
        pairs = cv2.BFMatcher(crossCheck=True).match(wanted, seen)
        ends = 4 * np.array([(points[p.queryIdx].pt, others[p.trainIdx].pt) for p in pairs]) + 1.5
        place = cv2.findHomography(ends[:, 0] - area[:2], ends[:, 1], cv2.RANSAC, 4)[0]
        return cv2.warpPerspective(image, place, area.size, flags=1 | cv2.WARP_INVERSE_MAP)

    recipe = taught_parts(parts, [aligned(path) for path in sorted(root.glob("teach/*"))]).recipe
    labels, names = (
        list(csv.reader((root / "defects.csv").read_text().splitlines())),
        {p.name for p in parts},
    )
    for name in (
        "good/A_27.jpg",
        "good/B_10.jpg",
        "faulty/A_1-1.jpg",
        "faulty/A_24-24.jpg",
        "faulty/A_32-32.jpg",
    ):
        truth = [
            (part, kind)
            for file, part, kind in labels
            if name == f"faulty/{file}" and part in names
        ]
        assert examined(recipe, aligned(root / name)).calls == sorted(truth)
