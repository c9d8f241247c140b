import array

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Image

from aoi_core.errors import BadInput
from aoi_core.ros.images import from_message, to_message

sides = st.integers(1, 7)
pictures = st.one_of(
    arrays(st.sampled_from(["u1", "u2"]), st.tuples(sides, sides)),
    arrays("u1", st.tuples(sides, sides, st.just(3))),
    arrays("f4", st.tuples(sides, sides, st.just(3)), elements=st.floats(0, 9, width=32)),
)


def message(data, **fields):
    return Image(data=array.array("B", data), **fields)


@given(pictures)
def test_a_strided_picture_survives_the_wire(picture):
    wire = serialize_message(to_message(picture[::-1]))
    assert np.array_equal(from_message(deserialize_message(wire, Image)), picture[::-1])


def test_row_padding_is_skipped():
    padded = message([1, 2, 99, 3, 4, 99], encoding="mono8", width=2, height=2, step=3)
    assert from_message(padded).tolist() == [[1, 2], [3, 4]]


def test_big_endian_pixels_are_swapped():
    swapped = message([1, 2], encoding="mono16", width=1, height=1, step=2, is_bigendian=1)
    assert from_message(swapped).tolist() == [[0x0102]]


def test_bgr_becomes_rgb():
    bgr = message([1, 2, 3], encoding="bgr8", width=1, height=1, step=3)
    assert from_message(bgr).tolist() == [[[3, 2, 1]]]


def test_short_data_and_unknown_encodings_are_refused():
    with pytest.raises(BadInput, match="holds 3 bytes"):
        from_message(message([1, 2, 3], encoding="mono8", width=2, height=2, step=2))
    with pytest.raises(BadInput, match="yuv422"):
        from_message(message([1, 2], encoding="yuv422", width=1, height=1, step=2))


def test_cv_bridge_reads_and_writes_the_same():
    bridge = pytest.importorskip("cv_bridge", reason="needs ROS 2's cv_bridge").CvBridge()
    picture = np.arange(60, dtype=np.uint8).reshape(4, 5, 3)
    assert np.array_equal(bridge.imgmsg_to_cv2(to_message(picture), "bgr8"), picture[..., ::-1])
    assert np.array_equal(from_message(bridge.cv2_to_imgmsg(picture, "bgr8")), picture[..., ::-1])
