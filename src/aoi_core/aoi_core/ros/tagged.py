"""Subscribes to an image topic and to the tags that describe its images."""

from collections.abc import Callable
from typing import Any

from sensor_msgs.msg import Image

from aoi_core.pairing import StampPairing
from aoi_core.ros import qos


def subscribe_tagged(
    node: Any,
    *,
    images: str,
    image_qos: Any,
    tags: str,
    tag_type: type,
    on_pair: Callable[[Any, Image | None], None],
    group: Any,
) -> None:
    """Call `on_pair` once both are here; a tag that carries a fault has no image."""
    pairing = StampPairing[Any, Image]()

    def on_tag(tag: Any) -> None:
        if hasattr(tag, "fault") and tag.fault.code:
            on_pair(tag, None)
        elif pair := pairing.add_tag((tag.stamp.sec, tag.stamp.nanosec), tag):
            on_pair(*pair)

    def on_image(image: Image) -> None:
        if pair := pairing.add_picture((image.header.stamp.sec, image.header.stamp.nanosec), image):
            on_pair(*pair)

    node.create_subscription(tag_type, tags, on_tag, qos.EVENTS, callback_group=group)
    node.create_subscription(Image, images, on_image, image_qos, callback_group=group)
