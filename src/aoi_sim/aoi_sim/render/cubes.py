"""Hyperspectral cubes of a patterned substrate, with foreign matter that looks like it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from aoi_core.geometry import Array
from aoi_core.images import write_image

KNOWN = ("fibre", "flux", "film", "tape", "rubber", "paper", "resin", "flake")
UNSEEN = ("hair", "foam", "grease", "thread", "wax", "glue", "skin", "oil", "salt")
"""Numbered on from the known."""
BLACK_LEVEL, WHITE_LEVEL, REFERENCE_LINES = 200, 3400, 32
NOISE = 0.035
"""In reflectance, for a band of a camera with a hundred."""
_THIN = ("fibre", "hair", "thread", "skin")


@dataclass(frozen=True)
class Scene:
    counts: Array
    """As the camera gives them, by line, sample and band."""
    labels: Array


class CubeRenderer:
    """A push-broom camera from 400 to 1000 nm. The materials are the same for every seed."""

    def __init__(self, *, bands: int = 100, size_px: tuple[int, int] = (160, 128)) -> None:
        self.wavelengths_nm = nm = np.linspace(400, 1000, bands)
        self._size, fixed = size_px, np.random.default_rng(1)

        def bump(centre: float, width: float) -> Array:
            return np.exp(-0.5 * ((nm - centre) / width) ** 2)

        def rise(edge: float, width: float) -> Array:
            return 1 / (1 + np.exp((edge - nm) / width))

        mask = 0.08 + 0.25 * bump(530, 35) + 0.4 * rise(780, 25)
        self._product = np.stack([mask, 0.25 + 0.45 * rise(570, 25), 0.2 + 0.2 * rise(520, 60)])
        self._moods = np.stack(
            [bump(c, w) for c, w in ((450, 60), (680, 50), (820, 70), (960, 30))]
        )
        # Their absorption bands lie beyond the visible, so each has the product's own colour.
        self._absorptions = np.stack(
            [
                sum(
                    bump(fixed.uniform(700, 980), fixed.uniform(9, 22)) * share
                    for share in (1, 0.7)
                )
                for _ in KNOWN + UNSEEN
            ]
        )
        across = np.linspace(-1, 1, size_px[0])[:, None]
        lamp = 0.35 + 0.65 * bump(720, 220)
        self._light = (WHITE_LEVEL * lamp * (1 - 0.3 * (across - 0.2) ** 2)).astype(np.float32)
        self._dark = (BLACK_LEVEL + fixed.normal(0, 8, self._light.shape)).astype(np.float32)

    def references(self) -> tuple[Array, Array]:
        """Black and white."""
        rng, shape = np.random.default_rng(2), (REFERENCE_LINES, *self._light.shape)
        black, white = (
            self._exposed(np.full(shape, level, np.float32), rng, 0.2) for level in (0, 1)
        )
        return black, white

    def scene(
        self, seed: int, *, objects: int = 12, unseen: float = 0, among: Sequence[str] = UNSEEN
    ) -> Scene:
        """The share `unseen` of the objects is of the materials `among`."""
        rng, shape = np.random.default_rng([seed, 5]), self._size[::-1]
        layout = np.zeros(shape, np.uint8)
        for _ in range(shape[0] * shape[1] // 700):
            corner = rng.integers(self._size)
            extent = rng.permutation([rng.integers(2, 9), rng.integers(6, 50)])
            material = int(rng.integers(1, 3))
            cv2.rectangle(layout, corner.tolist(), (corner + extent).tolist(), material, cv2.FILLED)
        shares = cv2.GaussianBlur(np.eye(3, dtype=np.float32)[layout], (0, 0), 0.7)
        moods = np.dstack([0.05 * _field(shape, rng, rng.uniform(2, 9)) for _ in self._moods])
        reflectance = (shares @ self._product * (1 + moods @ self._moods)).astype(np.float32)
        labels = np.zeros(shape, np.uint8)
        for _ in range(objects):
            names = among if rng.random() < unseen else KNOWN
            number = (KNOWN + UNSEEN).index(names[int(rng.integers(len(names)))])
            if (cover := self._place(number, labels, rng)) is not None:
                own = self._product[number % 3 if number % 4 else 0] * rng.uniform(0.9, 1.1)
                own = own * (1 - rng.uniform(0.13, 0.26) * self._absorptions[number])
                where = cover > 0.01
                reflectance[where] += cover[where, None] * (own - reflectance[where])
        # The lamp has drifted since the references, and the surface is not flat.
        shading = (
            rng.uniform(0.92, 1.08) + 0.06 * _field(shape, rng, 25) + 0.04 * _field(shape, rng, 1.5)
        )
        return Scene(self._exposed(reflectance * shading[..., None], rng), labels)

    def _place(self, number: int, labels: Array, rng: np.random.Generator) -> Array | None:
        """How much of each pixel it covers. It is drawn four times finer, so pixels are mixed."""
        fine = np.zeros((96, 96), np.uint8)
        is_thin = (KNOWN + UNSEEN)[number] in _THIN
        axes = (rng.uniform(20, 40), rng.uniform(3.5, 5)) if is_thin else rng.uniform(6.5, 18, 2)
        centre, size = (48 + rng.random() * 4, 48 + rng.random() * 4), (2 * axes[0], 2 * axes[1])
        cv2.ellipse(fine, (centre, size, rng.uniform(0, 180)), 255, cv2.FILLED)
        small = cv2.resize(fine, (24, 24), interpolation=cv2.INTER_AREA).astype(np.float32) / 255
        for _ in range(20):
            y, x = rng.integers(np.subtract(labels.shape, 23))
            place = np.s_[y : y + 24, x : x + 24]
            if not labels[place][cv2.dilate(small, np.ones((5, 5))) > 0].any():
                labels[place][small >= 0.5] = number + 1
                cover = np.zeros(labels.shape, np.float32)
                cover[place] = cv2.GaussianBlur(small, (0, 0), 0.7)
                return cover
        return None

    def _exposed(self, reflectance: Array, rng: np.random.Generator, noise: float = 1) -> Array:
        spread = noise * NOISE * WHITE_LEVEL * 0.7 * np.sqrt(len(self.wavelengths_nm) / 100)
        grain = rng.standard_normal(reflectance.shape, np.float32) * np.float32(spread)
        return np.clip(reflectance * self._light + self._dark + grain, 0, 65535).astype(np.uint16)


def _field(shape: tuple[int, int], rng: np.random.Generator, scale_px: float) -> Array:
    """Smooth noise of unit spread."""
    coarse = rng.normal(size=[int(side / scale_px / 2) + 2 for side in shape]).astype(np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def write_envi(header: Path, counts: Array, wavelengths_nm: Array, interleave: str = "bil") -> None:
    from spectral.io import envi

    about = {"wavelength": wavelengths_nm.round(2).tolist(), "wavelength units": "nm"}
    envi.save_image(
        str(header), counts, interleave=interleave, ext=".raw", metadata=about, force=True
    )


def write_references(renderer: CubeRenderer, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, counts in zip(("black", "white"), renderer.references(), strict=True):
        write_envi(folder / f"{name}.hdr", counts, renderer.wavelengths_nm)


def write_cubes(folder: Path, *, count: int, bands: int = 100, seed: int = 0) -> Iterator[Path]:
    renderer = CubeRenderer(bands=bands)
    write_references(renderer, folder / "cubes")
    (folder / "masks").mkdir(exist_ok=True)
    (folder / "classes.txt").write_text("\n".join(KNOWN) + "\n")
    for number in range(count):
        scene, header = renderer.scene(seed * 10**6 + number), folder / f"cubes/{number:04d}.hdr"
        write_envi(header, scene.counts, renderer.wavelengths_nm)
        write_image(folder / f"masks/{number:04d}.png", scene.labels)
        yield header
