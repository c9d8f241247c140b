import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aoi_core.geometry import Box, angle_of, apply, resizing, rotation, scale_of

corners, sides = st.integers(-20, 20), st.integers(1, 40)
boxes = st.builds(lambda x, y, w, h: Box(x, y, x + w, y + h), corners, corners, sides, sides)


def pixels(box):
    return {(x, y) for x in range(box.x0, box.x1) for y in range(box.y0, box.y1)}


@given(boxes, boxes)
def test_intersection_is_the_shared_pixels(a, b):
    assert pixels(a.intersection(b)) == pixels(a) & pixels(b)
    assert a.overlaps(b) == bool(pixels(a) & pixels(b))


@given(boxes, st.floats(1, 50), st.floats(1, 50))
def test_a_grid_covers_every_pixel_once_within_the_size_limit(box, width, height):
    cells = [cell for row in box.grid(width, height) for cell in row]
    assert sorted(p for cell in cells for p in pixels(cell)) == sorted(pixels(box))
    assert all(0 < cell.width <= width and 0 < cell.height <= height for cell in cells)


@given(boxes)
def test_the_box_around_a_boxs_corners_is_that_box(box):
    assert Box.around(box.corners) == box
    assert box.centre == pytest.approx(np.mean(list(pixels(box)), axis=0))


@given(st.floats(-179, 179), st.floats(0.2, 5), st.tuples(corners, corners))
def test_a_rotation_keeps_its_pivot_and_tells_its_angle_and_scale(degrees, scale, pivot):
    turn = rotation(degrees, about=pivot, scale=scale)
    assert apply(turn, pivot) == pytest.approx(pivot, abs=1e-9)
    assert (angle_of(turn), scale_of(turn)) == pytest.approx((degrees, scale), abs=1e-9)


def test_a_quarter_turn_takes_right_to_down():
    assert apply(rotation(90), (1, 0)) == pytest.approx((0, 1))


def test_resizing_agrees_with_opencv_on_pixel_centres():
    image = np.zeros((16, 16), np.uint8)
    image[4:8, 8:12] = 255
    small = cv2.resize(image, (4, 4), interpolation=cv2.INTER_AREA)
    assert apply(resizing(0.25, 0.25), (9.5, 5.5)) == pytest.approx(np.argwhere(small)[0, ::-1])
