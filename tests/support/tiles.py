"""Cuts a picture into tiles at known places, as a stage and a camera would see it."""

import cv2
import numpy as np
from scipy.ndimage import fourier_shift

from aoi_core.images import write_image


def exact_cut(scene, x, y, size):
    """Shifted in the Fourier domain, which shares no interpolation error with the stitcher."""
    (left, dx), (top, dy), pad = divmod(x, 1), divmod(y, 1), 16
    left, top = int(left), int(top)
    wide = np.atleast_3d(scene)[top - pad : top + size[1] + pad, left - pad : left + size[0] + pad]
    spectrum = np.fft.rfft2(wide.astype(np.float32), axes=(0, 1))
    moved = fourier_shift(spectrum, (-dy, -dx, 0), n=wide.shape[1], axis=1)
    return np.fft.irfft2(moved, wide.shape[:2], axes=(0, 1))[pad:-pad, pad:-pad]


def scan(
    scene, grid, size, *, overlap=0.15, error_px=8, noise=2, vignetting=0.25, flicker=0.03, seed=0
):
    """The tiles in reading order, and their true top-left pixels. `grid` is columns, rows."""
    rng = np.random.default_rng(seed)
    places = np.array([(column, row) for row in range(grid[1]) for column in range(grid[0])])
    true = 17 + error_px + places * np.array(size) * (1 - overlap)
    true += rng.uniform(-error_px, error_px, true.shape)
    x, y = np.meshgrid(*(np.linspace(-1, 1, side, dtype="f4") for side in size))
    shading = (1 - vignetting * (x * x + y * y) / 2)[..., None]
    tiles = []
    for at in true:
        light = exact_cut(scene, *at, size) * shading * rng.uniform(1 - flicker, 1 + flicker)
        light += rng.standard_normal(light.shape, np.float32) * noise
        tiles.append(light.round().clip(0, 255).astype(np.uint8, order="C").squeeze())
    return tiles, true


def with_dust(tiles, seed=0):
    """The same dark specks in every tile."""
    rng, dust = np.random.default_rng(seed), np.ones(tiles[0].shape[:2], np.float32)
    for x, y in rng.integers((0, 0), dust.shape[::-1], (dust.size // 1500, 2)).tolist():
        cv2.circle(dust, (x, y), int(rng.integers(2, 5)), 0.4, -1)
    return [(tile.T * dust.T).T.astype(np.uint8) for tile in tiles]


def save(tiles, columns, folder, pattern="tile_{row}_{col}.png"):
    folder.mkdir(parents=True, exist_ok=True)
    for index, tile in enumerate(tiles):
        write_image(folder / pattern.format(row=index // columns, col=index % columns), tile)
    return folder


def errors_px(positions, true):
    """Each tile's distance from its true place, the mosaic's own origin aside."""
    difference = np.asarray(positions) - true
    return np.linalg.norm(difference - difference.mean(axis=0), axis=1)


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))
