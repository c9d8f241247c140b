"""Made-up surfaces and blemishes. A style's seed fixes its kind, and a picture's the specimen."""

import cv2
import numpy as np

from aoi_core.geometry import Array
from aoi_core.images import blurred

SIDE_PX = 160
_Y, _X = np.mgrid[:SIDE_PX, :SIDE_PX].astype(np.float32)
Rng = np.random.Generator


def _between(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _noise(rng: Rng, across_px: float, down_px: float | None = None) -> Array:
    shape = [int(SIDE_PX / px) + 3 for px in (down_px or across_px, across_px)]
    coarse = rng.standard_normal(shape, np.float32)
    return cv2.resize(coarse, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_CUBIC)


def texture(style: Rng, rng: Rng) -> Array:
    """Grain, streaks, a weave or spots, of about unit strength."""
    total = np.zeros((SIDE_PX, SIDE_PX), np.float32)
    for _ in range(3):
        kind, size, weight = style.integers(6), _between(style, 1, 12), _between(style, 0.2, 1)
        stretch, turn = _between(style, 4, 60), style.choice([0, np.pi / 2, style.uniform(0, 3)])
        if kind <= 1:
            layer = _noise(rng, size)
        elif kind <= 3:
            layer = np.rot90(_noise(rng, size**0.6, size * stretch), int(turn > 1))
        elif kind == 4:
            along, across = (np.cos(a) * _X + np.sin(a) * _Y for a in (turn, turn + np.pi / 2))
            waves = [
                np.sin(axis / (0.7 + size / 2) + rng.uniform(0, 7)) for axis in (along, across)
            ]
            layer = waves[0] + waves[1] * (stretch > 15)
        else:
            layer = np.clip(_noise(rng, size + 1) - 1.3, 0, 0.5) * (6 if stretch > 15 else -6)
        total += weight * layer
    return total


def surface(style: Rng, rng: Rng) -> Array:
    """A textured piece, perhaps with its edge and what lies beyond."""
    pieces = []
    for _ in range(2):
        colour = style.uniform(40, 200) * np.exp(style.normal(0, 0.3, 3))
        strength = _between(style, 0.02, 0.25)
        pieces.append(colour * (1 + strength * texture(style, rng))[..., None])
    layout = style.integers(3)
    if layout == 0:
        return pieces[0]
    if layout == 1:
        beyond = np.rot90(
            _X + rng.normal(0, 0.03) * _Y < rng.uniform(-20, 55), int(rng.integers(4))
        )
    else:
        beyond = _noise(rng, _between(style, 15, 70)) > 0.7
    share = blurred(beyond.astype(np.float32), _between(style, 0.5, 3))[..., None]
    return pieces[0] + share * (pieces[1] - pieces[0])


def outline(style: Rng, rng: Rng) -> Array:
    """Spots, a crack, a band or boxes."""
    kind, size = style.choice(4, p=[0.4, 0.25, 0.15, 0.2]), _between(style, 4, 32)
    stretch, ragged, most = _between(style, 1, 3), style.uniform(0, 0.4), style.integers(1, 4)
    mask = np.zeros((SIDE_PX, SIDE_PX), np.uint8)
    for _ in range(rng.integers(1, most + 1) if size < 20 else 1):
        (x, y), turn = rng.uniform(25, SIDE_PX - 25, 2), rng.uniform(0, 2 * np.pi)
        radius = size * _between(rng, 0.7, 1.4)
        if kind >= 2:
            turn = np.pi / 2 * rng.integers(4) + rng.normal(0, 0.06)
        u, v = (np.cos(a) * (_X - x) + np.sin(a) * (_Y - y) for a in (turn, turn + np.pi / 2))
        if kind == 0:
            reach = radius * (1 + ragged * _noise(rng, radius))
            mask |= np.hypot(u / stretch**0.5, v * stretch**0.5) < reach
        elif kind == 1:
            headings = turn + np.cumsum(rng.normal(0, ragged, int(4 + radius)))
            path = np.cumsum(4 * np.stack([np.cos(headings), np.sin(headings)], 1), 0)
            points = (path - path.mean(0) + (x, y)).astype(np.int32)
            cv2.polylines(mask, [points], False, 1, int(stretch * 1.5))
        elif kind == 2:
            mask |= np.abs(v + 10 * ragged * _noise(rng, 50)) < 5 + radius
        else:
            mask |= (np.abs(u) < radius * stretch**0.5) & (np.abs(v) < radius / stretch**0.5)
    return mask > 0


def blemish(picture: Array, style: Rng, rng: Rng) -> tuple[Array, Array]:
    """The picture with it, and its mask."""
    mask = outline(style, rng)
    effect, strength = style.integers(6), _between(style, 0.12, 0.9) * _between(rng, 0.7, 1.4)
    tint, sign = np.exp(style.normal(0, 0.4, 3)), style.choice([-1, -1, 1])
    grain, softness = texture(style, rng)[..., None], _between(style, 0.4, 1.6)
    if effect <= 1:
        changed = picture * np.exp(sign * strength * (1 + 0.25 * effect * grain))
    elif effect == 2:
        changed = picture * (1 + (0.1 + 0.4 * strength) * grain) * np.exp(0.2 * sign * strength)
    elif effect == 3:
        changed = blurred(picture, 4) * np.exp(0.4 * sign * strength)
    elif effect == 4:
        stuff = style.uniform(20, 220) * tint * (1 + 0.1 * grain)
        changed = picture + min(0.3 + strength, 1) * (stuff - picture)
    else:
        slope = np.gradient(blurred(mask.astype(np.float32), 2), axis=int(style.integers(2)))
        changed = picture * np.exp(strength * (6 * slope[..., None] + 0.6 * sign + 0.15 * grain))
    share = blurred(mask.astype(np.float32), softness)[..., None]
    return picture + share * (changed - picture), mask


def photographed(picture: Array, style: Rng, rng: Rng) -> Array:
    """Unevenly lit, blurred and noisy, and for half of the styles in grey."""
    light = np.exp(style.uniform(0, 0.3) * _noise(rng, 90) + rng.normal(0, style.uniform(0, 0.35)))
    picture = blurred(picture * light[..., None], style.uniform(0.3, 0.9))
    picture = picture + rng.normal(0, style.uniform(0.5, 3), picture.shape)
    if style.random() < 0.5:
        picture = np.repeat(picture.mean(axis=2, keepdims=True), 3, axis=2)
    return np.clip(picture, 0, 255).astype(np.uint8)
