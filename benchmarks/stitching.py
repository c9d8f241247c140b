"""The stitcher's error and speed beside ASHLAR and OpenCV, and how it scales to 1 Gpx."""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from aoi_core.geometry import Array, Box
from aoi_core.images import read_image, write_image
from aoi_core.threads import THREADS
from aoi_inspection.teaching.first_picture import recipe_of
from aoi_stage.planning import nominal_pose, plan_scan
from aoi_stitching.grid_files import REACH, find_grid, stitch_grid
from aoi_stitching.stitcher import Stitcher
from tests.support.bench import Bench
from tests.support.command import AOI
from tests.support.real_data import ASSEMBLED_PHOTOS, DATA, PKU_TEMPLATE
from tests.support.tiles import errors_px, rms, save, scan

PHOTOS = {"pku_01": PKU_TEMPLATE} | ASSEMBLED_PHOTOS
PEERS, PATTERN, OVERLAP = Path(__file__).with_name("peers"), "tile_{row}_{col}.png", 0.15
GRID = (4, 3)


def timed(*command: object) -> tuple[float, str]:
    start = time.monotonic()
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True)
    return time.monotonic() - start, done.stdout


def peer(*command: object) -> dict[str, Any]:
    """What it prints, and its seconds as a whole process."""
    whole, output = timed(*command)
    return json.loads(output.splitlines()[-1]) | {"whole": whole}


def median_of(count: int, work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(count):
        start = time.monotonic()
        work()
        seconds.append(time.monotonic() - start)
    return statistics.median(seconds)


def arrays_to_array(tiles: list[Array], folder: Path) -> Array:
    """The job that `cv2.Stitcher` does: no file is read, and none written."""
    places = np.array([(column, row) for row in range(GRID[1]) for column in range(GRID[0])])
    size = np.array(Box.of(tiles[0]).size)
    reach_px = round(REACH * size.max())
    with Stitcher(places * size * (1 - OVERLAP), folder, reach_px=reach_px) as stitcher:
        for index, tile in enumerate(tiles):
            stitcher.add(index, tile)
        mosaic = stitcher.mosaic(stitcher.solve())
        with ThreadPoolExecutor(THREADS) as pool:
            bands = [row[0] for row in mosaic.box.grid(mosaic.box.width, 256)]
            return np.vstack(list(pool.map(mosaic.piece, bands)))


def against_peers(name: str, photo: Array, ashlar: Path, folder: Path) -> str:
    """File to file. The tiles are as large as the photo allows."""
    size = [
        int((side - 52) / (n - (n - 1) * OVERLAP))
        for side, n in zip(Box.of(photo).size, GRID, strict=True)
    ]
    tiles, true = scan(photo, GRID, tuple(size), overlap=OVERLAP)
    files, out = save(tiles, GRID[0], folder / name), folder / "out.tif"
    layout = stitch_grid(find_grid(files, PATTERN), out, overlap=OVERLAP)
    ours = median_of(5, lambda: stitch_grid(find_grid(files, PATTERN), out, overlap=OVERLAP))
    whole = median_of(3, lambda: timed(AOI, "stitch", files, "-o", out))
    theirs = peer(ashlar, PEERS / "ashlar_grid.py", files, OVERLAP, 30, folder / "ashlar.ome.tif")
    runs = [peer(sys.executable, PEERS / "opencv_scans.py", files, out) for _ in range(3)]
    scans = sorted(runs, key=lambda run: run["seconds"])[1]
    cells = (
        f"{name}, {size[0]}x{size[1]}",
        f"{rms(errors_px(layout.positions_px, true)):.3f}",
        f"{rms(errors_px(theirs['positions'], true)):.3f}",
        f"{ours:.2f} ({whole:.2f})",
        *(f"{run['seconds'] / ours:.1f} ({run['whole'] / whole:.1f})" for run in (theirs, scans)),
        f"{scans['in_memory'] / median_of(5, lambda: arrays_to_array(tiles, folder)):.1f}",
        f"{scans['tiles']} of {len(tiles)}",
    )
    return f"| {' | '.join(cells)} |"


def through_a_calibrated_lens(photo: Array, seed: int, folder: Path) -> float:
    """The RMS error on windows of the virtual cell: turned, distorted and shifted in colour."""
    recipe = recipe_of(photo)
    bench = Bench(recipe, seed=seed, calibration_stops=64).calibrate()
    calibration, optics = bench.calibration, bench.world.optics
    bench.world.lay_board(photo, image_from_board=np.eye(3))
    pose = nominal_pose(calibration, origin_mm=bench.config.board_origin_mm, mm_per_px=0.025)
    windows = plan_scan(recipe.board, pose, calibration, mm_per_px=0.025, overlap=OVERLAP)
    expected = np.array([w.stage_mm for w in windows]) @ calibration.image_from_stage[:2, :2].T
    with Stitcher(expected, folder, reach_px=16) as stitcher:
        for index, picture in enumerate(bench.pictures(windows)):
            stitcher.add(index, picture)
        layout = stitcher.solve()
    true = [-optics.scene_from_table(camera)[:2, 2] for camera in bench.cameras_px[-len(windows) :]]
    return rms(errors_px(layout.positions_px, np.array(true)))


def loop_closure(folder: Path) -> str:
    """Going round four tiles by their measured offsets should lead back to the start."""
    layout = stitch_grid(find_grid(DATA / "tiles_zaber", PATTERN), folder / "z.tif", overlap=0.5)
    step, gaps = layout.offsets_px, []
    for n in (0, 1, 3, 4, 6, 7):
        gap = step[n, n + 1] + step[n + 1, n + 4] - step[n + 3, n + 4] - step[n, n + 3]
        gaps.append(math.hypot(*gap))
    return f"{len(step)} of 17 overlaps; loops close to {rms(gaps):.2f} px RMS, {max(gaps):.2f} max"


def large_board(photo: Array, grid: tuple[int, int], folder: Path) -> tuple[float, float, float]:
    """The Mpx, seconds and peak GB of `aoi stitch` on 5 Mpx tiles of the photo, repeated."""
    rng, size = np.random.default_rng(0), np.array((2448, 2048))
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        true = (
            np.array([(c, r) for r in range(grid[1]) for c in range(grid[0])])
            * size
            * (1 - OVERLAP)
        )
        true = np.round(true + rng.uniform(-8, 8, true.shape)).astype(int)
        for index, (x, y) in enumerate(true):
            tile = photo.take(range(y, y + size[1]), 0, mode="wrap").take(
                range(x, x + size[0]), 1, mode="wrap"
            )
            write_image(Path(scratch, "{}_{}.bmp".format(*divmod(index, grid[0]))), tile)
        os.sync()
        command = [
            AOI,
            "stitch",
            scratch,
            "--pattern",
            "{row}_{col}.bmp",
            "-o",
            f"{scratch}/out.tif",
            "--json",
        ]
        start, peak = time.monotonic(), 0
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            while process.poll() is None:
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = int(status.split("VmHWM:")[1].split()[0]) if "VmHWM" in status else peak
                time.sleep(0.05)
            seconds, rows = time.monotonic() - start, list(map(json.loads, process.stdout or ()))
    assert errors_px([(row["x"], row["y"]) for row in rows], true).max() < 0.1
    return float(np.prod(np.ptp(true, axis=0) + size)) / 1e6, seconds, peak * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ashlar", type=Path, help="the Python of an environment with ashlar")
    ashlar = parser.parse_args().ashlar
    photos = {name: read_image(DATA / path) for name, path in PHOTOS.items()}
    with tempfile.TemporaryDirectory(prefix="aoi-benchmark-") as scratch:
        folder = Path(scratch)
        print(
            "| Photo, tile | Error, px | ASHLAR's | Seconds | ASHLAR / ours | SCANS / ours "
            "| In memory | Tiles that SCANS used |"
        )
        print("|---" * 8 + "|")
        for name, photo in photos.items():
            print(against_peers(name, photo, ashlar, folder), flush=True)
        errors = [through_a_calibrated_lens(p, n, folder) for n, p in enumerate(photos.values())]
        print("\nThrough a calibrated lens, px RMS:", *(f"{error:.3f}" for error in errors))
        print("Zaber:", loop_closure(folder), flush=True)
        small, large = (
            large_board(photos["agonlight"], grid, folder) for grid in ((3, 9), (15, 19))
        )
        for mpx, seconds, gb in (small, large):
            print(f"{mpx:.0f} Mpx: {seconds:.1f} s ({seconds / small[1]:.1f} times), {gb:.2f} GB")


if __name__ == "__main__":
    main()
