"""NumPy arrays to and from `sensor_msgs/Image`, with cv_bridge's encodings."""

import array
from typing import Any

import numpy as np
from sensor_msgs.msg import Image

from aoi_core.errors import BadInput
from aoi_core.geometry import Array

_ENCODINGS = {
    "mono8": ("u1", 1),
    "mono16": ("u2", 1),
    "rgb8": ("u1", 3),
    "bgr8": ("u1", 3),
    "32FC1": ("f4", 1),
    "32FC3": ("f4", 3),
}


def to_message(image: Array, stamp: Any = None) -> Image:
    """Colour is taken to be RGB."""
    layout = (image.dtype.str[1:], image.shape[2] if image.ndim == 3 else 1)
    message = Image(
        height=image.shape[0],
        width=image.shape[1],
        encoding=next(name for name, known in _ENCODINGS.items() if known == layout),
        step=image.shape[1] * layout[1] * image.itemsize,
    )
    if stamp is not None:
        message.header.stamp = stamp
        message.header.frame_id = "camera"
    # Any other type of sequence is checked and copied element by element.
    data = array.array("B")
    data.frombytes(np.ascontiguousarray(image).reshape(-1).view(np.uint8).data)
    message.data = data
    return message


def check_length(message: Image, row_bytes: int = 0) -> None:
    if (
        message.step < max(row_bytes, message.width)
        or len(message.data) < message.height * message.step
    ):
        size = f"{message.width}x{message.height} {message.encoding}"
        raise BadInput(f"an image message declares {size} but holds {len(message.data)} bytes")


def from_message(message: Image) -> Array:
    """Colour comes back as RGB, whatever its order in the message."""
    if message.encoding not in _ENCODINGS:
        raise BadInput(f"image encoding '{message.encoding}' is not one of {', '.join(_ENCODINGS)}")
    code, channels = _ENCODINGS[message.encoding]
    dtype = np.dtype((">" if message.is_bigendian else "<") + code)
    row_bytes = message.width * channels * dtype.itemsize
    check_length(message, row_bytes)
    rows = np.frombuffer(message.data, np.uint8, message.height * message.step)
    pixels = np.ascontiguousarray(rows.reshape(message.height, message.step)[:, :row_bytes])
    shape = (message.height, message.width, channels)[: 3 if channels > 1 else 2]
    image = pixels.view(dtype).astype(code, copy=False).reshape(shape)
    return np.ascontiguousarray(image[..., ::-1]) if message.encoding == "bgr8" else image
