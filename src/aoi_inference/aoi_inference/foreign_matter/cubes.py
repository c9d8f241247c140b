"""Cubes of any number of bands, and their correction by a black and a white reference."""

import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aoi_core.errors import BadInput, NotInspectable, check_is_file
from aoi_core.files import by_numbers
from aoi_core.geometry import Array
from aoi_core.images import pictures_in, read_pixels

MAX_BANDS, MAX_PIXELS, MAX_HEADER_BYTES = 2048, 100_000_000, 1_000_000
WAVELENGTH_TOLERANCE_NM = 2.0
DEAD_SHARE = 0.01
_DATA_SUFFIXES = ("", ".raw", ".img", ".dat", ".bin", ".bil", ".bip", ".bsq", ".hyspex")
_AXES = {"bip": "yxb", "bil": "ybx", "bsq": "byx"}
_MICROMETRES = ("um", "?m", "micrometers", "microns")
REFERENCES = {"black": ("black", "dark", "darkreference"), "white": ("white", "whitereference")}
"""The names by which they are found beside a cube."""
_OWN = {"black": "darkref_", "white": "whiteref_"}
"""Before a cube's name, for references of its own."""


@dataclass(frozen=True)
class Cube:
    name: str
    values: Array
    """By line, sample and band. Of a file, they are read as they are needed."""
    wavelengths_nm: tuple[float, ...] = ()


def read_cube(path: Path) -> Cube:
    """ENVI, by its header or its data; a colour picture; or a folder with one for each light."""
    if path.is_dir():
        layers = [
            read_pixels(file) for file in sorted(pictures_in(path), key=by_numbers)[: MAX_BANDS + 1]
        ]
        if not 0 < len(layers) <= MAX_BANDS or len({layer.shape[:2] for layer in layers}) > 1:
            raise BadInput(f"{path}: expected 1 to {MAX_BANDS} pictures of one size, one a light")
        return Cube(str(path), np.dstack(layers))
    if header := header_of(path):
        return _read_envi(header)
    return Cube(str(path), np.atleast_3d(read_pixels(path)))


def header_of(path: Path) -> Path | None:
    if path.suffix.lower() == ".hdr":
        return path
    if path.suffix.lower() not in _DATA_SUFFIXES:
        return None
    return _sibling(path, f"{path.name}.hdr", f"{path.stem}.hdr") or path.with_suffix(".hdr")


def data_of(header: Path) -> Path | None:
    return _sibling(header, *(header.stem + suffix for suffix in _DATA_SUFFIXES))


def _sibling(path: Path, *names: str) -> Path | None:
    spellings = (
        name.removesuffix(end) + case(end)
        for name in names
        for end in [Path(name).suffix]
        for case in (str.lower, str.upper)
    )
    return next(
        (file for each in (*names, *spellings) if (file := path.with_name(each)).is_file()), None
    )


def _read_envi(header: Path) -> Cube:
    from spectral.io import envi

    check_is_file(header)
    try:
        if header.stat().st_size > MAX_HEADER_BYTES:
            raise BadInput(f"{header}: too large for an ENVI header")
        # `spectral` reads only the locale's encoding, and all that counts in a header is ASCII.
        text = header.read_text("utf-8-sig", "replace").replace("µ", "u").encode("ascii", "replace")
        with tempfile.NamedTemporaryFile() as plain, warnings.catch_warnings(action="ignore"):
            Path(plain.name).write_bytes(text)
            said = {"byte order": "0"} | envi.read_envi_header(plain.name)
        envi.check_compatibility(said)
        layout, axes = envi.gen_params(said), _AXES[said["interleave"].strip().lower()]
        in_um = str(said.get("wavelength units", "")).lower() in _MICROMETRES
        wavelengths = tuple(
            float(each) * (1000 if in_um else 1) for each in said.get("wavelength", ()) if each
        )
    except OSError as error:
        raise BadInput(f"{header}: cannot read it ({error.strerror})") from None
    except (envi.EnviException, KeyError, ValueError, TypeError, AttributeError) as error:
        raise BadInput(f"{header}: not a usable ENVI header ({error})") from None
    sizes, kind = {"y": layout.nrows, "x": layout.ncols, "b": layout.nbands}, np.dtype(layout.dtype)
    if (
        min(sizes.values()) < 1
        or layout.offset < 0
        or sizes["b"] > MAX_BANDS
        or sizes["x"] * sizes["y"] > MAX_PIXELS
        or kind.kind == "c"
    ):
        raise BadInput(
            f"{header}: a cube has 1 to {MAX_BANDS} real bands of up to {MAX_PIXELS // 10**6} Mpx"
        )
    if len(wavelengths) not in (0, sizes["b"]):
        raise BadInput(f"{header}: it has {sizes['b']} bands, but {len(wavelengths)} wavelengths")
    if not (data := data_of(header)):
        raise BadInput(f"{header}: its data file, such as {header.stem}.raw, is not beside it")
    shape = tuple(sizes[axis] for axis in axes)
    needed, size = layout.offset + int(np.prod(shape)) * kind.itemsize, data.stat().st_size
    if size != needed:
        how = "truncated" if size < needed else "longer than its header says"
        raise BadInput(f"{data}: {how}; it has {size:,} bytes, and the header describes {needed:,}")
    values = np.memmap(data, kind, "r", layout.offset, shape)
    return Cube(str(header), values.transpose([axes.index(axis) for axis in "yxb"]), wavelengths)


def check_bands(cube: Cube, count: int, wavelengths_nm: tuple[float, ...], *, of: str) -> None:
    if (bands := cube.values.shape[2]) != count:
        raise BadInput(f"{cube.name}: {bands} bands, but {of} has {count}")
    if cube.wavelengths_nm and wavelengths_nm:
        apart = np.abs(np.subtract(cube.wavelengths_nm, wavelengths_nm)) > WAVELENGTH_TOLERANCE_NM
        if apart[band := int(apart.argmax())]:
            raise BadInput(
                f"{cube.name}: band {band + 1} is at {cube.wavelengths_nm[band]:g} nm, but that of "
                f"{of} is at {wavelengths_nm[band]:g}"
            )


class Reflectance:
    """(I - black) / (white - black). A cube without references is taken to be corrected already."""

    def __init__(self, cube: Cube, black: Cube | None = None, white: Cube | None = None) -> None:
        self.cube, self.shape = cube, cube.values.shape
        self._black: Array | None = None
        if (black is None) != (white is None):
            raise BadInput(f"{cube.name}: it has a {'black' if black else 'white'} reference alone")
        if black and white:
            self._black = self._fitted(black)
            self._gain = self._gain_of(self._fitted(white) - self._black, white.name)

    def rows(self, start: int, end: int) -> Array:
        values = np.array(self.cube.values[start:end], np.float32, order="C")
        if self._black is not None:
            values -= self._black[start:end] if len(self._black) > 1 else self._black
            values *= self._gain[start:end] if len(self._gain) > 1 else self._gain
        if self.cube.values.dtype.kind == "f" and not np.isfinite(values.sum()):
            raise NotInspectable(f"{self.cube.name}: some of its values are not numbers")
        return values

    def _fitted(self, reference: Cube) -> Array:
        """One of the cube's own size is used pixel by pixel; any other's lines are averaged."""
        (lines, samples, bands), values = self.shape, reference.values
        check_bands(reference, bands, self.cube.wavelengths_nm, of="the cube")
        if values.shape[1] != samples:
            raise BadInput(
                f"{reference.name}: {values.shape[1]} samples a line, but the cube has {samples}"
            )
        if len(values) == lines:
            return np.array(values, np.float32)
        return values.mean(axis=0, dtype=np.float32, keepdims=True)

    @staticmethod
    def _gain_of(span: Array, white: str) -> Array:
        is_dead = ~(span > 1e-4 * max(float(np.nanmax(span)), 1e-6))
        if is_dead.mean() > DEAD_SHARE or is_dead.all(axis=2).any():
            raise BadInput(
                f"{white}: the white reference is no brighter than the black in "
                f"{is_dead.mean():.1%} of its values; take both again, the white with the lamp on"
            )
        return np.where(is_dead, 0, 1 / np.where(is_dead, 1, span)).astype(np.float32)


def open_cube(path: Path, black: Path | None = None, white: Path | None = None) -> Reflectance:
    """A reference that is not named is looked for beside the cube."""
    cube, given = read_cube(path), {"black": black, "white": white}
    found = {} if black and white else references_of(path)
    references = (given[kind] or found.get(kind) for kind in REFERENCES)
    return Reflectance(cube, *(read_cube(each) if each else None for each in references))


def references_of(cube: Path, folder: Path | None = None) -> dict[str, Path]:
    """By kind, its own, or else those of `folder`, by default the one that it is in."""
    beside, found = _cube_files(cube.parent), {}
    shared = _cube_files(folder) if folder else beside
    for kind, names in REFERENCES.items():
        own = [path for path in beside if bare(path) == _OWN[kind] + bare(cube)]
        if len(named := own or [path for path in shared if bare(path) in names]) > 1:
            raise BadInput(f"{named[0]} and {named[1].name} are both a {kind} reference; keep one")
        if named:
            found[kind] = named[0]
    return found


def cubes_in(folder: Path) -> list[Path]:
    """But for the references."""
    names = {name for each in REFERENCES.values() for name in each}
    others = (path for path in _cube_files(folder) if bare(path) not in names)
    return [path for path in others if not bare(path).startswith(tuple(_OWN.values()))]


def files_of(cube: Path) -> list[Path]:
    """With its data, its previews, and references of its own."""
    names = {bare(cube), *(prefix + bare(cube) for prefix in _OWN.values())}
    return sorted(path for path in cube.parent.glob("[!.]*") if bare(path) in names)


def _cube_files(folder: Path) -> list[Path]:
    """What has a header's name is its data or a preview."""
    files = sorted(folder.glob("[!.]*"))
    headers = [path for path in files if path.suffix.lower() == ".hdr"]
    rest = [path for path in files if path.is_dir() or path.suffix.lower() in _DATA_SUFFIXES[1:]]
    taken = set(map(bare, headers))
    return sorted([*headers, *(p for p in (*rest, *pictures_in(folder)) if bare(p) not in taken)])


def bare(path: Path) -> str:
    """`a` for `a.hdr`, `a.raw.hdr` and `A.png`."""
    stem = Path(path.name if path.is_dir() else path.stem)
    return (stem.stem if stem.suffix.lower() in _DATA_SUFFIXES else stem.name).casefold()
