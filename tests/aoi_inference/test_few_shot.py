import numpy as np
import pytest

from aoi_core.images import read_mask, write_image
from aoi_inference.few_shot.scoring import overlaps
from aoi_sim.render.base_classes import write_base_classes
from benchmarks.learning.masks import ring_light
from tests.support.command import aoi
from tests.support.lessons import write_support


def test_five_real_masks_find_the_parts_at_other_sites(data, tmp_path):
    resistors = list(ring_light(development=True))[1]
    support = write_support(
        tmp_path / "support", [(e.image, e.mask) for e in resistors.support[:5]]
    )
    queries, paths = resistors.queries[::3], []
    for number, example in enumerate(queries):
        write_image(path := tmp_path / f"site {number}.bmp", example.image)
        paths.append(path)
    (tmp_path / "cut.png").write_bytes(b"\x89PNG")
    out = tmp_path / "out"
    run = aoi("segment", "--support", support, "--out", out, *paths, tmp_path / "cut.png", "--json")
    *good, bad = run.results
    assert run.status == 2 and bad["mask"] is None and "cut.png" in bad["error"]
    assert good == [{"file": p.name, "mask": str(out / f"{p.stem}.png")} for p in paths]
    called = [read_mask(out / f"{path.stem}.png") for path in paths]
    assert overlaps(zip(called, (e.mask for e in queries), strict=True))[0] > 0.45


def test_masks_never_overwrite_pictures_or_each_other(tmp_path):
    paths = tmp_path / "a" / "x.png", tmp_path / "b" / "x.jpg"
    run = aoi("segment", "--support", tmp_path, "--out", paths[0].parent, paths[0])
    assert run.status == 2 and "could overwrite" in run.stderr
    run = aoi("segment", "--support", tmp_path, "--out", tmp_path / "out", *paths)
    assert run.status == 2 and "one mask file" in run.stderr


def test_overlaps_are_summed_over_pictures():
    one, other = np.array([1, 1, 0, 0], bool), np.array([0, 1, 1, 0], bool)
    assert overlaps([(one, other), (one, one)]) == pytest.approx((3 / 5, 3 / 5))


def test_meta_training_moves_scale_and_shift_and_never_sees_the_six_test_classes(tmp_path):
    from aoi_inference.few_shot.transfer import load_network

    list(write_base_classes(tmp_path / "classes", designs=1))
    kinds = {path.name.split("_", 1)[1] for path in (tmp_path / "classes").iterdir()}
    assert {k for k in kinds if "made_up" not in k} == {"bridge", "foreign_object", "scratch"}
    run = aoi("train", "few-shot", tmp_path / "classes", tmp_path / "model", "--steps", 3)
    assert run.status == 0, run.stderr
    trained, shipped = load_network(str(tmp_path / "model")), load_network()
    assert trained["scales.0"].any() and trained["shifts.0"].any()
    frozen = [name for name in shipped if name.startswith("backbone/")]
    assert frozen and all(np.array_equal(trained[name], shipped[name]) for name in frozen)
