import gc
import os

from aoi_core.process import QUIET_THREADS, tune_memory

os.environ.update(QUIET_THREADS, QT_QPA_PLATFORM="offscreen")

import pytest
from hypothesis import settings

from aoi_core.images import write_image
from aoi_inference.siamese.model import SiameseModel
from aoi_inspection.teaching.options import TeachOptions
from aoi_inspection.teaching.teach import teach
from aoi_recipe.store import load_recipe, save_recipe
from aoi_sim.devices.terminal import Terminal
from aoi_sim.render.board import Renderer
from aoi_sim.render.design import write_placement
from aoi_sim.render.layout import random_design
from aoi_sim.render.parts import Process
from tests.support import postgres
from tests.support.command import aoi
from tests.support.designs import fine_design
from tests.support.real_data import DATA

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

tune_memory()


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def data():
    if "AOI_DATA" not in os.environ and not DATA.is_dir():
        pytest.skip("needs the public data sets: set AOI_DATA")
    return DATA


@pytest.fixture(scope="session")
def new_postgres_url():
    """Makes an empty database each time."""
    if "AOI_NEEDS_POSTGRES" not in os.environ and not postgres.programs():
        pytest.skip("needs PostgreSQL's initdb")
    import psycopg

    def new():
        with psycopg.connect(f"{server}postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {(name := f'test_{os.urandom(4).hex()}')}")
        return server + name

    with postgres.postgres_server() as server:
        yield new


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
    save_recipe(teach(good_files, TeachOptions(um_per_px=25)), folder)
    return folder


@pytest.fixture(scope="session")
def recipe(recipe_folder):
    return load_recipe(recipe_folder)


@pytest.fixture(scope="session")
def fine_renderer():
    """0402 chips and leads at 0.5 mm, which lie up to 20% of their width off. 1400x960 px."""
    process = Process(play=0.2, either_way=0.3)
    return Renderer(fine_design(23, (28, 19.2)), um_per_px=20, process=process)


@pytest.fixture(scope="session")
def cad_folder(fine_renderer, tmp_path_factory):
    """A recipe with CAD data, taught by the command. Its last part is not to be fitted."""
    folder, spare = tmp_path_factory.mktemp("cad"), fine_renderer.design.placements[-1].part
    good = [folder / f"{seed}.png" for seed in range(5)]
    for seed, path in enumerate(good):
        write_image(path, fine_renderer.assembled(seed, at={spare: "missing"}).image)
    write_placement(fine_renderer.design, folder / "pos.csv")
    (folder / "bom.csv").write_text(f"Designator,Comment\n{spare},DNP\n")
    files = "--placement", folder / "pos.csv", "--bom", folder / "bom.csv"
    run = aoi("teach", folder / "recipe", *good, *files)
    assert run.status == 0, run.stderr
    return folder / "recipe"


@pytest.fixture(scope="session")
def good_board(renderer):
    """Not one of the taught boards."""
    return renderer.assembled(10)


@pytest.fixture(scope="session")
def bad_board(renderer):
    return renderer.assembled(11, ["missing", "tombstone", "foreign_object"])
