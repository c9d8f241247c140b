"""One small model of each kind, trained by its command on what its renderer makes."""

import pytest

from tests.support.command import aoi


def trained(folder, kind, data, *options):
    run = aoi("train", kind, folder / data, folder / "model", *options)
    assert run.status == 0, run.stderr
    return folder


@pytest.fixture(scope="session")
def belt_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("belt")
    assert aoi("render", "belt", folder, "--count", 50).status == 0
    return trained(folder, "ensemble", "crops", "--members", 1, "--steps", 600)


@pytest.fixture(scope="session")
def matter_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("matter")
    assert aoi("render", "cubes", folder, "--count", 15).status == 0
    return trained(folder, "foreign-matter", ".", "--binary", "--steps", 400)
