"""The sets of good and defective pictures on which the cell is compared with its peers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aoi_core.geometry import Array, Box
from aoi_core.images import read_image, write_image
from aoi_inspection.comparison import shared_part
from aoi_inspection.teaching.first_picture import recipe_of
from aoi_sim.render.board import ASSEMBLY_DEFECTS, Renderer
from aoi_sim.render.design import write_placement
from aoi_sim.render.parts import Process
from tests.support.designs import fine_design
from tests.support.edits import with_parts_spoiled
from tests.support.real_data import DATA, repeat_photos, same_site_pairs

EDITS_A_PICTURE, EDITED_COPIES = 12, 1
DEVELOPMENT_PAIRS = 10


@dataclass(frozen=True)
class Test:
    picture: Array
    is_good: bool
    defects: Sequence[Box] = ()
    """Where the set is scored by defect, and not by picture."""


@dataclass(frozen=True)
class Case:
    good: Sequence[Path]
    tests: Sequence[Test]
    peer_pixels: int
    """The size at which PatchCore sees the board."""
    placement: Path | None = None


def bench_photos(folder: Path) -> Iterator[Case]:
    photos = repeat_photos()
    for fold in range(3):
        tests, held_out = [], list(photos)[fold::3]
        for number, path in enumerate(held_out):
            tests.append(Test(photo := read_image(path), True))
            for copy in range(EDITED_COPIES):
                seed = (3 * fold + number) * EDITED_COPIES + copy
                picture, edits = with_parts_spoiled(
                    photo, photos[path], seed=seed, count=EDITS_A_PICTURE
                )
                tests.append(Test(picture, False, [box for _, box in edits]))
        yield Case([path for path in photos if path not in held_out], tests, 512**2)


def rendered(folder: Path) -> Iterator[Case]:
    renderer = Renderer(fine_design(410, (26, 18)), um_per_px=15, process=Process(play=0.2))
    good = [folder / f"rendered_{seed}.png" for seed in range(5)]
    for seed, path in enumerate(good):
        write_image(path, renderer.assembled(seed).image)
    write_placement(renderer.design, folder / "placement.csv")
    boards = (renderer.assembled(5 + n, ASSEMBLY_DEFECTS * (n % 2)) for n in range(10))
    tests = [Test(b.image, not b.defects, [defect.box for defect in b.defects]) for b in boards]
    yield Case(good, tests, 600**2, folder / "placement.csv")


def _numbered(folder: str, pattern: str = "*") -> list[Path]:
    paths = (DATA / "aws_objects" / folder).glob(pattern)
    return sorted(paths, key=lambda path: int(path.stem.split("-")[-1]))


def _objects(taught: Sequence[Path], good: Sequence[Path], bad: Sequence[Path]) -> Case:
    return Case(taught, [Test(read_image(path), path in good) for path in [*good, *bad]], 256**2)


def toys(folder: Path) -> Iterator[Case]:
    """The pictures that are left out here served for development."""
    good = _numbered("aliens/normal")
    yield _objects(good[::3], good[2::3], _numbered("aliens/anomaly")[1::2])


def cookies(folder: Path) -> Iterator[Case]:
    """The pictures that are left out here served for development."""
    training, test = "cookies/training-images", "cookies/test-images"
    bad = _numbered(training, "anomaly*")[1::2] + _numbered(test, "*anomaly*")
    yield _objects(_numbered(training, "normal*")[:20], _numbered(test, "*normal*"), bad)


def ring_light(folder: Path) -> Iterator[Case]:
    """One crop is the good board, cut to what both show. The other is tested, also with an edit."""
    for number, (first, second, chips) in enumerate(same_site_pairs()):
        if number >= DEVELOPMENT_PAIRS:
            golden, found = read_image(first), read_image(second)
            shared = shared_part(recipe_of(golden), found).grown(-4)
            write_image(
                path := folder / f"site_{number}.png", np.ascontiguousarray(golden[shared.slices])
            )
            inner = [box for box in chips if box.intersection(Box.of(found).grown(-60)) == box]
            edited, edits = with_parts_spoiled(found, inner, seed=number, count=1, body=1)
            yield Case([path], [Test(found, True), *[Test(edited, False)] * len(edits)], 320**2)


SETS = {
    "Bench photos": bench_photos,
    "Rendered": rendered,
    "Toys": toys,
    "Cookies": cookies,
    "Ring-light pairs": ring_light,
}
