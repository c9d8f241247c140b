"""Commissioning through the running graph, and what a cell does with its stored calibration."""

import shutil

import pytest
from sensor_msgs.msg import CameraInfo

from aoi_bringup.ros.running import running_cell
from aoi_camera.calibration.stored import load_calibration
from aoi_core.errors import DeviceFault, NotReady
from aoi_core.geometry import translation
from aoi_core.images import read_image
from tests.support.command import aoi
from tests.support.graph import is_still_and_dark, listening, stored


@pytest.fixture(scope="module")
def commissioned(describe, pictures, tmp_path_factory):
    folder, infos = tmp_path_factory.mktemp("commissioned"), []
    file = describe(folder, cell={"on_start": "wait"}, virtual={"board": pictures[0]})
    with running_cell(file, folder) as cell:
        with pytest.raises(NotReady, match="not calibrated"):
            cell.client.reset()
        refused, _ = cell.client.inspect("early")
        focus = aoi("focus", folder / "cell.yaml", "--shots", 2, "--json")
        calibrate = aoi("calibrate", folder / "cell.yaml", "--json")
        assert is_still_and_dark(cell.client)
        with listening(cell.client, CameraInfo, "camera/camera_info", infos.append):
            _, scan_id = cell.client.inspect("good")
    return folder, refused, focus, calibrate, infos, stored(folder, scan_id)


def test_a_cell_inspects_only_once_it_is_calibrated(commissioned):
    folder, refused, focus, calibrate, infos, record = commissioned
    assert "not calibrated; run `aoi calibrate`" in refused.reason
    assert [line["score"] > 10 for line in focus.results] == [True, True]
    printed = {row["name"]: row["value"] for row in calibrate.results}
    assert printed["scale by the stage"] == pytest.approx(25, rel=0.012)
    assert 0 < printed["lens residual"] < 0.1
    assert read_image(folder / "calibration" / "0001" / "residuals.png").std() > 10
    calibration = load_calibration(folder / "calibration").calibration
    assert record.result.verdict == "pass"
    assert record.provenance.calibration_revision == calibration.revision
    assert list(infos[-1].d) == calibration.lens.distortion.tolist()


def test_after_a_restart_the_calibration_holds_until_the_light_drifts(
    commissioned, describe, pictures, tmp_path
):
    shutil.copytree(commissioned[0] / "calibration", tmp_path / "calibration")
    settings = {"on_start": "reset", "drift_check_s": 0}
    file = describe(tmp_path, cell=settings, virtual={"board": pictures[0]})
    with running_cell(file, tmp_path) as cell:
        assert cell.client.inspect("good")[0].verdict == "pass"
        # The white tile gets covered while the cell runs.
        over_the_tile = translation(0, 3 * 576)
        cell.client.load_board(pictures[0], image_from_board=over_the_tile @ translation(600, 500))
        assert cell.client.inspect("good")[0].reason.startswith("drift: the red ring gives")
        with pytest.raises(DeviceFault, match="drift"):
            cell.client.reset()
        assert cell.client.inspect("good")[0].reason.startswith("drift: ")
