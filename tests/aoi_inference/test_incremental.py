import os
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aoi_core.errors import BadInput, NotReady
from aoi_core.images import pictures_in, write_image
from aoi_core.revisions import learning_alone
from aoi_core.ros.calls import wait_until
from aoi_inference.incremental.classifier import Classifier, Knowledge
from aoi_inference.incremental.crops import read_classes
from aoi_inference.incremental.learning import learn, sorted_out
from aoi_inference.incremental.memory import Kept, herded
from aoi_inference.incremental.release import ClassLesson, check_nothing_lost, next_classifier
from aoi_inference.incremental.revisions import SHIPPED, WEIGHTS, read_manifest
from aoi_inference.incremental.scoring import scores, separation
from aoi_inference.incremental.statistics import Statistics
from aoi_inference.incremental.store import load_knowledge
from aoi_sim.render.board import ASSEMBLY_DEFECTS
from aoi_sim.render.crops import write_crops
from tests.support.command import AOI, aoi
from tests.support.crops import real_crops
from tests.support.lessons import write_class


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    """Crops from designs that training never saw."""
    folder = tmp_path_factory.mktemp("crops")
    list(write_crops(folder, designs=3, first=700))
    return folder


@pytest.fixture(scope="module")
def shipped():
    return load_knowledge(SHIPPED, with_memory=True)


def noise(count, seed):
    return [
        (each, None)
        for each in np.random.default_rng(seed).integers(0, 255, (count, 20, 24, 3), "u1")
    ]


def test_the_shipped_classifier_names_rendered_defects_and_no_noise(rendered, shipped, tmp_path):
    folders = [*rendered.glob("[!_]*"), write_class(tmp_path / "noise", noise(5, 0))]
    names = {k: Classifier(shipped).name(v) for k, v in read_classes(folders).items()}
    result = scores(names, shipped.classes)
    assert set(shipped.classes) == set(ASSEMBLY_DEFECTS) == names.keys() - {"noise"}
    assert result["accuracy"] > 0.88 and result["named"] > 0.8 and result["unknown_rejected"] == 1


def test_real_classes_are_added_from_their_own_crops_alone(data, tmp_path):
    taught, asked = real_crops("train"), real_crops("development")
    model, order = tmp_path / "model", ("open", "spur", "shifted_part", "solder_bridge")

    def folders(crops, split, names, count):
        return [
            write_class(tmp_path / split / name, [(f, None) for f, _ in crops[name][:count]])
            for name in names
        ]

    assert aoi("learn", model, *folders(taught, "train", order[:2], 40)).status == 0
    shutil.rmtree(tmp_path / "train")
    assert aoi("learn", model, *folders(taught, "train", order[2:], 40), "--seed", 3).status == 0
    assert len({(model / n / WEIGHTS).stat().st_size for n in ("0001", "0002")}) == 1
    manifest = read_manifest(model / "0002")
    assert (manifest.classes, manifest.seed) == (order, 3)
    assert manifest.crops == dict.fromkeys(order[2:], 40) and manifest.scores["open"][1] == 8
    memory = load_knowledge(model / "0002", with_memory=True).memory
    assert sum(each.role == "exemplar" for each in memory) == 4 * 20

    tests = folders(asked, "test", (*order, "pin_hole"), 20)
    [result] = aoi("evaluate", "classifier", model, *tests, "--json").results
    assert result["accuracy"] > 0.9 and result["auroc"] > 0.85
    run = aoi("classify", model, tests[1] / "0.png", tmp_path / "absent.png", "--json")
    named, unread = run.results
    assert run.status == 2 and "absent.png" in unread["error"]
    assert named.keys() == {"file", "class", "nearest", "novelty"} and named["nearest"] == "spur"

    again = write_class(tmp_path / "gap", [(found, None) for found, _ in taught["open"][:40]])
    run = aoi("learn", model, again)
    assert run.status == 2 and "the model has this picture as open" in run.stderr

    assert aoi("models", "rollback", model).status == 0
    assert [row["classes"] for row in aoi("models", "log", model, "--json").results] == [2, 4, 2]


def test_bad_classes_are_named_and_nothing_is_written(tmp_path):
    model, good = tmp_path / "model", write_class(tmp_path / "good", noise(4, 0))
    twin = write_class(tmp_path / "twin", noise(3, 1) + noise(1, 0))
    for folders, message in {
        (good, write_class(tmp_path / "lone", noise(1, 3) * 2)): "lone has only one picture",
        (good, twin): r"twin/3\.png is the same picture as .*good/0\.png, so it has two labels",
        (write_class(tmp_path / "Unknown", noise(3, 4)),): "name the class otherwise",
        (tmp_path,): "no pictures here",
    }.items():
        with pytest.raises(BadInput, match=message):
            next_classifier(model, ClassLesson(folders, from_shipped=True))
    with pytest.raises(BadInput, match="not a model's folder"):
        next_classifier(good, ClassLesson([twin]))
    assert not model.exists()


def test_an_unreachable_hub_is_named(tmp_path):
    folders = [write_class(tmp_path / name, noise(3, n)) for n, name in enumerate("ab")]
    offline = {"HF_HUB_CACHE": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"}
    run = subprocess.run(
        [AOI, "learn", tmp_path / "model", *folders], env=os.environ | offline, capture_output=True
    )
    assert run.returncode == 2 and b"cannot be downloaded" in run.stderr
    assert b"--backbone" in run.stderr and not (tmp_path / "model").exists()


def swapped(knowledge, one, other):
    names = {one: other, other: one}
    return replace(knowledge, classes=tuple(names.get(name, name) for name in knowledge.classes))


def test_a_revision_that_forgets_a_class_or_loses_a_confirmed_defect_is_refused(shipped):
    check_nothing_lost(shipped, shipped)
    with pytest.raises(BadInput, match=r"forget bridge.*most to scratch"):
        check_nothing_lost(shipped, swapped(shipped, "bridge", "scratch"))
    judges = [replace(v.judge, offsets=v.judge.offsets + 99) for v in shipped.views]
    doubting = replace(
        shipped,
        views=tuple(replace(v, judge=j) for v, j in zip(shipped.views, judges, strict=True)),
    )
    first = shipped.memory[0]
    confirmed = replace(shipped, memory=(Kept(first.crop, first.label, "confirmed"),))
    with pytest.raises(BadInput, match=r"confirmed bridge.*would be called unknown"):
        check_nothing_lost(confirmed, doubting)


def test_an_old_class_under_a_new_name_is_not_released(rendered, tmp_path):
    alias = shutil.copytree(rendered / "side_standing", tmp_path / "billboard")
    confirmed = write_class(tmp_path / "side_standing", [])
    for path in pictures_in(alias)[::2]:
        path.rename(confirmed / path.name)
        (alias / "golden" / path.name).rename(confirmed / "golden" / path.name)
    lesson = ClassLesson([alias], confirmed=[confirmed], from_shipped=True)
    with pytest.raises(BadInput, match=r"not released.*side_standing.*billboard"):
        next_classifier(tmp_path / "model", lesson)
    assert not list((tmp_path / "model").iterdir())


def test_a_killed_run_leaves_the_model_whole_and_free(tmp_path):
    model = shutil.copytree(SHIPPED, tmp_path / "model" / "0001").parent
    before, new = sorted(model.rglob("*")), write_class(tmp_path / "new", noise(5, 0))

    def is_learning():
        with open("/proc/locks") as locks:  # noqa: PTH123
            return f" {process.pid} " in locks.read()

    with subprocess.Popen([AOI, "learn", model, new]) as process:
        assert wait_until(is_learning, 100)
        with pytest.raises(NotReady, match="another run is learning"):
            next_classifier(model, ClassLesson([new]))
        process.kill()
    with learning_alone(model):
        assert sorted(model.rglob("*")) == before and load_knowledge(model / "0001").classes


def test_crops_given_again_count_once_and_one_golden_crop_changes_no_name(shipped, rendered):
    crops = read_classes([rendered / "bridge", rendered / "scratch"])
    alone = {
        name: [replace(crop, golden=None) for crop in each[1:]] for name, each in crops.items()
    }
    first = learn(Knowledge(shipped.weights), alone, is_trained=True)
    assert sorted_out(first, alone)[1:] == ([], [])
    second = learn(first, {"bridge": crops["bridge"][:1]}, is_trained=True)
    assert not Classifier(second).nearest(crops["bridge"]).paired.any()
    third = learn(second, crops, is_trained=True)
    assert Classifier(third).nearest(crops["bridge"]).paired.all()
    assert [k for k in third.memory if k.role == "held_out"] == [
        k for k in first.memory if k.role == "held_out"
    ]


def test_a_damaged_revision_is_refused(tmp_path):
    revision = shutil.copytree(SHIPPED, tmp_path / "0001")
    write_image(revision / "memory.jpg", noise(1, 0)[0][0])
    with pytest.raises(BadInput, match="damaged"):
        load_knowledge(revision)


@given(st.integers(0, 999), st.integers(2, 5))
def test_statistics_follow_a_linear_drift_and_add_up(seed, classes):
    rng = np.random.default_rng(seed)
    labels, counts = np.repeat(np.arange(classes), 60), np.full(classes, 60)
    before = (rng.normal(0, 1, (classes, 6))[labels] + rng.normal(0, 1, (len(labels), 6))).astype(
        "f4"
    )
    after = (before @ (np.eye(6) + rng.normal(0, 0.2, (6, 6))) + 3).astype("f4")
    carried = Statistics.of(before, labels, counts).carried_over(
        before[::3], after[::3], labels[::3]
    )
    truth = Statistics.of(after, labels, counts)
    assert np.abs(carried.means - truth.means).max() < 0.25
    assert np.linalg.norm(carried.scatter - truth.scatter) < 0.35 * np.linalg.norm(truth.scatter)
    halves = [Statistics.of(after[n::2], labels[n::2], counts // 2) for n in (0, 1)]
    assert np.allclose(halves[0].joined(halves[1]).means, truth.means, atol=1e-4)


def test_exemplars_cover_each_way_that_a_class_looks():
    looks = np.repeat([0, 1, 2], [70, 20, 10])
    vectors = np.eye(3)[looks] + np.random.default_rng(0).normal(0, 0.03, (100, 3))
    assert np.bincount(looks[herded(vectors, 10)]).tolist() == [7, 2, 1]


def test_separation_of_known_and_unknown():
    assert separation(np.arange(100), np.array([49.5, 200])) == (0.75, 0.5)
