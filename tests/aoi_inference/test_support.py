import base64
import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from aoi_core.errors import BadInput
from aoi_core.images import encode_image, write_image
from aoi_inference.few_shot.support import Example, read_support
from aoi_inference.few_shot.views import Views
from tests.support.lessons import write_support

PICTURE = np.random.default_rng(0).integers(0, 255, (60, 90, 3), np.uint8)
MASK = np.zeros((60, 90), bool)
MASK[10:30, 40:70] = True
CORNERS = [[40, 10], [69, 10], [69, 29], [40, 29]]


@pytest.fixture
def support(tmp_path):
    return write_support(tmp_path, [(PICTURE, MASK)])


def drawn(support, document, name="masks/0.json", encoding="utf-8"):
    (support / "masks" / "0.png").unlink(missing_ok=True)
    (support / name).write_text(json.dumps(document), encoding=encoding)
    return support


def labelme(*shapes, width=90):
    return {"shapes": list(shapes), "imageWidth": width, "imageHeight": 60}


def coco(segmentation):
    return {
        "images": [{"id": 7, "file_name": "C:\\pictures\\0.jpg", "width": 90, "height": 60}],
        "categories": [{"id": 1, "name": "chip"}, {"id": 2, "name": "unused"}],
        "annotations": [{"image_id": 7, "category_id": 1, "segmentation": segmentation}],
    }


PATCH = base64.b64encode(encode_image(np.ones((20, 30), np.uint8))).decode()
RUNS = [40 * 60 + 10, *[20, 40] * 29, 20, 30 + 20 * 60]


@pytest.mark.parametrize(
    "document",
    [
        labelme({"label": "chip", "points": CORNERS}),
        labelme({"label": "chip", "shape_type": "rectangle", "points": CORNERS[1::2]}),
        labelme({"label": "chip", "shape_type": "mask", "points": CORNERS[::2], "mask": PATCH}),
        coco([[40, 10, 70, 10, 70, 30, 40, 30]]),
        coco({"size": [60, 90], "counts": RUNS}),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_drawings_give_the_painted_mask(support, document, encoding):
    [example] = read_support(drawn(support, document, encoding=encoding))
    assert np.array_equal(example.mask, MASK) and np.array_equal(example.image, PICTURE)


def test_masks_as_editors_save_them(support):
    path, indexed = support / "masks" / "0.png", Image.fromarray(MASK.astype("u1"))
    indexed.putpalette([0, 0, 0, 128, 0, 0])
    soft = cv2.GaussianBlur(MASK.astype("u1") * 255, (0, 0), 2)
    on_white = indexed.copy()
    on_white.putpalette([255, 255, 255, 128, 0, 0])
    clear = Image.fromarray(np.dstack([0 * PICTURE, MASK * np.uint8(255)]))
    alpha = np.pad(np.full(np.subtract(MASK.shape, 2), 255, "u1"), 1)
    bordered = Image.fromarray(np.dstack([*[MASK * np.uint8(255)] * 3, alpha]))
    for picture in (
        bordered,
        on_white,
        clear,
        Image.fromarray(MASK),
        Image.fromarray(MASK.astype("u1")),
        indexed,
        soft,
    ):
        picture.save(path) if picture is not soft else write_image(path, soft)
        assert (read_support(support)[0].mask != MASK).sum() <= 12 * (picture is soft)


def test_one_of_several_labels_must_be_chosen(support):
    other = {"label": "Pit", "shape_type": "circle", "points": [[15, 45], [20, 45]]}
    drawn(support, labelme({"label": "chip", "points": CORNERS}, other), "images/0.json")
    with pytest.raises(BadInput, match=r"Pit, chip; choose one with --label"):
        read_support(support)
    assert np.array_equal(read_support(support, "CHIP")[0].mask, MASK)
    assert 78 < read_support(support, "pit")[0].mask.sum() < 105


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (MASK & False, r"0\.png is empty"),
        (MASK[:50], r"size is 90x50 px, but 0\.png is 90x60"),
        (MASK | True, "covers its whole picture"),
    ],
)
def test_a_useless_mask_is_named(tmp_path, mask, message):
    with pytest.raises(BadInput, match=message):
        read_support(write_support(tmp_path, [(PICTURE, mask)]))


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (labelme({"label": "chip", "points": CORNERS}, width=180), "are for a size of"),
        (labelme({"label": "chip", "points": [[1, 2, 3]]}), "malformed"),
        (labelme({"label": "chip", "points": [[1e30, 0], [0, 0], [0, 9]]}), "far outside"),
        (labelme({"points": CORNERS}), "not a valid COCO or LabelMe"),
        (labelme(), "has no mask"),
        (coco([]), "no segmentation"),
        (coco({"size": [60, 90], "counts": [5, 10**9]}), "malformed"),
        (coco({"size": [60, 90], "counts": [100, 50]}), "do not add up"),
        (labelme({"label": "chip", "points": CORNERS}, width=float("inf")), "not a valid"),
        (coco({"size": [9000, 9000], "counts": RUNS}), "size is not 90x60"),
    ],
)
def test_a_broken_drawing_is_named(support, document, message):
    with pytest.raises(BadInput, match=message):
        read_support(drawn(support, document))


@given(st.integers(32, 400), st.integers(32, 400), st.integers(6, 30), st.integers(0, 99))
def test_a_view_moves_the_mask_with_the_picture(width, height, side, seed):
    mask = np.zeros((height, width), bool)
    x, y = np.random.default_rng(seed).integers(0, (width - side, height - side))
    mask[y : y + side, x : x + side] = True
    image = np.repeat(mask[..., None], 3, axis=2) * np.uint8(120)
    pictures, masks = Views([Example(image, mask)], (), seed)(4, 64)
    assert pictures.shape == (4, 64, 64, 3) and masks[:3].max(axis=(1, 2)).min() > 0.9
    for picture, share in zip(pictures[:3], masks, strict=False):
        assert np.corrcoef(picture[..., 0].ravel(), share.ravel())[0, 1] > 0.98
