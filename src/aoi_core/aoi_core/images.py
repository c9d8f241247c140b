"""Image files, and the few operations on images that every package needs.

A colour image is an 8-bit array of rows, columns and red, green, blue.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TypeAlias

import cv2
import numpy as np
from PIL import ExifTags, UnidentifiedImageError
from PIL import Image as PillowImage
from PIL.TiffImagePlugin import BITSPERSAMPLE, PLANAR_CONFIGURATION, TiffImageFile

from aoi_core.errors import BadInput, check_is_file
from aoi_core.geometry import Array, Box, Transform, resizing, translation

Light: TypeAlias = Literal["red", "green", "blue"]
LIGHTS: tuple[Light, ...] = ("red", "green", "blue")

MAX_PIXELS = 400_000_000
MAX_SIDE_PX = 32_000
MIN_SIDE_PX = 32
_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp")

# Pillow only reads headers here, and `image_size` applies its own limit to them.
PillowImage.MAX_IMAGE_PIXELS = None


def pictures_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in _SUFFIXES)


def pictures_by_stem(folder: Path) -> dict[str, Path]:
    pictures: dict[str, Path] = {}
    for path in pictures_in(folder):
        if pictures.setdefault(path.stem, path) != path:
            raise BadInput(f"{path}: {pictures[path.stem].name} has the same name; keep one")
    return pictures


def read_mask(path: Path) -> Array:
    """Whatever is not zero; but JPEG and a soft brush leave a fringe, which is cut at half."""
    levels = np.atleast_3d(read_pixels(path)).max(axis=2)
    with _reading(path), PillowImage.open(path) as file:
        # It may be painted on a clear layer, or on a palette's first colour.
        if (
            file.has_transparency_data
            and (alpha := np.array(file.convert("RGBA"))[..., 3]).min() == 0
        ):
            solid = levels[alpha == alpha.max()]
            # Or it is white on black as usual, and only its border is clear.
            levels = levels * (alpha > 0) if solid.any() and not solid.all() else alpha
        elif file.mode == "P" and levels.all():
            levels = np.array(file)
    is_soft = path.suffix.lower() in (".jpg", ".jpeg") or (
        levels.max() > 127 and np.count_nonzero(np.bincount(levels.ravel())) > 16
    )
    return levels > (levels.max() // 2 if is_soft else 0)


def read_image(path: Path, min_side_px: int = MIN_SIDE_PX) -> Array:
    """Read a file of any common depth and channel count as upright 8-bit RGB."""
    pixels = read_pixels(path, min_side_px)
    return as_eight_bit_rgb(pixels, int(pixels.max()) if pixels.dtype == np.uint16 else 255)


def as_eight_bit_rgb(pixels: Array, brightest: int) -> Array:
    if pixels.dtype == np.uint16:
        # Cameras store 10, 12 or 14 bits in 16 without scaling them.
        full_scale = next(2**bits - 1 for bits in (8, 10, 12, 14, 16) if brightest < 2**bits)
        pixels = cv2.convertScaleAbs(pixels, alpha=255 / full_scale)
    return pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)


def read_pixels(path: Path, min_side_px: int = MIN_SIDE_PX) -> Array:
    """Upright, and otherwise as it is stored: grey or RGB, in 8 or 16 bits."""
    image_size(path, min_side_px)
    with _reading(path):
        pixels = cv2.imdecode(
            np.fromfile(path, np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
        )
    if pixels is None:
        raise BadInput(f"{path}: the image is damaged or cut short; copy or save it again")
    if pixels.dtype not in (np.uint8, np.uint16):
        raise BadInput(f"{path}: {pixels.dtype} pixels are not supported; save 8 or 16 bits")
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels) if pixels.ndim == 3 else pixels


def image_size(path: Path, min_side_px: int = MIN_SIDE_PX) -> tuple[int, int]:
    """The upright width and height, from the header of a file that is within the limits."""
    check_is_file(path)
    with _reading(path), PillowImage.open(path) as header:
        width, height = header.size
        _check_size(path, width, height, min_side_px)
        if isinstance(header, TiffImageFile):
            _check_tiff(path, header)
        elif "exif" in header.info and header.getexif().get(ExifTags.Base.Orientation, 1) > 4:
            return height, width
    return width, height


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError:
        raise BadInput(f"{path}: not a readable image; use PNG, JPEG, TIFF or BMP") from None
    except (OSError, ValueError, cv2.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise BadInput(f"{path}: cannot read the image ({cause})") from None


def _check_tiff(path: Path, header: TiffImageFile) -> None:
    """Refuse the kinds that OpenCV would read wrongly or in part."""
    size, tags = header.size, header.tag_v2
    if header.mode == "F":
        raise BadInput(f"{path}: float32 pixels are not supported; save 8 or 16 bits")
    if tags.get(PLANAR_CONFIGURATION) == 2 and max(tags.get(BITSPERSAMPLE, [1])) > 8:
        raise BadInput(f"{path}: 16-bit colour planes are not supported; save it interleaved")
    if header.is_animated:
        header.seek(1)
        if header.size == size:
            raise BadInput(f"{path}: it holds several pictures; save each as a file of its own")


def _check_size(path: Path, width: int, height: int, min_side_px: int) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE_PX:
        limit = f"{MAX_PIXELS // 10**6} Mpx and {MAX_SIDE_PX} px a side"
        raise BadInput(f"{path}: {width}x{height} px is over the limit of {limit}")
    if min(width, height) < min_side_px:
        raise BadInput(f"{path}: {width}x{height} px is under the limit of {min_side_px} px a side")


def encode_image(image: Array, suffix: str = ".png", *, quality: int = 0) -> bytes:
    """`quality` is a JPEG file's."""
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    return cv2.imencode(suffix, pixels, [cv2.IMWRITE_JPEG_QUALITY, quality] * bool(quality))[
        1
    ].tobytes()


def decode_image(file: bytes) -> Array:
    pixels = cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_COLOR) if file else None
    if pixels is None:
        raise BadInput("a picture is not a PNG or JPEG file")
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def write_image(path: Path, image: Array) -> None:
    path.write_bytes(encode_image(image, path.suffix))


def grey(image: Array) -> Array:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image


def strongest(image: Array) -> Array:
    """Per pixel, the greatest of its three colours."""
    red, green, blue = cv2.split(image)
    return cv2.max(cv2.max(red, green), blue)


def is_grey(image: Array) -> bool:
    samples = image[::64, ::64], image[::4, ::4]
    return all((sample == sample[..., :1]).all() for sample in samples)


def without_colour(image: Array) -> Array:
    return cv2.cvtColor(grey(image), cv2.COLOR_GRAY2RGB)


def overlaid(under: Array, over: Array, where: Array) -> Array:
    return cv2.copyTo(over, where.view(np.uint8), np.array(under))


def blurred(image: Array, sigma_px: float) -> Array:
    return cv2.GaussianBlur(image, (0, 0), sigma_px) if sigma_px > 0 else image


def shrunk(image: Array, longest_px: int) -> tuple[Array, Transform]:
    """A copy no longer than `longest_px`, and the transform from the image to it."""
    height, width = image.shape[:2]
    size = _size_within(image, longest_px)
    small = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return small, resizing(size[0] / width, size[1] / height)


def _size_within(image: Array, longest_px: int) -> tuple[int, int]:
    height, width = image.shape[:2]
    factor = min(1.0, longest_px / max(width, height))
    return max(1, round(width * factor)), max(1, round(height * factor))


def halved(image: Array) -> Array:
    """An odd last row or column is left out."""
    rows, columns = (side // 2 for side in image.shape[:2])
    even = image[: 2 * rows, : 2 * columns]
    return cv2.resize(even, (columns, rows), interpolation=cv2.INTER_AREA)


def thumbnail_of(image: Array, longest_px: int) -> Array:
    """Ten times as quick as `shrunk`, but up to half an output pixel's edge may be left out."""
    size = _size_within(image, longest_px)
    while image.shape[1] >= 2.9 * size[0] and image.shape[0] >= 2.9 * size[1]:
        image = halved(image)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def levels_of(mask: Array) -> Array:
    """0 and 255, which can be averaged."""
    return mask.view(np.uint8) * np.uint8(255)


def places_of(mask: Array) -> tuple[Array, Array]:
    """Rows and columns, as from `np.nonzero`, which is slow in two dimensions."""
    return np.divmod(np.flatnonzero(mask), mask.shape[1])


def resampled(
    image: Array, image_from_output: Transform, box: Box, how: int = cv2.INTER_CUBIC
) -> Array:
    """The output pixels in `box`; beyond the image, its edge is repeated."""
    return cv2.warpPerspective(
        image,
        image_from_output @ translation(box.x0, box.y0),
        box.size,
        flags=how | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
