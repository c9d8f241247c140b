"""Changes to a float crop that are no defect."""

import cv2
import numpy as np

from aoi_core.geometry import Array, translation
from aoi_core.images import blurred


def noise(shape: tuple[int, ...], size_px: float, rng: np.random.Generator) -> Array:
    """Smooth, and of unit deviation."""
    coarse = rng.standard_normal(
        [int(side / max(size_px, 1)) + 2 for side in shape[:2]], np.float32
    )
    field = cv2.resize(coarse, shape[1::-1], interpolation=cv2.INTER_CUBIC)
    return field / field.std()


def restyled(
    golden: Array, found: Array, defect: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Give both crops the same other colours and texture; some become black and white."""
    mix = np.eye(3)[rng.permutation(3)] if rng.random() < 0.5 else np.eye(3)
    greyness = rng.choice([0, rng.random(), 1], p=(0.35, 0.3, 0.35))
    if is_binary := greyness == 1 and rng.random() < 0.75:
        # A threshold would turn dust and other slight differences into glaring ones.
        found = np.where(defect[..., None], found, golden)
    mix = (1 - greyness) * mix + greyness * rng.dirichlet(np.ones(3) * 2)
    gain = rng.uniform(0.7, 1.7) * (rng.uniform(0.8, 1.2, 3) if greyness < 1 else np.ones(3))
    both: Array = cv2.transform(np.vstack([golden, found]), mix / 255)
    both = cv2.transform(cv2.pow(np.maximum(both, 0), rng.uniform(0.55, 1.3)), np.diag(255 * gain))
    if is_binary:
        grey = cv2.convertScaleAbs(both[: len(golden), :, 0])
        level = cv2.threshold(grey, 0, 255, cv2.THRESH_OTSU)[0]
        both = (blurred(both, 0.8) - level) * np.float32(255 / (0.4 * grey.std() + 6)) + 128
        invert = rng.random() < 0.5
    else:
        texture = noise(golden.shape, rng.uniform(1, 8), rng) * np.float32(rng.exponential(5))
        both = both + np.vstack([texture, texture])[..., None]
        invert = rng.random() < 0.1
    both = np.clip(255 - both if invert else both, 0, 255)
    return both[: len(golden)], both[len(golden) :]


def roughened(image: Array, rng: np.random.Generator) -> Array:
    """Edges wander by a pixel or two, and etching makes lines a little wider or narrower."""
    size_px, reach_px = rng.uniform(5, 40), np.float32(rng.uniform(0.2, 1.0))
    rows, columns = np.indices(image.shape[:2], np.float32)
    x, y = (axis + noise(image.shape, size_px, rng) * reach_px for axis in (columns, rows))
    image = cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    etch = cv2.dilate if rng.random() < 0.5 else cv2.erode
    return image + (etch(image, np.ones((3, 3), np.uint8)) - image) * np.float32(rng.random() ** 2)


def relit(image: Array, rng: np.random.Generator) -> Array:
    """A lamp somewhere else: shading, a sheen, and glints on the edges that face it."""
    shading = np.exp(noise(image.shape, 90, rng) * np.float32(rng.uniform(0, 0.25)))
    glare = np.maximum(noise(image.shape, rng.uniform(40, 100), rng) + 0.5, 0)
    sheen = glare * (1 + np.float32(rng.uniform(0, 0.25)) * noise(image.shape, 2, rng))
    soft = blurred(image[..., 1], 1.2)
    relief = np.maximum(np.roll(soft, tuple(rng.integers(-2, 3, 2)), (0, 1)) - soft, 0)
    light = sheen * np.float32(rng.uniform(0, 35)) + relief * glare * np.float32(rng.random() * 0.7)
    return np.minimum(image * shading[..., None] + light[..., None], 255)


def shot(image: Array, sharpness_px: float, rng: np.random.Generator) -> Array:
    """What a camera adds, and registration and light matching leave over; in 8 bits."""
    slip = translation(*rng.normal(0, (0.1, 0.3, 0.8)[rng.integers(3)], 2))[:2]
    image = cv2.warpAffine(image, slip, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    image = blurred(image, sharpness_px * rng.uniform(0.8, 1.25))
    light = np.column_stack([np.diag(rng.normal(1, 0.02, 3)), np.full(3, rng.normal(0, 1))])
    grain = (rng.random(image.shape, np.float32) - 0.5) * np.float32(rng.uniform(0, 10))
    return cv2.convertScaleAbs(np.maximum(cv2.transform(image, light) + grain, 0))
