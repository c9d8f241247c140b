"""How exactly marks are found: drawn ones beside plain line fitting, and real ones under warps."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, apply, rotation, translation
from aoi_core.images import blurred, read_image
from aoi_inference.cross.model import CrossModel
from aoi_stitching.marks.cross import find_crosses, two_lines
from aoi_stitching.marks.disc import find_discs
from aoi_stitching.marks.mark import Mark
from tests.support.marks import LOOKALIKES, cross, disc, shot
from tests.support.real_data import DATA

COUNT, SIZE, WARPS = 60, (320, 280), 10
CLEAR = {"blur": (0.6, 1.5), "contrast": (60, 150), "noise": (1, 4)}
FAINT = {"blur": (3, 7), "contrast": (12, 30), "noise": (3, 6)}
# The pictures of several marks, or of a grid, are cropped to one.
REAL = (
    ("apertus_fiducial.tif", "disc", None),
    ("openpnp_HASL.jpg", "disc", None),
    ("openpnp_nozzle/blurred-cp40.png", "disc", None),
    ("openpnp_nozzle/runout_calibration_source_1643838036484269900.png", "disc", None),
    ("openpnp_nozzle/runout_calibration_source_1643838048009492900.png", "disc", None),
    ("rpi_bottom.jpg", "disc", Box(450, 140, 560, 250)),
    ("firesight/fiducial-cam1.jpg", "disc", None),
    ("firesight/fiducial-cam2.jpg", "cross", Box(690, 80, 790, 180)),
    ("firesight/cal-grid.png", "cross", Box(281, 217, 329, 265)),
    ("firesight/cal-grid01.jpg", "cross", Box(287, 228, 335, 276)),
)


def plain_line_fitting(picture: Array) -> Array:
    """The baseline: even light, a threshold, and a line through each bar's cross-sections."""
    rows, columns = np.indices(picture.shape).reshape(2, -1)
    plane = np.column_stack([rows, columns, np.ones(picture.size)])
    light = (plane @ np.linalg.lstsq(plane, picture.ravel(), rcond=None)[0]).reshape(picture.shape)
    levels = cv2.convertScaleAbs(blurred(picture - light, 3) + 60)
    y, x = np.nonzero(cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[1])
    lines = []
    for along, across in ((x, y), (y, x)):
        counts = np.bincount(along)
        thin = np.flatnonzero((counts > 0) & (counts <= 1.5 * np.median(counts[counts > 0])))
        lines.append(np.polyfit(thin, np.bincount(along, across)[thin] / counts[thin], 1))
    (a, b), (c, d) = lines
    return np.linalg.solve([[-a, 1], [1, -c]], [b, d])


def drawn(
    shape: Callable[[np.random.Generator], object], looks: dict[str, tuple[float, float]]
) -> list[tuple[Array, Array]]:
    rng, pictures = np.random.default_rng(2026), []
    for seed in range(COUNT):
        centre, look = (
            rng.uniform(0.42, 0.58, 2) * SIZE,
            {k: rng.uniform(*v) for k, v in looks.items()},
        )
        pictures.append(
            (
                shot(shape(rng), centre, SIZE, degrees=rng.uniform(-15, 15), seed=seed, **look),
                centre,
            )
        )
    return pictures


def summary(found: Sequence[object], true: Sequence[Array]) -> str:
    errors = [
        math.dist(at, centre) for at, centre in zip(found, true, strict=True) if at is not None
    ]
    if not errors:
        return f"0 of {len(true)} | | "
    figures = (f"{figure(errors):.3f}" for figure in (np.mean, np.median, np.max))
    return " | ".join([f"{len(errors)} of {len(true)}", *figures])


def main() -> None:
    network = CrossModel()

    def locate(picture: Array, kind: str) -> tuple[float, float] | None:
        marks = find_crosses(picture, network) if kind == "cross" else iter(find_discs(picture))
        mark: Mark | None = next(marks, None)
        return mark and mark.centre

    def network_alone(picture: Array) -> Array | None:
        answers = network.nine_points(picture)
        return two_lines(max(answers, key=lambda answer: answer[0])[1])[0] if answers else None

    print("| Marks | Method | Found | Mean error, px | Median | Worst |\n" + "|---" * 6 + "|")
    for name, looks in (("Clear", CLEAR), ("Blurred, faint", FAINT)):
        pictures, true = zip(
            *drawn(lambda rng: cross(rng.uniform(50, 110), rng.uniform(4, 16)), looks), strict=True
        )
        methods = {
            "`aoi locate`": lambda picture: locate(picture, "cross"),
            "The network and two lines alone": network_alone,
            "Plain line fitting": plain_line_fitting,
        }
        for method, find in methods.items():
            print(
                f"| {name} crosses | {method} | {summary(list(map(find, pictures)), true)} |",
                flush=True,
            )
        pictures, true = zip(*drawn(lambda rng: disc(rng.uniform(15, 60)), looks), strict=True)
        discs = [locate(picture, "disc") for picture in pictures]
        print(f"| {name} discs | `aoi locate` | {summary(discs, true)} |")
    others = [
        p for shape in LOOKALIKES.values() for p, _ in drawn(lambda _, s=shape: s, CLEAR)[:10]
    ]
    wrong = sum(
        locate(picture, kind) is not None for picture in others for kind in ("disc", "cross")
    )
    print(f"\nLookalikes taken for a mark: {wrong} of {2 * len(others)}\n")

    print("| Picture | Kind | Found | Mean error, px | Median | Worst |\n" + "|---" * 6 + "|")
    rng = np.random.default_rng(2026)
    for name, kind, crop in REAL:
        photo = read_image(DATA / "fiducials" / name)
        box = crop or Box.of(photo)
        before, found, true = locate(photo[box.slices], kind), [], []
        for _ in range(WARPS):
            turn = rotation(rng.uniform(-10, 10), about=box.centre, scale=rng.uniform(0.95, 1.05))
            warp = translation(*rng.uniform(-4, 4, 2) - box[:2]) @ turn
            warped = cv2.warpPerspective(
                photo, warp, box.size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
            )
            found.append(before and locate(warped, kind))
            true.append(before and apply(warp, np.add(before, box[:2])))
        print(f"| {name.rsplit('/')[-1][-28:]} | {kind} | {summary(found, true)} |", flush=True)


if __name__ == "__main__":
    main()
