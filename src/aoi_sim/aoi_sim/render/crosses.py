"""Draws cross-hairs among lookalikes, with their nine points, for training."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from aoi_core.geometry import Array, apply, rotation, translation
from aoi_core.images import blurred, write_image
from aoi_sim.render.board import Renderer
from aoi_sim.render.dome import grain
from aoi_sim.render.layout import random_design
from aoi_sim.render.scenes import FIRST_TRAINING_DESIGN

SIDE_PX = 243
FARTHEST_POINT_PX = 50
_ARMS = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])


def write_crosses(folder: Path, *, count: int) -> Iterator[None]:
    """Write `N.png`, and `points.csv` with a name and 18 coordinates a row; yield after each."""
    folder.mkdir(parents=True, exist_ok=True)
    seeds = range(FIRST_TRAINING_DESIGN, FIRST_TRAINING_DESIGN + count // 1000 + 1)
    boards = [Renderer(random_design(seed, (24, 24))).assembled(0).image for seed in seeds]
    with (folder / "points.csv").open("w", encoding="utf-8", newline="") as file:
        for number in range(count):
            rng = np.random.default_rng([FIRST_TRAINING_DESIGN, number])
            picture, points = _scene(rng, boards, has_cross=number % 5 != 1)
            write_image(folder / f"{number}.png", picture)
            csv.writer(file).writerow([f"{number}.png", *points.round(2).ravel().tolist()])
            yield


def _scene(
    rng: np.random.Generator, boards: Sequence[Array], *, has_cross: bool
) -> tuple[Array, Array]:
    arm = float(np.exp(rng.uniform(np.log(11), np.log(260))))
    reach = min(arm, FARTHEST_POINT_PX)
    centre = rng.uniform(0.6 * reach + 6, SIDE_PX - 0.6 * reach - 6, 2)
    degrees = rng.uniform(0, 90) if rng.random() < 0.6 else rng.normal(0, 3)
    picture_from_cross = translation(*centre) @ rotation(degrees)
    u, v = _axes(picture_from_cross)
    scene = _background(rng, boards)
    for _ in range(rng.choice([0, 0, 1, 3, 6]) if has_cross else rng.integers(5)):
        scene += _lookalike(rng) * rng.uniform(-1, 1)
    blur = rng.uniform(0.3, 1.2) if rng.random() < 0.4 else rng.uniform(0.01, 0.17) * min(arm, 70)
    if has_cross:
        width = min(arm, 110) * np.exp(rng.uniform(np.log(0.025), np.log(0.6)))
        # A mark on a board has a clearing round it.
        clearing = np.hypot(u, v) if rng.random() < 0.5 else np.maximum(abs(u), abs(v))
        inside = np.clip(arm * rng.uniform(1.15, 1.8) - clearing, 0, 1)
        scene += (
            inside * (rng.uniform(-0.4, 0.4) * (rng.random() < 0.4) - scene) * rng.uniform(0.7, 1)
        )
        bars = _bar(u, v, arm * rng.uniform(0.85, 1.2), width), _bar(v, u, arm, width)
        cross = blurred(np.maximum(*bars) if rng.random() < 0.7 else np.add(*bars), blur)
        scene = blurred(scene, blur) + cross / cross.max() * (
            1 + _grain(rng, 14) * rng.uniform(0, 0.15)
        )
    else:
        scene = blurred(scene, blur)
    scene += _grain(rng, rng.uniform(40, 120)) * rng.exponential(0.15)
    scene += (u * rng.normal() + v * rng.normal()) / SIDE_PX * rng.exponential(0.6)
    noise = rng.uniform(0, 1) ** 2 * min(0.1 + 0.25 * blur + arm / 200, 1.2)
    scene += rng.standard_normal(scene.shape, np.float32) * noise
    along = [(0, 0), *(direction * share for direction in _ARMS for share in (0.45, 0.9))]
    points = apply(picture_from_cross, np.array(along) * reach)
    picture = cv2.normalize(scene, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return picture, points if has_cross else points * np.nan


def _axes(picture_from_shape: Array) -> tuple[Array, Array]:
    y, x = np.ogrid[:SIDE_PX, :SIDE_PX]
    u, v = ((a * x + b * y + c).astype("f4") for a, b, c in np.linalg.inv(picture_from_shape)[:2])
    return u, v


def _bar(along: Array, across: Array, half_length: float, width: float) -> Array:
    sides = np.clip(max(width, 1) / 2 + 0.5 - abs(across), 0, 1)
    return (sides * np.clip(half_length + 0.5 - abs(along), 0, 1)).astype(np.float32)


def _grain(rng: np.random.Generator, size_px: float) -> Array:
    return grain(rng, (SIDE_PX, SIDE_PX), size_px)


def _background(rng: np.random.Generator, boards: Sequence[Array]) -> Array:
    if rng.random() < 0.65:
        return _grain(rng, rng.uniform(2, 20)) * np.float32(rng.exponential(0.05))
    board, side = boards[int(rng.integers(len(boards)))], rng.integers(200, 800)
    x, y = rng.integers(len(board) - side, size=2)
    crop = np.ascontiguousarray(board[y : y + side, x : x + side, rng.integers(3)])
    small = cv2.resize(crop, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)
    return (small - np.float32(np.median(small))) / np.float32(rng.uniform(120, 400))


def _lookalike(rng: np.random.Generator) -> Array:
    u, v = _axes(translation(*rng.uniform(0, SIDE_PX, 2)) @ rotation(rng.uniform(0, 360)))
    size = float(np.exp(rng.uniform(np.log(5), np.log(120))))
    width = size * rng.uniform(0.03, 0.4)
    shapes = (
        lambda: np.clip(size / 2 - np.hypot(u, v), 0, 1),
        lambda: np.clip(width / 2 + 0.5 - abs(np.hypot(u, v) - size), 0, 1),
        lambda: _bar(u, v, size / 2, size),
        lambda: _bar(u, v, 3 * size, width),
        lambda: np.maximum(_bar(u, v, size, width), _bar(v - size / 2, u, size / 2, width)),
        lambda: np.maximum(_bar(u - size, v, size, width), _bar(v - size, u, size, width)),
    )
    return shapes[rng.integers(len(shapes))]()
