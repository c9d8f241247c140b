import json
import shutil
from contextlib import closing

import numpy as np
import pytest
import torch

from aoi_bringup.checkup import file_probes, finding_of
from aoi_bringup.ros.running import running_graph
from aoi_bringup.stations import MatterFile, graph_of, read_any_file
from aoi_cell.inbox import Inbox
from aoi_cell.records.search import Filter, find_boards
from aoi_cell.records.store import Records
from aoi_core.errors import BadInput
from aoi_core.geometry import Box
from aoi_core.ros.calls import wait_until
from aoi_core.schema import write_yaml
from aoi_inference.config import MatterConfig
from aoi_inference.foreign_matter import objects
from aoi_inference.foreign_matter.cubes import Cube, Reflectance, cubes_in, open_cube, read_cube
from aoi_inference.foreign_matter.examples import Example
from aoi_inference.foreign_matter.model import MatterModel
from aoi_inference.foreign_matter.network import CentralDifference, FourierUnit
from aoi_inference.foreign_matter.tiles import probability_rows
from aoi_inference.foreign_matter.training import components_of, fit_spectra, train
from aoi_inference.history import manifest_of, roll_back
from aoi_inference.runtime import MANIFEST
from aoi_inspection.editing import with_matter
from aoi_inspection.pictures import PictureInspector
from aoi_recipe.store import load_recipe, save_recipe
from aoi_sim.render.cubes import CubeRenderer, write_envi, write_references
from tests.support.command import aoi


@pytest.mark.parametrize("interleave", ["bil", "bip", "bsq"])
def test_each_interleave_is_read_and_corrected(tmp_path, interleave):
    share, nm = np.random.default_rng(0).random((7, 5, 4)), np.arange(4.0)
    black, span = np.full((3, 5, 4), 100), 1000 + 200 * np.arange(20).reshape(1, 5, 4)
    for name, counts in (("Dark", black), ("white", black + span), ("a", 100 + share * span)):
        write_envi(tmp_path / f"{name}.hdr", counts.astype(">u2"), nm, interleave)
    for name in ("a.hdr", "a.raw"):
        assert open_cube(tmp_path / name).rows(2, 6) == pytest.approx(share[2:6], abs=1e-3)


def test_a_real_cube_is_read_and_another_cameras_dark_frame_is_refused(data):
    folder = data / "hsi_envi_plantcv"
    cube, dark = (
        read_cube(folder / name) for name in ("corn-kernel-hyperspectral.raw", "darkReference")
    )
    assert cube.values.shape == (31, 43, 580) and cube.wavelengths_nm[0] == 366.551
    assert np.corrcoef(cube.values[..., 300].ravel(), cube.values[..., 301].ravel())[0, 1] > 0.99
    with pytest.raises(BadInput, match="978 bands, but the cube has 580"):
        Reflectance(cube, dark, dark)


@pytest.mark.parametrize("size", [(1, 1), (48, 48), (49, 97), (150, 800)])
def test_tiles_cover_a_cube_exactly_and_read_each_line_once(size):
    channels, asked = np.random.default_rng(0).random((*size, 2)), []

    def channels_of(start, end):
        asked.extend(range(start, end))
        return channels[start:end]

    strips = [strip for _, strip in probability_rows(lambda tiles: tiles, channels_of, size)]
    assert np.array_equal(np.concatenate(strips, 1), channels.transpose(2, 0, 1))
    assert asked == list(range(size[0]))


def test_the_two_convolutions_are_what_their_names_say():
    assert CentralDifference(2, theta=1)(torch.ones(1, 2, 5, 5))[..., 1:-1, 1:-1].abs().max() < 1e-6
    unit, features = FourierUnit(2, 8).eval(), torch.randn(1, 2, 8, 8)
    waves = torch.fft.fft2(features, norm="ortho").flatten(2)
    mixed = torch.complex(*unit.mix(torch.cat([waves.real, waves.imag], 1)).chunk(2, 1))
    assert torch.allclose(
        unit(features), torch.fft.ifft2(mixed.view(1, 2, 8, 8), norm="ortho").real, atol=1e-4
    )


def test_kinds_that_touch_stay_two_and_a_wrong_class_is_both_errors():
    truth = np.array([[1, 1, 2, 2, 0, 2]])
    found = objects.objects_in(np.array([[1, 1, 2, 2, 2, 1]]), (truth > 0) * 1.0)
    assert objects.tally(found, truth) == {"objects": 3, "misses": 1, "false_alarms": 1}
    assert [each.label for each in objects.large_enough(found, [2, 3])] == [1]


def test_matter_is_found_and_no_bad_input_is_clean(matter_folder, tmp_path):
    renderer = CubeRenderer()
    nm, scene, clean = (
        renderer.wavelengths_nm,
        renderer.scene(9999),
        renderer.scene(9998, objects=0).counts,
    )
    write_references(renderer, tmp_path)
    gap = clean.copy()
    gap[50] = 0
    cubes = {
        "dirty": (scene.counts, nm, None),
        "clean": (clean, nm, None),
        "cut": (clean, nm, "truncated"),
        "fewer": (clean[..., 1:], nm[1:], "100 bands, but the cube has 99"),
        "shifted": (clean, nm + 30, "is at 400 nm, but that of the cube is at 430"),
        "narrow": (clean[:, 1:], nm, "samples a line"),
        "unlit": (
            np.random.default_rng(0).normal(200, 60, clean.shape).astype("f4"),
            nm,
            "unlike the taught",
        ),
        "gap": (gap, nm, "line 51 is blank"),
        "nan": (np.where(np.arange(100) == 7, np.nan, clean).astype("f4"), nm, "not numbers"),
        "equal/a": (clean, nm, "no brighter than the black"),
        "bare/a": (clean, nm, "unlike the taught"),
        "bare/fewer": (clean[..., 1:], nm[1:], "99 bands, but the model has 100"),
    }
    for name, (counts, wavelengths, _) in cubes.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        write_envi(tmp_path / f"{name}.hdr", counts, wavelengths)
    for name in ("black", "white"):
        write_envi(tmp_path / f"equal/{name}.hdr", renderer.references()[0], nm)
    (tmp_path / "cut.raw").write_bytes((tmp_path / "cut.raw").read_bytes()[:-2])
    paths = [tmp_path / f"{name}.hdr" for name in cubes]
    run = aoi(
        "foreign-matter", matter_folder / "model", *paths, "--out", tmp_path / "out", "--json"
    )
    assert run.status == 2 and run.verdicts == ["fail", "pass", *["error"] * 10]
    for result, (_, _, cause) in zip(run.results[2:], list(cubes.values())[2:], strict=True):
        assert cause in result["reason"]
    boxes = [Box(*defect["box"]) for defect in run.results[0]["defects"]]
    true = objects.objects_in(scene.labels, scene.labels > 0)
    assert (
        sum(any(map(each.box.overlaps, boxes)) for each in true)
        >= 0.75 * len(true)
        >= 0.7 * len(boxes)
    )
    assert (tmp_path / "out/dirty.found.png").exists()


def test_a_model_is_rolled_back_step_by_step(matter_folder, tmp_path):
    for seed in (1, 2, 3):
        revision = shutil.copytree(matter_folder / "model/0001", tmp_path / f"000{seed}")
        write_yaml(revision / MANIFEST, manifest_of(revision).model_copy(update={"seed": seed}))
    for seed in (2, 1):
        assert roll_back(tmp_path) == (model := MatterModel(tmp_path)).folder
        assert (model.manifest.seed, model.manifest.change) == (seed, f"goes back to {seed}")
    with pytest.raises(BadInput, match="no way back"):
        roll_back(tmp_path)


def test_a_recipe_names_foreign_matter_by_its_three_lights(
    recipe, renderer, model, matter_folder, tmp_path
):
    def stained(seed, count):
        image, rng = renderer.assembled(seed).image.copy(), np.random.default_rng(seed)
        labels = np.zeros(image.shape[:2], np.int8)
        for y, x in rng.integers(100, 900, (count, 2)):
            image[y : y + 14, x : x + 14], labels[y : y + 14, x : x + 14] = (230, 40, 230), 1
        return image, labels

    boards = [stained(seed, 30) for seed in (1, 2)]
    examples = [
        Example(Reflectance(Cube("", image[:500, :500])), labels[:500, :500])
        for image, labels in boards
    ]
    train(examples, ["ink"], tmp_path / "model", steps=50)
    with pytest.raises(BadInput, match="100 bands"):
        with_matter(recipe, matter_folder / "model")
    save_recipe(with_matter(recipe, tmp_path / "model"), tmp_path / "recipe")
    shutil.rmtree(tmp_path / "model")
    image, _ = stained(10, 1)
    result = PictureInspector(load_recipe(tmp_path / "recipe"), model).inspect("b", image)
    assert [defect.kind for defect in result.defects] == ["ink"]


def test_the_station_takes_each_cube_from_its_folder_into_the_records(matter_folder):
    file = read_any_file(matter_folder / "station.yaml")
    faster = file.foreign_matter.model_copy(update={"settle_s": 0.1})
    file = file.model_copy(
        update={"virtual": file.virtual.model_copy(update={"count": 2}), "foreign_matter": faster}
    )
    (matter_folder / "inbox").mkdir()
    (matter_folder / "inbox/broken.hdr").write_text("ENVI")
    with (
        running_graph(graph_of(file, matter_folder)),
        closing(Records(matter_folder / "records.sqlite")) as records,
    ):
        assert wait_until(lambda: len(list(find_boards(records, Filter()))) == 3, 90)
        stored = {b.board: records.get(b.scan_id).result for b in find_boards(records, Filter())}
    truth = [json.loads(line) for line in (matter_folder / "truth.jsonl").read_text().splitlines()]
    verdicts = {row["cube"]: "fail" if row["classes"] else "pass" for row in truth}
    assert {name: result.verdict for name, result in stored.items()} == verdicts | {
        "broken.hdr": "error"
    }
    assert stored["cube_000001.hdr"].defects[0].crops
    assert sorted(path.name for path in matter_folder.glob("inspected/*/*.hdr")) == [
        "broken.hdr",
        "cube_000001.hdr",
    ]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig"])
def test_a_folder_as_a_camera_writes_it_is_read(tmp_path, encoding):
    for name, level in (("DARKREF_white.1", 100), ("WHITEREF_white.1", 300), ("white.1", 150)):
        write_envi(tmp_path / f"{name}.hdr", np.full((2, 3, 4), level, "u2"), np.arange(4.0))
    header = tmp_path / "white.1.hdr"
    header.write_text(header.read_text() + "description = {25 °C}\n", encoding)
    for name in ("white.1.png", "orphan.raw"):
        (tmp_path / name).touch()
    assert cubes_in(tmp_path) == [tmp_path / "orphan.raw", header]
    assert open_cube(header).rows(0, 2) == pytest.approx(0.25)


def test_a_cube_that_is_saved_under_the_name_of_the_one_in_hand_is_kept(tmp_path):
    config = MatterConfig(
        model="", inbox=tmp_path / "in", done=tmp_path / "done", keep_passed=False, settle_s=0.01
    )
    inbox = Inbox(config)
    write_envi(tmp_path / "in/a.hdr", np.full((2, 3, 4), 1, "u2"), np.arange(4.0))
    assert wait_until(inbox.take, 10)
    write_envi(tmp_path / "in/a.hdr", np.full((2, 3, 4), 2, "u2"), np.arange(4.0))
    assert read_cube(Inbox(config).take()).values.max() == 1
    inbox.put_away("scan", has_passed=True)
    assert wait_until(inbox.take, 10) and read_cube(inbox.take()).values.max() == 2


def noise_with_a_patch(top):
    values = np.random.default_rng(0).normal(0.5, 0.01, (150, 150, 8)).astype("f4")
    labels = np.zeros((150, 150), np.int8)
    values[top : top + 40, 50:90, 3], labels[top : top + 40, 50:90] = 5, 1
    return Example(Reflectance(Cube("", values)), labels)


@pytest.mark.parametrize("top", [5, 100])
def test_a_spot_as_faint_as_the_noise_stands_out_in_the_local_mean(top):
    spectra = fit_spectra([example := noise_with_a_patch(top)], ["a"], 0)
    values = example.cube.cube.values
    np.testing.assert_allclose(
        components_of(example, spectra), spectra.components(values), 1e-3, 1e-3
    )
    values[60:80, 110:130, 3] += 0.01
    pooled = spectra.components(values)[..., -1]
    # Eight bands of unit noise, and the 13 pixels that count in the mean.
    assert pooled[60:80, 10:30].mean() == pytest.approx(8, abs=2)
    assert pooled[62:78, 112:128].mean() == pytest.approx(8 + 13, abs=6)


def test_masks_with_no_clean_product_to_speak_of_are_named():
    example = noise_with_a_patch(5)
    example.labels[::6, ::6] = example.labels[-1] = example.labels[:, -1] = 1
    with pytest.raises(BadInput, match="nothing of the clean product"):
        fit_spectra([example], ["a"], 0)


@pytest.mark.parametrize(("bands", "cause"), [(100, "for 100 bands"), (7, "the model has 100")])
def test_the_doctor_tries_the_references_against_the_model(matter_folder, tmp_path, bands, cause):
    write_references(CubeRenderer(bands=bands), tmp_path)
    file = MatterFile(foreign_matter={"model": matter_folder / "model", "inbox": tmp_path})
    finding = finding_of("model", dict(file_probes(file))["model"])
    assert finding.is_well == (bands == 100) and cause in finding.detail
