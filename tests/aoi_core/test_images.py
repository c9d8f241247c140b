import os
import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from aoi_core.errors import BadInput
from aoi_core.images import read_image
from tests.support.scenes import speckle

PICTURE = speckle(64, 48)


@pytest.mark.parametrize("name", ["a.png", "a.BMP", "a.tif", "电路板 é.png", "really_png.jpg"])
def test_lossless_files_come_back_as_rgb(tmp_path, name):
    Image.fromarray(PICTURE).save(tmp_path / name, "PNG" if "png" in name else None)
    assert np.array_equal(read_image(tmp_path / name), PICTURE)


def test_grey_fills_all_three_colours(tmp_path):
    Image.fromarray(PICTURE[..., 0]).save(tmp_path / "a.png")
    assert np.array_equal(read_image(tmp_path / "a.png"), PICTURE[..., [0, 0, 0]])


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_alpha_is_dropped(tmp_path, name):
    Image.fromarray(PICTURE).convert("RGBA").save(tmp_path / name)
    assert np.array_equal(read_image(tmp_path / name), PICTURE)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_pixels_are_scaled_by_the_bits_in_use(tmp_path, bits, name):
    deep = np.round(PICTURE * ((2**bits - 1) / 255)).astype(np.uint16)
    cv2.imwrite(str(tmp_path / name), deep[..., ::-1])
    assert np.array_equal(read_image(tmp_path / name), PICTURE)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
def test_exif_rotation_is_undone(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(PICTURE)).save(tmp_path / name, exif=exif, **_best(name))
    assert np.abs(read_image(tmp_path / name) - PICTURE.astype(int)).mean() < 2


def _best(name):
    return {"quality": 100, "subsampling": 0} if name.endswith("jpg") else {}


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.bmp", "a.tif"])
def test_a_file_that_is_cut_short_is_refused(tmp_path, name):
    path = tmp_path / name
    Image.fromarray(speckle(256, 256)).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    with pytest.raises(BadInput, match=name):
        read_image(path)


@pytest.mark.parametrize("content", [b"", b"not a picture"])
def test_other_files_are_named_as_unreadable(tmp_path, content):
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(BadInput, match=r"a\.png: not a readable image"):
        read_image(tmp_path / "a.png")


def test_a_missing_file_and_a_folder_say_so(tmp_path):
    with pytest.raises(BadInput, match="No such file"):
        read_image(tmp_path / "a.png")
    with pytest.raises(BadInput, match="directory"):
        read_image(tmp_path)


def test_floating_point_pixels_are_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PICTURE[..., 0].astype(np.float32))
    with pytest.raises(BadInput, match="float32"):
        read_image(tmp_path / "a.tif")


def test_tiffs_that_would_be_read_wrongly_or_in_part_are_refused(tmp_path):
    planes = PICTURE.transpose(2, 0, 1).astype(np.uint16) * 257
    tifffile.imwrite(tmp_path / "planes.tif", planes, photometric="rgb", planarconfig="separate")
    with pytest.raises(BadInput, match="interleaved"):
        read_image(tmp_path / "planes.tif")
    tifffile.imwrite(tmp_path / "pages.tif", np.stack([PICTURE] * 2), photometric="rgb")
    with pytest.raises(BadInput, match="several pictures"):
        read_image(tmp_path / "pages.tif")


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.png")
    with pytest.raises(BadInput, match="not a regular file"):
        read_image(tmp_path / "a.png")


def test_a_huge_picture_is_refused_by_its_header(tmp_path):
    path = tmp_path / "a.png"
    Image.fromarray(PICTURE).save(path)
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", 30_000, 30_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    with pytest.raises(BadInput, match="30000x30000 px is over the limit"):
        read_image(path)
