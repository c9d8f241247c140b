import os

# As in the `aoi` command: BLAS threads only slow these small arrays down.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import settings

from aoi_core.images import write_image
from aoi_inference.siamese.model import SiameseModel
from aoi_recipe.recipe import load_recipe, save_recipe
from aoi_recipe.teaching import teach
from aoi_sim.devices.terminal import Terminal
from aoi_sim.render.board import Renderer
from aoi_sim.render.layout import random_design
from tests.support.real_data import DATA

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    if "AOI_DATA" not in os.environ and not DATA.is_dir():
        pytest.skip("needs the public data sets: set AOI_DATA")
    return DATA


@pytest.fixture
def plug(tmp_path):
    """Puts an emulated controller on a serial port."""
    terminals = []

    def plug_in(controller):
        terminals.append(Terminal(controller, tmp_path / f"{len(terminals)}.tty"))
        return terminals[-1]

    yield plug_in
    for terminal in terminals:
        terminal.close()


@pytest.fixture(scope="session")
def model():
    return SiameseModel()


@pytest.fixture(scope="session")
def renderer():
    """Boards of 1280x1040 px, of a design that the shipped network never saw."""
    return Renderer(random_design(21, (32, 26)))


@pytest.fixture(scope="session")
def good_files(renderer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("good")
    paths = [folder / f"good_{seed}.png" for seed in range(5)]
    for seed, path in enumerate(paths):
        write_image(path, renderer.assembled(seed).image)
    return paths


@pytest.fixture(scope="session")
def recipe_folder(good_files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipe")
    save_recipe(teach(good_files, um_per_px=25), folder)
    return folder


@pytest.fixture(scope="session")
def recipe(recipe_folder):
    return load_recipe(recipe_folder)


@pytest.fixture(scope="session")
def good_board(renderer):
    """Not one of the taught boards."""
    return renderer.assembled(10)


@pytest.fixture(scope="session")
def bad_board(renderer):
    return renderer.assembled(11, ["missing", "tombstone", "foreign_object"])
